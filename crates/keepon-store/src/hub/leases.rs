//! What a host asks the hub for, and taking up what it gets.

use super::membership::Membership;
use super::shared_task::SharedTask;
use super::taker::Taker;
use super::wire::{Bid, Record, RecordKind};
use crate::{Agent, CallId, Claimant, Db, Queued, Result, Stage, Status, Task, Tx, refuse};

/// What the host would like to have now.
#[derive(Clone, Debug, Default)]
pub struct Wants {
    /// It has a queue, so it takes over what dead hosts have left.
    pub works_the_board: bool,
    /// Its teammates that could take a task.
    pub takers: Vec<Taker>,
    pub tasks: Vec<Choice>,
    /// The pending tasks that it has leased, and still has a use for.
    pub kept: Vec<String>,
    /// The durable schedules that are due, and that it would fire.
    pub schedules: Vec<String>,
}

/// Any `most` of these tasks, the first ones first.
#[derive(Clone, Debug)]
pub struct Choice {
    pub ids: Vec<String>,
    pub most: usize,
}

impl Db {
    pub(super) fn is_to_be_had(&self, hub: &Membership, record: &Record) -> Result<bool> {
        Ok(match &record.holder {
            Some(holder) if record.is_leased_to(&hub.machine.name) => self.host_of(holder)?.is_none(),
            Some(holder) => !hub.is_live(holder),
            None => true,
        })
    }

    /// Whether the hub has the task, and no live host its lease.
    pub fn is_task_to_be_had(&self, hub: &Membership, id: &str) -> Result<bool> {
        let record = self.record(RecordKind::Task, id)?;
        Ok(record.body.is_some() && self.is_to_be_had(hub, &record)?)
    }

    /// The other machine whose live host has the task's lease.
    pub fn leased_elsewhere(&self, id: &str) -> Result<Option<String>> {
        let (Some(hub), record) = (self.hub()?, self.record(RecordKind::Task, id)?) else { return Ok(None) };
        let is_live = record.holder.is_some_and(|holder| hub.is_live(&holder));
        Ok(record.machine.filter(|machine| is_live && *machine != hub.machine.name))
    }

    /// The tasks that are leased to the session and that it has yet to take up, each with whether git has all for it.
    pub fn fresh_leases(&self, session: &str) -> Result<Vec<(Task, bool)>> {
        let (fetched_at, mut fresh) = (self.remote()?.fetched_at, Vec::new());
        for record in
            self.leased(RecordKind::Task)?.into_iter().filter(|record| record.holder.as_deref() == Some(session))
        {
            let task = self.task(&record.key)?;
            if task.ready || task.status == Status::InProgress && task.session.is_none() {
                fresh.push((task, record.version <= fetched_at));
            }
        }
        Ok(fresh)
    }

    /// The tasks in progress on another machine whose host is gone. One that waits for a person stays until the answer.
    pub fn orphans(&self, hub: &Membership) -> Result<Vec<Record>> {
        let mut orphans = Vec::new();
        for record in self.leased(RecordKind::Task)? {
            if !record.is_leased_to(&hub.machine.name)
                && self.is_to_be_had(hub, &record)?
                && self.task(&record.key)?.status == Status::InProgress
                && self.slot_with(&record.key)?.is_none()
                && !self.open_questions_elsewhere(hub)?.iter().any(|open| open.task.as_ref() == Some(&record.key))
            {
                orphans.push(record);
            }
        }
        Ok(orphans)
    }

