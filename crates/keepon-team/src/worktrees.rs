//! Keeps each teammate's worktree in step with the task that it holds: opened and set up before, saved after.

use std::cell::Cell;
use std::rc::Rc;

use keepon_git::{Outcome, Step, task_branch};
use keepon_jobs::Spec;
use keepon_settings::Mode;
use keepon_store::{Agent, Flags, Halt, Job, JobKind, NewJob, News, Output, Result, Task, Tx};
use keepon_tools::{Site, off_thread};

use crate::git::{Git, Setback};
use crate::{completion, landing};

pub(crate) struct Worktrees {
    pub site: Rc<Site>,
    /// `None` until the session has a teammate.
    in_use: Cell<Option<bool>>,
    told_unchecked: Cell<bool>,
    /// The landing queue among this host's agents, first come first served.
    pub queue: tokio::sync::Mutex<()>,
}

impl Worktrees {
    pub fn new(site: Rc<Site>) -> Self {
        Self { site, in_use: Cell::new(None), told_unchecked: Cell::new(false), queue: tokio::sync::Mutex::new(()) }
    }

    pub fn in_use(&self) -> bool {
        self.in_use.get() == Some(true)
    }

    /// Finds out, before the first teammate works, whether tasks can land here. A refusal names the way out.
    pub async fn enable(&self, session: &str) -> Result<()> {
        let (site, team) = (&self.site, &self.site.settings.team);
        if self.in_use.get().is_some() {
            return Ok(());
        }
        let is_loose = site.mode() != Mode::Bypass && !site.flags.borrow().trust && !site.sandbox_available();
        if is_loose && (team.check.is_some() || team.setup.is_some()) {
            keepon_store::refuse!(
                "this system has no sandbox for `team.check` and `team.setup`. Read them, then pass --trust to run them without one"
            );
        }
        let lead = site.store.lead(session)?;
        if !team.worktrees || site.folders.project.git_dir.is_none() {
            self.in_use.set(Some(false));
            let why =
                "this is not a git repository, so all teammates work in the project folder and nothing is committed";
            return if team.worktrees { site.store.write(|tx| tx.note(&lead, why)) } else { Ok(()) };
        }
        let (project, branch) =
            (site.folders.project.clone(), team.branch.clone().or(site.flags.borrow().branch.clone()));
        let branch = off_thread(move || keepon_git::preflight(&project, branch.as_deref())).await.map_err(refusal)?;
        site.flags.borrow_mut().branch = Some(branch.clone());
        site.store.write(|tx| tx.set_flags(session, &Flags { branch: Some(branch), ..tx.session(session)?.flags }))?;
        self.in_use.set(Some(true));
        self.warn_of_uncommitted(&lead).await
    }

    /// Tells the lead and the person of the changes that worktrees do not see, unless they were told of just these.
    pub async fn warn_of_uncommitted(&self, lead: &Agent) -> Result<()> {
        if !self.in_use() {
            return Ok(());
        }
        let project = self.site.folders.project.clone();
        let mut changed = off_thread(move || keepon_git::uncommitted(&project)).await.map_err(refusal)?;
        changed.retain(|path| !path.starts_with(".team/"));
        let files = keepon_text::shorten(&changed.join(", "), 1000);
        let text = format!(
            "Teammates' worktrees do not see these uncommitted changes, and a task that touches them cannot land: {files}"
        );
        self.site.store.write(|tx| {
            let is_news = !files.is_empty() && tx.fact(lead.id, "uncommitted")?.as_ref() != Some(&files);
            tx.set_fact(lead.id, "uncommitted", &files)?;
            if is_news {
                tx.note(lead, &text).and_then(|()| tx.post_quietly(lead.id, &News::notice(&text)))
            } else {
                Ok(())
            }
        })
    }

    /// Gives a teammate that has just taken `task` its slot.
    pub fn lease(&self, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
        if task.check.is_none() && self.site.settings.team.check.is_none() && !self.told_unchecked.replace(true) {
            tx.note(agent, "tasks with no check of their own land unchecked; set `team.check` in .team/config.json (see `keepon init`)")?;
        }
        if self.in_use() { tx.lease_slot(agent).map(drop) } else { Ok(()) }
    }

