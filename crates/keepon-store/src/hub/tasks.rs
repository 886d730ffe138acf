//! Tasks on their way to the hub, and from it.

use keepon_git::task_branch;

use super::membership::Membership;
use super::records::text;
use super::shared_task::{Effort, Entry, Lease, Plan, Progress, SharedTask, merge};
use super::wire::{Record, RecordKind, Write};
use crate::column::Json;
use crate::{Db, Ended, Error, Result, SlotStage, Status, Task, Tx};

const MICROS: f64 = 1e6;

pub(super) enum Outgoing {
    Nothing,
    /// It names a commit that is not on the remote yet.
    HeldBack,
    /// `is_relinked`: what it waits for has changed.
    Write {
        write: Write,
        is_relinked: bool,
    },
}

impl Db {
    /// The task as this machine has it. `base` is what the hub last had.
    pub(super) fn shared_task(&self, hub: &Membership, task: &Task, base: Option<&SharedTask>) -> Result<SharedTask> {
        let Task { subject, description, blocked_by, needs, check, priority, notes, bases, saved, .. } = task.clone();
        let Task { status, owner, session, attempts, result, commit, checked, checked_with, flaky, .. } = task.clone();
        let (review, spent) = (self.review(&task.id)?, (task.spent * MICROS).round() as i64);
        let owner = owner.map(|name| if session.is_some() { hub.qualify(&name) } else { name });
        let session = session.or_else(|| base?.progress.session.clone());
        let turn = self.value("SELECT turn FROM queue WHERE task = ?", [&task.id])?;
        let entry = self.queued(&task.id)?.and_then(|row| {
            let (place, work) = (row.place, row.work?);
            Some(Entry {
                place,
                turn,
                branch: row.branch,
                result: row.result,
                stage: row.stage,
                work,
                stacking: row.stacking,
            })
        });
        Ok(SharedTask {
            plan: Plan { subject, description, blocked_by, needs, check, priority },
            notes,
            progress: Progress {
                status,
                owner,
                session,
                attempts,
                result,
                commit,
                checked,
                checked_with,
                flaky,
                review,
                spent,
            },
            effort: Effort { saved, bases, entry },
        })
    }

    /// Whether a session here works on the task, or has work on it that is yet to be saved.
    fn is_in_hand(&self, task: &Task) -> Result<bool> {
        Ok(task.status == Status::InProgress && task.session.is_some()
            || self.queued(&task.id)?.is_some()
            || self.slot_with(&task.id)?.is_some_and(|slot| slot.stage != SlotStage::Closed))
    }

    /// Whether this machine says what work the task has: it has the lease, or had the task before it joined.
    pub(super) fn speaks_for(&self, hub: &Membership, task: &Task, record: &Record) -> bool {
        match record.holder {
            // A lease that was taken over has yet to be taken up.
            Some(_) if task.status == Status::InProgress && task.session.is_none() => false,
            Some(_) => record.is_leased_to(&hub.machine.name),
            None => record.body.is_none() || task.status == Status::InProgress && task.session.is_some(),
        }
    }

    /// `is_wanted`: a lease on it is to be kept, although it is pending.
    pub(super) fn outgoing_task(&self, hub: &Membership, record: &Record, is_wanted: bool) -> Result<Outgoing> {
        let (task, base) = (self.task(&record.key)?, record.content::<SharedTask>()?);
        let mut shared = self.shared_task(hub, &task, base.as_ref())?;
        let was_pending = base.as_ref().is_none_or(|base| base.progress.status == Status::Pending);
        let holder = if self.speaks_for(hub, &task, record) {
            if !self.unshared(&task.id, &shared.effort, base.as_ref())?.is_empty() {
                // Others' tasks may wait for a new one, so that goes at once, and its work follows.
                if base.is_some() {
                    return Ok(Outgoing::HeldBack);
                }
                shared.effort = Effort::default();
            }
            match self.is_in_hand(&task)? {
                true => task.session.clone().or(record.holder.clone()),
                false => record.holder.clone().filter(|_| task.ready && is_wanted),
            }
        } else {
            shared.effort = base.as_ref().map(|base| base.effort.clone()).unwrap_or_default();
            // A person or another program has claimed it, and needs no lease.
            record.holder.clone().filter(|_| !(was_pending && task.status == Status::InProgress))
        };
        if holder == record.holder && base.as_ref().is_some_and(|base| shared.is_like(base)) {
            return Ok(Outgoing::Nothing);
        }
        let is_relinked = base.is_some_and(|base| base.plan.blocked_by != shared.plan.blocked_by);
        Ok(Outgoing::Write { write: record.replaced(Some(text(&shared)?), holder), is_relinked })
    }
}

