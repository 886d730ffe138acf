//! `keepon gc`: removes only what nothing can need again. It never deletes a branch that holds work.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use keepon_git::step::{Adopt, Repo, Unpin};
use keepon_host::Place;
use keepon_store::{Db, Millis, Session, SlotStage, Status, Store};
use keepon_text::count;
use serde::Serialize;

use crate::cli::Format;
use crate::failure::Failure;
use crate::out;

#[derive(Serialize)]
struct Removed {
    kind: &'static str,
    id: String,
}

struct Sweep<'a> {
    place: &'a Place,
    store: &'a Store,
    cutoff: Millis,
    dry_run: bool,
    removed: Vec<Removed>,
    failed: bool,
}

pub fn run(place: &Place, older_than: Duration, dry_run: bool, format: Format) -> Result<u8, Failure> {
    let store = &place.store()?;
    let cutoff = store.now() - keepon_store::millis(older_than.as_secs_f64());
    let mut sweep = Sweep { place, store, cutoff, dry_run, removed: Vec::new(), failed: false };
    sweep.checkouts()?;
    sweep.sessions()?;
    sweep.jobs()?;
    sweep.firings()?;
    if !dry_run {
        store.write(|tx| tx.forget_checks_before(cutoff))?;
    }
    if format.json {
        out::json(&sweep.removed)?;
    } else {
        out::lines(in_words(&sweep.removed, if dry_run { "Would remove" } else { "Removed" }))?;
    }
    Ok(sweep.failed.into())
}

fn in_words(removed: &[Removed], verb: &str) -> Vec<String> {
    let (jobs, rest): (Vec<_>, Vec<_>) = removed.iter().partition(|item| item.kind == "job");
    let (firings, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|item| item.kind == "transcript");
    let mut lines: Vec<_> = rest.iter().map(|Removed { kind, id }| format!("{verb} {kind} {id}")).collect();
    lines.extend((!jobs.is_empty()).then(|| format!("{verb} the output of {}", count(jobs.len(), "command"))));
    lines
        .extend((!firings.is_empty()).then(|| format!("{verb} the transcripts of {}", count(firings.len(), "firing"))));
    lines.extend(removed.is_empty().then(|| "Nothing to remove.".into()));
    lines
}

impl Sweep<'_> {
    /// One thing that cannot be removed does not keep the others. `work` returns whether it was still unneeded.
    fn remove(&mut self, kind: &'static str, id: String, work: impl FnOnce() -> Result<bool, Failure>) {
        match if self.dry_run { Ok(true) } else { work() } {
            Ok(true) => self.removed.push(Removed { kind, id }),
            Ok(false) => {}
            Err(failure) => {
                self.failed = true;
                out::note(format!("keepon: kept {kind} {id}: {}", failure.message));
            }
        }
    }

    fn checkouts(&mut self) -> Result<(), Failure> {
        let (store, folders) = (self.store, self.place.folders()?);
        // A host reuses spare checkouts.
        for session in store.sessions()? {
            if store.host_of(&session.id)?.is_some() {
                return Ok(());
            }
        }
        // Neither step looks at the branch.
        let repo =
            Repo { project: folders.project.clone(), branch: String::new(), settings: Default::default(), hub: None };
        let (slots, has_git) = (store.slots()?, folders.project.git_dir.is_some());
        for slot in &slots {
            if !store.slot_is_spare(slot)? {
                continue;
            }
            let dir = folders.slot(slot.number);
            self.remove("worktree", dir.display().to_string(), || {
                if slot.stage == SlotStage::Worktree && has_git {
                    keepon_git::run(
                        &repo,
                        Adopt { dir: dir.clone(), task: None, has_landed: false, copy: Vec::new() },
                    )?;
                }
                // It is moved in the transaction, so that a host that starts now cannot lease what is being deleted.
                let bin = dir.with_extension("removed");
                remove_folder(&bin)?;
                let is_gone = store.write(|tx| {
                    let is_spare = tx.slots()?.contains(slot) && tx.slot_is_spare(slot)?;
                    if is_spare {
                        tx.delete_slot(slot.number)?;
                        unless_missing(std::fs::rename(&dir, &bin)).map_err(Failure::file("remove", &dir))?;
                    }
                    Ok::<_, Failure>(is_spare)
                })?;
                remove_folder(&bin).map(|()| is_gone)
            });
        }
        if has_git && !self.dry_run {
            let in_use =
                slots.into_iter().filter_map(|slot| slot.task).chain(store.queue()?.into_iter().map(|row| row.task));
            keepon_git::run(&repo, Unpin::Except(in_use.collect()))?;
        }
        Ok(())
    }

    fn sessions(&mut self) -> Result<(), Failure> {
        let (store, cutoff) = (self.store, self.cutoff);
        for session in store.sessions()? {
            if !is_finished(store, &session, cutoff)? {
                continue;
            }
            let id = &session.id;
            self.remove("session", id.clone(), || {
                let gone = store.write(|tx| match is_finished(tx, &tx.session(id)?, cutoff)? {
                    true => tx.delete_session(id).map(|()| true),
                    false => Ok(false),
                })?;
                if gone { remove_folder(&store.jobs_folder(id)).map(|()| true) } else { Ok(false) }
            });
        }
        Ok(())
    }

    fn jobs(&mut self) -> Result<(), Failure> {
        let store = self.store;
        let sessions = self.removed.iter().filter(|item| item.kind == "session");
        let gone: HashSet<_> = sessions.map(|item| item.id.clone()).collect();
        for job in store.old_jobs(self.cutoff)?.into_iter().filter(|job| !gone.contains(&job.session)) {
            let folder = store.job_folder(&job);
            self.remove("job", folder.display().to_string(), || {
                remove_folder(&folder)?;
                store.write(|tx| tx.delete_job(job.id))?;
                Ok(true)
            });
        }
        Ok(())
    }

    /// The session of `serve` never ends, so its old firings go one by one.
    fn firings(&mut self) -> Result<(), Failure> {
        for Session { id, .. } in self.store.sessions()? {
            let old = self.store.old_firings(&id, self.cutoff)?;
            if old.is_empty() || self.removed.iter().any(|item| item.kind == "session" && item.id == id) {
                continue;
            }
            if !self.dry_run {
                self.store.write(|tx| tx.delete_old_firings(&id, self.cutoff))?;
            }
            self.removed.extend(old.into_iter().map(|(_, id)| Removed { kind: "transcript", id }));
        }
        Ok(())
    }
}

