//! What each host says of itself to the other machines.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::leases::Wants;
use super::membership::Membership;
use super::records::text;
use super::shared_task::SharedTask;
use super::wire::{RecordKind, Write};
use crate::{Db, Ending, Job, Kind, Millis, Result, SessionKind, SlotStage, State, Status, Task, Tx};

const MOST_AGENTS: usize = 200;

/// Stored in this JSON shape. Times are the hub's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostSummary {
    pub session: String,
    pub machine: String,
    pub kind: SessionKind,
    pub title: String,
    pub branch: Option<String>,
    pub started: Millis,
    pub updated: Millis,
    pub cost: f64,
    pub ending: Option<Ending>,
    pub agents: Vec<AgentSummary>,
    pub takers: Vec<Taker>,
    /// It has work for the board that goes on with no word from a person or another host.
    pub is_moving: bool,
    pub is_cut_off: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSummary {
    pub name: String,
    pub kind: Kind,
    pub role: String,
    pub state: State,
    pub task: Option<String>,
    pub waiting_for: Option<String>,
    pub cost: f64,
}

/// What a free teammate can take.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Taker {
    Anything,
    With(Vec<String>),
}

impl Taker {
    pub fn fits(&self, needs: &[String]) -> bool {
        let Self::With(capabilities) = self else { return true };
        needs.iter().all(|need| capabilities.iter().any(|own| own.trim().eq_ignore_ascii_case(need)))
    }
}

impl HostSummary {
    /// Without what changes at each step, or with the clock.
    fn outline(&self) -> Self {
        let agents = self.agents.iter().map(|agent| AgentSummary { cost: 0.0, ..agent.clone() }).collect();
        Self { updated: 0, cost: 0.0, agents, ..self.clone() }
    }
}

impl Db {
    pub fn host_summary(&self, session: &str) -> Result<Option<HostSummary>> {
        self.record(RecordKind::Host, session)?.content()
    }

    pub fn last_host_of(&self, task: &str) -> Result<Option<HostSummary>> {
        let session =
            self.record(RecordKind::Task, task)?.content::<SharedTask>()?.and_then(|task| task.progress.session);
        session.map_or(Ok(None), |session| self.host_summary(&session))
    }

    /// The tasks that have failed on other machines, in hosts that ran together with the session's.
    pub fn failed_elsewhere(&self, session: &str) -> Result<Vec<Task>> {
        let (Some(hub), Some(own), mut failed) = (self.hub()?, self.host_summary(session)?, Vec::new()) else {
            return Ok(Vec::new());
        };
        for task in self.tasks_with(Status::Failed, u32::MAX)?.into_iter().filter(|task| task.session.is_none()) {
            if self
                .last_host_of(&task.id)?
                .is_some_and(|host| host.updated >= own.started || hub.is_live(&host.session))
            {
                failed.push(task);
            }
        }
        Ok(failed)
    }

    /// Every host that the project has had on its hub, the oldest first.
    pub fn host_summaries(&self) -> Result<Vec<HostSummary>> {
        let mut all: Vec<HostSummary> = self.contents(RecordKind::Host)?.into_iter().map(|(_, host)| host).collect();
        all.sort_by_key(|host| host.started);
        Ok(all)
    }

    /// The live hosts of the other machines.
    pub fn hosts_elsewhere(&self) -> Result<Vec<HostSummary>> {
        let Some(hub) = self.hub()? else { return Ok(Vec::new()) };
        let live = hub.live.iter().filter_map(|session| self.host_summary(session).transpose());
        let mut hosts = live.collect::<Result<Vec<_>>>()?;
        hosts.retain(|host| host.machine != hub.machine.name);
        hosts.sort_by(|a, b| (&a.machine, a.started).cmp(&(&b.machine, b.started)));
        Ok(hosts)
    }

    pub(super) fn is_cut_off(&self, session: &str) -> Result<bool> {
        self.any("SELECT 1 FROM hub_records WHERE kind = 'host' AND key = ? AND body ->> 'is_cut_off'", [session])
    }

    /// The tasks that these sessions worked on last, each with what it has cost.
    pub fn tasks_worked_by(&self, sessions: &HashSet<&str>) -> Result<HashMap<String, f64>> {
        let tasks = self.contents::<SharedTask>(RecordKind::Task)?.into_iter();
        let theirs = tasks.filter(|(_, task)| task.progress.session.as_deref().is_some_and(|id| sessions.contains(id)));
        Ok(theirs.map(|(id, task)| (id, task.progress.spent as f64 / 1e6)).collect())
    }

    /// Whether the session works, or will with no word from a person or another host.
    pub fn is_at_work(&self, session: &str) -> Result<bool> {
        let is_unsaved =
            |slot: &crate::Slot| slot.session.as_deref() == Some(session) && slot.stage != SlotStage::Closed;
        let mut unsaved = self.slots()?.into_iter().filter(is_unsaved).filter_map(|slot| slot.task);
        Ok(!self.working_agents(session)?.is_empty()
            || self.queue_of(session)?.iter().any(|row| row.stage.moves())
            || self.live_jobs(session)?.iter().any(Job::holds_the_run)
            || self.next_request_deadline(session)?.is_some()
            || unsaved.try_fold(false, |any, id| Ok::<_, crate::Error>(any || self.task(&id)?.holder.is_none()))?)
    }
}

impl Tx<'_> {
    /// With `costs`, a change of those alone is worth a write.
    pub(super) fn outgoing_summary(
        &self,
        hub: &Membership,
        id: &str,
        wants: &Wants,
        ending: Option<&Ending>,
        is_at_work: bool,
        costs: bool,
    ) -> Result<Option<Write>> {
        let (session, old, now) = (self.session(id)?, self.host_summary(id)?, self.now + hub.clock_offset);
        let mut agents = Vec::new();
        for agent in self.present_agents(id)?.into_iter().take(MOST_AGENTS) {
            let crate::Agent { name, kind, state, waiting_for, cost, profile, .. } = agent;
            let task = self.value("SELECT id FROM tasks WHERE holder = ? ORDER BY seq", [agent.id])?;
            agents.push(AgentSummary { name, kind, role: profile.role, state, task, waiting_for, cost });
        }
        let bears_on_the_board = wants.works_the_board || !self.tasks_of(id, Status::InProgress)?.is_empty();
        let summary = HostSummary {
            session: session.id,
            machine: hub.machine.name.clone(),
            kind: session.kind,
            title: session.title,
            branch: session.flags.branch,
            started: old.as_ref().map_or(now, |old| old.started),
            updated: now,
            cost: session.cost,
            ending: ending.cloned(),
            agents,
            takers: wants.takers.clone(),
            is_moving: bears_on_the_board && is_at_work,
            is_cut_off: self.contact(id)?.is_cut_off,
        };
        let is_news =
            old.is_none_or(|old| old.outline() != summary.outline() || costs && (old.cost - summary.cost).abs() > 1e-9);
        let body = Some(text(&summary)?);
        Ok(is_news.then(|| Write { kind: RecordKind::Host, key: id.into(), over: None, body, holder: None }))
    }
}