    /// Runs before each of a teammate's decisions, and nearly always finds nothing to do.
    pub async fn prepare(&self, agent: &Agent) -> Result<(), Halt> {
        let store = &self.site.store;
        loop {
            let held = store.held_task(agent.id)?;
            let slot = match store.slot_of(agent.id)? {
                Some(slot) => slot,
                None if held.is_some() => store.write(|tx| tx.lease_slot(agent))?,
                None => return Ok(()),
            };
            let git = || Git::new(&self.site, agent, &agent.session, slot.number).map_err(Setback::into_halt);
            match (&slot.task, held) {
                (Some(old), held) if held.as_ref().is_none_or(|task| task.id != *old) => {
                    put_away(&git()?, agent, old).await.map_err(Setback::into_halt)?;
                }
                (_, Some(_)) if slot.ready && self.site.slot_desk(slot.number).workspace.join(".git").exists() => {
                    return Ok(());
                }
                (_, Some(_)) if store.pending_calls(agent.id)?.first().is_some_and(landing::is_under_way) => {
                    return Ok(());
                }
                (before, Some(task)) => match open(&git()?, &task, before.is_some()).await {
                    Ok(()) => {}
                    Err(Setback::Halt(halt)) => return Err(halt),
                    Err(Setback::Failed(why)) => store
                        .write(|tx| self.give_back(tx, agent, &format!("its worktree could not be prepared: {why}")))?,
                },
                (_, None) => return Ok(()),
            }
        }
    }

    /// The teammate must not work in the project folder instead, so the attempt fails.
    fn give_back(&self, tx: &Tx, agent: &Agent, why: &str) -> Result<()> {
        let Some(task) = tx.held_task(agent.id)? else { return Ok(()) };
        let was_told = !tx.unread(agent.id)?.iter().any(|letter| matches!(letter.news, News::TaskAssigned { .. }));
        tx.fail_attempt(&task, agent, why, self.site.settings.team.max_attempts)?;
        if was_told {
            tx.cut_turn(agent.id, &format!("Not run: {why}"))?;
            tx.post_quietly(
                agent.id,
                &News::TaskWithdrawn { id: task.id, text: format!("You no longer hold it: {why}") },
            )?;
        }
        Ok(())
    }
}

fn refusal(error: keepon_git::Error) -> keepon_store::Error {
    keepon_store::Error::Refused(error.to_string())
}

/// `again`: the slot has been on this task since before a kill, an interrupted landing or the loss of its folder.
async fn open(git: &Git<'_>, task: &Task, again: bool) -> Result<(), Setback> {
    let (site, store) = (git.site, &git.site.store);
    let mut checks = store.live_jobs_of(git.agent)?;
    checks.retain(|job| job.kind == JobKind::Check && job.doomed);
    site.jobs.stop(&checks).await?;
    store.write(|tx| tx.set_slot(git.number, Some(&task.id), false))?;
    let lock_files = match git
        .run(Step::Open { slot: git.slot(), task: task.id.clone(), copy: site.settings.team.copy.clone() })
        .await?
    {
        Outcome::Opened { fresh: false, lock_files, .. } => lock_files,
        Outcome::Opened { lock_files, .. } => {
            store.write(|tx| {
                tx.set_slot_setup(git.number, None)?;
                if again && tx.last_entry(git.agent.id)? > 0 { tell_of_loss(tx, git.agent) } else { Ok(()) }
            })?;
            lock_files
        }
        other => return Err(Setback::unexpected(other)),
    };
    if again {
        git.run(Step::Sweep { slot: git.slot(), task: task.id.clone() }).await?;
    }
    set_up(git, &lock_files).await?;
    Ok(store.write(|tx| {
        tx.set_branch(&task.id, Some(&task_branch(&task.id)))?;
        tx.set_slot(git.number, Some(&task.id), true)
    })?)
}