impl Tx<'_> {
    /// Merges the hub's `new` record of a task, and keeps it. Returns what the person must hear.
    pub(super) fn receive_task(&self, hub: &Membership, old: &Record, new: &Record) -> Result<Option<String>> {
        let Some(mut theirs) = new.content::<SharedTask>()? else { return Ok(None) };
        keepon_git::check_task_id(&new.key).map_err(Error::Refused)?;
        let turn = self.give_turn(hub, new, &mut theirs)?;
        self.keep_record(&Record { body: Some(text(&theirs)?), ..new.clone() }, turn)?;
        let Some(task) = self.find_task(&new.key)? else {
            return self.write_task(&new.key, None, &theirs).map(|()| None);
        };
        let base = old.content::<SharedTask>()?;
        let ours = self.shared_task(hub, &task, base.as_ref())?;
        if base.is_none() && !ours.is_twin_of(&theirs) {
            return self.make_way(hub, &task, &ours, &theirs).map(Some);
        }
        let (me, base) = (&hub.machine.name, base.unwrap_or_else(|| ours.origin(&theirs)));
        let lease = match () {
            () if old.is_leased_to(me) && new.is_leased_to(me) && old.epoch == new.epoch => Lease::Kept,
            () if old.is_leased_to(me) => Lease::Lost,
            () if !self.speaks_for(hub, &task, old) || !self.is_in_hand(&task)? => Lease::NotHeld,
            () if new.holder.is_none() || new.is_leased_to(me) => Lease::Kept,
            () => Lease::Lost,
        };
        let merged = merge(&base, &ours, &theirs, lease);
        let is_overruled = merged.progress != ours.progress;
        if lease == Lease::Lost || is_overruled {
            self.stop_work_on(&task, &base, lease, new, merged.progress.status)?;
        }
        let now = self.shared_task(hub, &self.task(&task.id)?, Some(&base))?;
        self.write_task(&task.id, Some(&now), &merged)?;
        if merged.progress.status != ours.progress.status {
            self.heed_status(&task, &merged.progress)?;
        }
        let status = ours.progress.status;
        Ok(match lease {
            Lease::Lost if task.session.is_some() && task.status == Status::InProgress => Some(lost_words(new)),
            Lease::NotHeld
                if status != base.progress.status && status != merged.progress.status && old.body.is_some() =>
            {
                Some(format!(
                    "task {} is {}, not {status}: another machine changed it first",
                    task.id, merged.progress.status
                ))
            }
            _ => None,
        })
    }

    /// A task that has just come into the line gets the version of that write as its turn, on every machine alike.
    fn give_turn(&self, hub: &Membership, record: &Record, task: &mut SharedTask) -> Result<Option<i64>> {
        let Some(entry) = task.effort.entry.as_mut().filter(|entry| entry.is_in_line()) else { return Ok(None) };
        let turn = *entry.turn.get_or_insert(record.version);
        if record.is_leased_to(&hub.machine.name) {
            self.run("UPDATE queue SET turn = ? WHERE task = ? AND place = ?", (turn, &record.key, entry.place))?;
        }
        Ok(Some(turn))
    }

    /// Takes the task from its agent and out of the queue here.
    fn stop_work_on(
        &self,
        task: &Task,
        base: &SharedTask,
        lease: Lease,
        record: &Record,
        status: Status,
    ) -> Result<()> {
        let may_have_landed = base.effort.entry.as_ref().is_some_and(|entry| entry.stage.is_past_recall());
        if let Some(row) = self.queued(&task.id)?.filter(|_| lease == Lease::Lost || !may_have_landed) {
            self.leave_queue(&task.id)?;
            self.call_off_landings(&row.session)?;
        }
        if task.status != Status::InProgress || task.session.is_none() {
            return Ok(());
        }
        let why = if lease == Lease::Lost { lost_words(record) } else { "It was changed from another machine.".into() };
        self.yield_task(task, if status == Status::InProgress { Status::Pending } else { status }, &why)
    }

    /// What follows here from a status that another machine has set.
    fn heed_status(&self, before: &Task, now: &Progress) -> Result<()> {
        match now.status {
            Status::Pending if matches!(before.status, Status::Failed | Status::Cancelled) => {
                self.forget_failed_checks()
            }
            Status::Completed | Status::Failed if before.holder.is_none() => {
                let (owner, text) = (now.owner.clone().unwrap_or_default(), now.result.clone().unwrap_or_default());
                let ended = Ended { id: before.id.clone(), status: now.status, owner, text };
                for session in
                    self.values::<String>("SELECT session FROM hub_contacts WHERE contact ->> 'until' > ?", [self.now])?
                {
                    if self.has_teammates(&session)? {
                        self.keep_for_lead(&session, ended.clone())?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Another machine has given the id to a different task first, so this machine's gets a new one.
    fn make_way(&self, hub: &Membership, task: &Task, ours: &SharedTask, theirs: &SharedTask) -> Result<String> {
        let stem = format!("{}-{}", &task.id[..task.id.floor_char_boundary(60)], hub.machine.name);
        let mut id = stem.clone();
        for number in 2.. {
            if self.find_task(&id)?.is_none() {
                break;
            }
            id = format!("{stem}-{number}");
        }
        let words = format!("the hub has another task `{}`, so this machine's is now `{id}`", task.id);
        if task.status == Status::InProgress {
            self.leave_queue(&task.id)?;
            self.yield_task(task, Status::Pending, &words)?;
        }
        let now = self.shared_task(hub, &self.task(&task.id)?, None)?;
        let mut copy = SharedTask { effort: ours.effort.clone(), ..now.clone() };
        copy.notes.push(format!("It was `{}` on {}, before it came to the hub.", task.id, hub.machine.name));
        self.write_task(&id, None, &copy)?;
        for later in self.values::<String>("SELECT task FROM edges WHERE blocker = ?", [&task.id])? {
            if self.record(RecordKind::Task, &later)?.body.is_none() {
                let rename = |blocker: String| if blocker == task.id { id.clone() } else { blocker };
                self.set_blockers(&later, &Vec::from_iter(self.task(&later)?.blocked_by.into_iter().map(rename)))?;
            }
        }
        self.write_task(&task.id, Some(&now), theirs).map(|()| words)
    }

    /// Makes the board say `new`, where it said `old`. A prerequisite that has yet to arrive counts as unmet.
    fn write_task(&self, id: &str, old: Option<&SharedTask>, new: &SharedTask) -> Result<()> {
        let SharedTask { plan, notes, progress, effort } = new;
        if old.is_none() {
            let sql = "INSERT INTO tasks (id, subject, description, status, blocked_by, unmet, needs, priority, attempts, notes)
                       VALUES (?, '', '', 'pending', '[]', 0, '[]', 0, 0, '[]')";
            self.run(sql, [id])?;
        }
        if old.is_none_or(|old| (&old.plan, &old.notes) != (plan, notes)) {
            if let Some(old) = old {
                self.heed_edit(id, old, new)?;
            }
            let sql = "UPDATE tasks SET subject = ?, description = ?, needs = ?, check_command = ?, priority = ?, notes = ? WHERE id = ?";
            self.run(
                sql,
                (&plan.subject, &plan.description, Json(&plan.needs), &plan.check, plan.priority, Json(notes), id),
            )?;
        }
        if old.is_none_or(|old| old.plan.blocked_by != plan.blocked_by) {
            self.set_blockers(id, &plan.blocked_by)?;
        }
        if old.is_none_or(|old| old.progress != *progress) {
            self.write_progress(id, old.map(|old| old.progress.status), progress)?;
        }
        if old.is_none_or(|old| (&old.effort.saved, &old.effort.bases) != (&effort.saved, &effort.bases)) {
            let sql = "UPDATE tasks SET saved = ?1, bases = ?2, branch = iif(?1 IS NULL, NULL, ?3) WHERE id = ?4";
            self.run(sql, (&effort.saved, Json(&effort.bases), task_branch(id), id))?;
        }
        Ok(())
    }

    fn heed_edit(&self, id: &str, old: &SharedTask, new: &SharedTask) -> Result<()> {
        let Plan { subject, description, blocked_by, check, .. } = new.plan.clone();
        let added: Vec<_> = new.notes.iter().filter(|note| !old.notes.contains(note)).cloned().collect();
        let edit = crate::TaskEdit {
            subject: Some(subject),
            description: Some(description),
            blocked_by: Some(blocked_by),
            check: Some(check.unwrap_or_default()),
            note: (!added.is_empty()).then(|| added.join("\n")),
            ..Default::default()
        };
        self.before_edit(&self.task(id)?, &edit, None)
    }

    fn write_progress(&self, id: &str, old: Option<Status>, new: &Progress) -> Result<()> {
        let Progress { status, owner, attempts, result, commit, checked, checked_with, flaky, review, spent, .. } = new;
        self.run(
            "UPDATE tasks SET status = ?, owner = ?, attempts = ?, result = ?, landed = ?, checked = ?, checked_with = ?,
             flaky = ?, spent = ?, session = NULL, holder = NULL WHERE id = ?",
            (status, owner, attempts, result, commit, checked, checked_with, flaky, *spent as f64 / MICROS, id),
        )?;
        match review {
            Some(review) => self.set_review(id, review)?,
            None => drop(self.run("DELETE FROM reviews WHERE task = ?", [id])?),
        }
        let change = i64::from(old == Some(Status::Completed)) - i64::from(*status == Status::Completed);
        let sql = "UPDATE tasks SET unmet = unmet + ? WHERE id IN (SELECT task FROM edges WHERE blocker = ?)";
        if change == 0 { Ok(()) } else { self.run(sql, (change, id)).map(drop) }
    }

    fn set_blockers(&self, id: &str, blockers: &[String]) -> Result<()> {
        for old in self.task(id)?.blocked_by {
            self.run("DELETE FROM edges WHERE blocker = ? AND task = ?", [&old, id])?;
        }
        let mut unmet = 0;
        for blocker in blockers {
            self.run("INSERT OR IGNORE INTO edges VALUES (?, ?)", [blocker, id])?;
            unmet += u32::from(!self.any("SELECT 1 FROM tasks WHERE id = ? AND status = 'completed'", [blocker])?);
        }
        self.run("UPDATE tasks SET blocked_by = ?, unmet = ? WHERE id = ?", (Json(blockers), unmet, id)).map(drop)
    }

    /// Another machine has linked tasks. Takes back each link from here that would now close a cycle.
    pub(super) fn break_cycles(&self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let sql = "SELECT key FROM hub_changes CROSS JOIN hub_records USING (kind, key) CROSS JOIN tasks ON id = key
                   WHERE kind = 'task' AND body -> '$.plan.blocked_by' <> json(blocked_by)";
        for id in self.values::<String>(sql, [])? {
            let Some(base) = self.record(RecordKind::Task, &id)?.content::<SharedTask>()? else { continue };
            match self.refuse_cycle(&id, &self.task(&id)?.blocked_by) {
                Err(Error::Refused(why)) => {
                    self.set_blockers(&id, &base.plan.blocked_by)?;
                    words.push(format!("with a link from another machine, {why}"));
                }
                other => other?,
            }
        }
        Ok(words)
    }
}

fn lost_words(record: &Record) -> String {
    let machine = record.machine.as_deref().unwrap_or("another machine");
    format!("task {} has gone to {machine}, since the hub did not hear from this machine in time", record.key)
}