/// Whether the session ended before `cutoff`, and has left nothing that waits or runs.
fn is_finished(db: &Db, session: &Session, cutoff: Millis) -> keepon_store::Result<bool> {
    let id = session.id.as_str();
    if session.ending.is_none() || session.updated >= cutoff || db.host_of(id)?.is_some() {
        return Ok(false);
    }
    for agent in db.present_agents(id)? {
        if db.has_waking_news(agent.id)? {
            return Ok(false);
        }
    }
    let runs = |job| keepon_jobs::finished(&db.job_folder(job)).is_none();
    Ok(db.tasks_of(id, Status::InProgress)?.is_empty()
        && db.queue_of(id)?.is_empty()
        && db.open_approvals(Some(id))?.is_empty()
        && !db.live_jobs(id)?.iter().any(runs)
        && !db.slots()?.iter().any(|slot| slot.session.as_deref() == Some(id) && slot.task.is_some()))
}

fn remove_folder(folder: &Path) -> Result<(), Failure> {
    unless_missing(std::fs::remove_dir_all(folder)).map_err(Failure::file("remove", folder))
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use keepon_store::{
        Agent, ApprovalKind, Claimant, Ending, Exit, Flags, JobKind, NewJob, NewTask, News, SessionKind, SystemClock,
        Tx,
    };

    use super::*;

    #[test]
    fn a_session_that_has_left_anything_open_is_kept() {
        type Leave = fn(&Tx, &Agent) -> keepon_store::Result<()>;
        let cases: [(&str, Leave); 7] = [
            ("nothing", |_, _| Ok(())),
            ("no ending", |tx, lead| tx.open_session(&lead.session, Path::new("/"))),
            ("mail", |tx, lead| tx.post(lead.id, &News::prompt("Hi")).map(drop)),
            ("a question", |tx, lead| tx.ask(lead, 1, ApprovalKind::Plan, "Plan", &[]).map(drop)),
            ("work in a slot", |tx, lead| tx.set_slot_task(tx.lease_slot(lead)?.number, Some("t"))),
            ("a job", |tx, lead| {
                tx.record_job(lead, &NewJob { key: "k", kind: JobKind::Command, command: "make", spec: &() }).map(drop)
            }),
            ("a task", |tx, lead| {
                let ids = tx.add_tasks(vec![NewTask { subject: "Do".into(), ..NewTask::default() }], None)?;
                tx.claim(&ids[0], Claimant::Agent(lead)).map(drop)
            }),
        ];
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), Rc::new(SystemClock)).unwrap();
        for (left, leave) in cases {
            let session = store.write(|tx| {
                let id = tx.create_session(SessionKind::Run, Path::new("/"), &Flags::default())?.id;
                tx.close_session(&id, &Ending::new(Exit::Done, ""), "")?;
                leave(tx, &tx.lead(&id)?)?;
                tx.session(&id)
            });
            let session = session.unwrap();
            assert_eq!(is_finished(&store, &session, Millis::MAX).unwrap(), left == "nothing", "{left}");
            assert!(!is_finished(&store, &session, session.updated).unwrap(), "{left}");
        }
    }
}