    /// Whether a live host has been leased a task that another left in progress, and has yet to say that it took it up.
    pub fn has_task_changing_hands(&self, hub: &Membership) -> Result<bool> {
        for record in self.leased(RecordKind::Task)? {
            if let Some(SharedTask { progress, .. }) = record.content()?
                && progress.status == Status::InProgress
                && progress.session != record.holder
                && record.holder.as_ref().is_some_and(|holder| hub.is_live(holder))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn holds_schedule(&self, session: &str, id: &str) -> Result<bool> {
        Ok(self.record(RecordKind::Schedule, id)?.holder.as_deref() == Some(session))
    }

    /// On a hub, an agent claims only what is leased to its machine.
    pub(crate) fn require_lease(&self, id: &str, claimant: Claimant) -> Result<()> {
        let Some(hub) = self.hub()? else { return Ok(()) };
        if let Some(machine) = self.leased_elsewhere(id)? {
            refuse!("task `{id}` is being taken on the machine {machine}");
        }
        if !matches!(claimant, Claimant::Outside(_))
            && !self.record(RecordKind::Task, id)?.is_leased_to(&hub.machine.name)
        {
            refuse!("task `{id}` cannot be claimed while the hub or the git remote is away");
        }
        Ok(())
    }

    /// The session's calls that wait to claim a task, or are about to.
    pub fn wishes(&self, session: &str) -> Result<Vec<(CallId, String)>> {
        let sql = "SELECT hub_wishes.* FROM hub_wishes CROSS JOIN calls ON calls.id = hub_wishes.call
                   CROSS JOIN agents ON agents.id = agent WHERE session = ?";
        self.rows(sql, [session], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

impl Tx<'_> {
    /// Parks a call until the hub has said whether it can have the task.
    pub fn wish_for(&self, call: CallId, task: &str) -> Result<()> {
        self.wake_hosts();
        self.run("REPLACE INTO hub_wishes VALUES (?, ?)", (call, task))?;
        self.park(call, "the hub")
    }

    pub(super) fn bids(&self, hub: &Membership, session: &str, wants: &Wants) -> Result<Vec<Bid>> {
        let (contact, mut bids) = (self.contact(session)?, Vec::new());
        // What it knows may be old, and it could not fetch what it got.
        if !self.is_in_touch(session)? {
            return Ok(bids);
        }
        let mut bid = |kind, ids: &[String], most: usize| {
            let mut records = Vec::new();
            for id in ids {
                let record = self.record(kind, id)?;
                if record.body.is_some() && self.is_to_be_had(hub, &record)? {
                    records.push((record.key, record.version));
                }
            }
            bids.extend((!records.is_empty()).then_some(Bid { kind, records, most }));
            Ok::<_, crate::Error>(())
        };
        if wants.works_the_board && contact.steady_at <= self.now {
            let ids: Vec<_> = self.orphans(hub)?.into_iter().map(|record| record.key).collect();
            bid(RecordKind::Task, &ids, ids.len())?;
        }
        wants.tasks.iter().try_for_each(|choice| bid(RecordKind::Task, &choice.ids, choice.most))?;
        bid(RecordKind::Schedule, &wants.schedules, wants.schedules.len())?;
        bids.extend(self.check_bids(hub, session)?);
        Ok(bids)
    }

    /// Takes up a task of a host that is gone. What was handed in goes on in the queue, with no model call, and that
    /// row is returned. Any other task is pending again, with the work that was last pushed.
    pub fn take_up_orphan(&self, task: &Task, lead: &Agent) -> Result<Option<Queued>> {
        let owner = task.owner.as_deref().unwrap_or("its owner");
        self.run("UPDATE tasks SET session = ? WHERE id = ?", [&lead.session, &task.id])?;
        self.note(lead, format!("task {} is taken over from {owner}, whose host is gone", task.id))?;
        let answer = self.take_answer_on(&task.id)?;
        let Some(mut row) = self.queued_at_hub(&task.id)?.filter(Queued::is_handed_in) else {
            let why = format!("The host of {owner} was gone, so another took it over.");
            return self.release_task(task, None, &why).map(|()| None);
        };
        if let Stage::Reviewing { reviewer } = &mut row.stage {
            *reviewer = None;
        }
        let row = self.adopt_row(&row, lead)?;
        let (Stage::Asking { question }, Some((verdict, feedback))) = (&row.stage, answer) else {
            return Ok(Some(row));
        };
        self.answer_landing(*question, verdict, feedback.as_deref()).map(|()| None)
    }
}