/// The agent must hear of it before it completes the task, which would land without what was not committed.
fn tell_of_loss(tx: &Tx, agent: &Agent) -> Result<()> {
    let text = "Your worktree was deleted, and has been made again from your last commit. Check what is missing.";
    for call in tx.pending_calls(agent.id)?.iter().filter(|call| call.call.name == completion::NAME) {
        tx.answer(call.id, &Output::error(format!("Not completed. {text}")))?;
    }
    tx.post_quietly(agent.id, &News::notice(text))
}

/// Runs `team.setup`, unless it has passed here with these lock files.
pub(crate) async fn set_up(git: &Git<'_>, lock_files: &str) -> Result<(), Setback> {
    let (site, store) = (git.site, &git.site.store);
    let Some(command) = &site.settings.team.setup else { return Ok(()) };
    let digest = format!("{lock_files} {command}");
    if store.slot_of(git.agent.id)?.is_some_and(|slot| slot.set_up.as_ref() == Some(&digest)) {
        return Ok(());
    }
    let round: u64 = store.fact(git.agent.id, "setups")?.unwrap_or(0);
    let spec = Spec { sandbox: site.standing_sandbox(&git.desk), ..site.command(&git.desk, command) };
    let new = NewJob { key: &format!("setup {} {round}", git.agent.id), kind: JobKind::Check, command, spec: &spec };
    let finished = site.jobs.verdict(git.agent, new).await?;
    store.write(|tx| {
        tx.set_fact(git.agent.id, "setups", &(round + 1))?;
        tx.set_slot_setup(git.number, finished.passed().then_some(&digest))
    })?;
    if finished.passed() {
        Ok(())
    } else {
        Err(Setback::Failed(format!("`team.setup` failed:\n{}", finished.report(4000))))
    }
}

/// Frees a slot of a task that `owner` no longer holds. All that has not landed stays on the task's branch.
pub(crate) async fn put_away(git: &Git<'_>, owner: &Agent, id: &str) -> Result<(), Setback> {
    let (site, store) = (git.site, &git.site.store);
    stop_jobs_of(site, owner).await?;
    let (slot, task) = (git.slot(), store.task(id)?);
    // Its holder lost it in the very moment of landing.
    let landed = match task.candidate.clone().filter(|_| task.commit.is_none()) {
        Some(commit) if git.run(Step::IsLanded { commit: commit.clone() }).await? == Outcome::Landed => Some(commit),
        _ => None,
    };
    let commit = landed.clone().or(task.commit);
    let outcome = if commit.is_some() {
        git.run(Step::Finish { slot, task: id.into(), commit }).await?
    } else {
        git.run(Step::Sweep { slot: slot.clone(), task: id.into() }).await?;
        git.run(Step::Save { slot, task: id.into() }).await?
    };
    let (Outcome::Finished { unlanded } | Outcome::Saved { unlanded }) = outcome else {
        return Err(Setback::unexpected(outcome));
    };
    Ok(store.write(|tx| {
        if let Some(commit) = &landed {
            tx.set_landed(id, commit)?;
            if tx.completable(id, None).is_ok() {
                tx.complete(
                    id,
                    None,
                    Some(&format!("Landed as {commit}.")),
                    task.check.is_some() || site.settings.team.check.is_some(),
                )?;
            }
        }
        tx.set_branch(id, unlanded.then(|| task_branch(id)).as_deref())?;
        tx.set_slot(git.number, None, false)
    })?)
}

/// Stops all that an agent and its subagents run, with no news that would wake them.
pub(crate) async fn stop_jobs_of(site: &Site, agent: &Agent) -> Result<(), Halt> {
    stop_jobs(site, agent, |_| true).await
}

/// Likewise, for the `chosen` jobs alone.
pub(crate) async fn stop_jobs(site: &Site, agent: &Agent, chosen: impl Fn(&Job) -> bool) -> Result<(), Halt> {
    let (store, mut jobs) = (&site.store, Vec::new());
    for member in store.family(agent.id)? {
        jobs.extend(store.live_jobs_of(&store.agent(member)?)?.into_iter().filter(&chosen));
    }
    if !jobs.is_empty() {
        store.write(|tx| jobs.iter().try_for_each(|job| tx.doom_job(job.id)))?;
    }
    site.jobs.stop(&jobs).await
}
