//! Whether a host was right to end, and with the right exit. It is worked out afresh from what is stored.

use std::collections::{HashMap, HashSet};

use keepon_store::{Agent, AgentId, Ending, Exit, Kind, Source, State, Status, Store, Task};

use crate::record::Asked;
use crate::{Outcome, ensure};

/// What was done to one host that may end it before its work is done.
pub struct Provocation<'a> {
    pub was_asked_to_stop: bool,
    /// All requests so far, to earlier hosts too.
    pub asked: &'a [Asked],
    pub life: usize,
    pub lead: AgentId,
}

impl Provocation<'_> {
    /// A fault explains a failure only if its agent has made no request since. One that stopped the lead just before a
    /// kill ends the next host.
    pub fn explains(&self, exit: Exit) -> bool {
        let own = self.asked.iter().filter(|asked| asked.life == self.life);
        let newest: HashMap<_, _> = own.map(|asked| (asked.agent, asked)).collect();
        let leads_last = self.asked.iter().rfind(|asked| asked.agent == self.lead && !asked.is_compaction);
        match exit {
            Exit::Stopped => self.was_asked_to_stop,
            Exit::Failed => {
                newest.values().any(|last| last.may_end_the_run()) || leads_last.is_some_and(Asked::may_end_a_turn)
            }
            _ => false,
        }
    }
}

/// How things stand when a host finds that nothing can move.
#[derive(Clone)]
pub struct Standing {
    pub tasks: Vec<Task>,
    pub agents: Vec<Agent>,
    pub has_questions: bool,
    pub claiming_has_stopped: bool,
    /// News, schedules and deadlines that would have woken somebody.
    pub loose_ends: Vec<String>,
}

pub fn fits(agent: &Agent, task: &Task) -> bool {
    agent.profile.source == Source::Worker || task.needs.iter().all(|need| agent.profile.capabilities.contains(need))
}

impl Standing {
    pub fn read(store: &Store, session: &str) -> Outcome<Self> {
        let (agents, failed) = (store.agents(session)?, store.session(session)?.failed_in_a_row);
        let has_questions = !store.open_approvals(Some(session))?.is_empty();
        let mut loose_ends: Vec<_> = store.schedules(Some(session))?.into_iter().map(|schedule| schedule.id).collect();
        for agent in &agents {
            if store.has_waking_news(agent.id)? && store.pending_calls(agent.id)?.is_empty() {
                loose_ends.push(format!("news for {}", agent.name));
            }
        }
        loose_ends.extend(store.next_request_deadline(session)?.filter(|_| !has_questions).map(|_| "a request".into()));
        let claiming_has_stopped = failed.len() >= 5 && failed.iter().collect::<HashSet<_>>().len() > 1;
        Ok(Self { tasks: store.tasks()?, agents, has_questions, claiming_has_stopped, loose_ends })
    }

    pub fn judge(&self, ending: &Ending) -> Outcome {
        let has = |status| self.tasks.iter().any(|task| task.status == status);
        let teammates = || self.agents.iter().filter(|agent| agent.kind == Kind::Teammate);
        let lead = self.agents.iter().find(|agent| agent.kind == Kind::Lead).map(|lead| lead.id);
        let waits =
            |task: &&Task| task.holder.is_none() && task.landing.as_ref().is_some_and(|it| it.starts_with("waiting"));
        // Nothing reminds a lead of a task that was refused.
        let (resting, held): (Vec<_>, Vec<_>) = self
            .tasks
            .iter()
            .filter(|task| task.status == Status::InProgress)
            .partition(|task| waits(task) || task.holder == lead);
        let right = match () {
            () if teammates().next().is_none() => Exit::Done,
            () if has(Status::Failed) || self.claiming_has_stopped => Exit::Failed,
            () if has(Status::Pending) || self.has_questions || !resting.is_empty() => Exit::Blocked,
            () => Exit::Done,
        };
        // Else it would pass wherever a failed task makes the status the same.
        ensure!(!ending.why.contains("a bug in keepon"), "the host panicked: {ending:?}");
        ensure!(ending.exit == right, "the exit should be {right}: {ending:?}");
        let is_on_its_way = self.tasks.iter().any(|task| task.queue_place.is_some());
        ensure!(!is_on_its_way, "the host ended too early: a task is in the queue");
        ensure!(self.loose_ends.is_empty(), "the host ended too early, leaving {:?}", self.loose_ends);
        for Agent { name, state, .. } in &self.agents {
            let is_busy = *state == State::Working || *state == State::Waiting && !self.has_questions;
            ensure!(!is_busy, "the host ended too early: {name} is {state}");
        }
        ensure!(self.has_questions || held.is_empty(), "the host ended too early: a task is still held");
        for agent in teammates().filter(|agent| !agent.dismissed && agent.state != State::Waiting) {
            let left = self.tasks.iter().any(|task| task.ready && fits(agent, task));
            ensure!(!left || self.claiming_has_stopped, "the host ended too early: {} could take a task", agent.name);
        }
        Ok(())
    }
}
