//! What a report is made from.

use std::collections::HashMap;

use keepon_git::Project;
use keepon_store::{Db, Result, Session, Status, Task};

use crate::history::{History, Spend};
use crate::machines::{self, Host};

/// What is read from the store once, for the report and for the page's drawings.
pub(crate) struct Records {
    pub session: Session,
    pub history: History,
    /// The tasks that the session touched and, if it works the board, all that are not completed.
    pub tasks: Vec<Task>,
    /// On a hub: those that ran together with the session, which is among them.
    pub hosts: Vec<Host>,
    /// The machine of the session, unless it is this one.
    pub machine: Option<String>,
    /// The tasks that those hosts worked on last, with their costs.
    shared: HashMap<String, f64>,
}

impl Records {
    pub fn read(db: &Db, id: &str) -> Result<Self> {
        let (hub, mut night) = (db.hub()?.unwrap_or_default(), Vec::new());
        if db.hub()?.is_some() {
            let mut nights = machines::nights(db, &hub)?.into_iter();
            night = nights.find(|night| night.iter().any(|host| host.session == id)).unwrap_or_default();
        }
        let elsewhere = night.iter().find(|host| host.session == id && host.machine != hub.machine.name);
        let session = elsewhere.map_or_else(|| db.session(id), |host| Ok(machines::session_of(&hub, host)))?;
        let mut history = History::read(db, &session)?;
        let shared = if night.is_empty() {
            HashMap::new()
        } else {
            db.tasks_worked_by(&night.iter().map(|host| &*host.session).collect())?
        };
        for (task, &cost_usd) in shared.iter().filter(|(_, cost)| **cost > 0.0) {
            history
                .by_task
                .entry(task.clone())
                .or_insert_with(|| Spend { name: task.clone(), ..Spend::default() })
                .cost_usd = cost_usd;
        }
        if let Some(start) = elsewhere.and(night.first()).map(|first| first.started) {
            history.elapsed = night.iter().map(|host| host.updated - start).max().unwrap_or(0);
        }
        let has_tasks = !history.tasks.is_empty() || !shared.is_empty() || elsewhere.is_some();
        let mut tasks =
            if session.flags.team || session.flags.workers.is_some() || has_tasks { db.tasks()? } else { Vec::new() };
        tasks.retain(|task| {
            task.status != Status::Completed || history.tasks.contains_key(&task.id) || shared.contains_key(&task.id)
        });
        let (hosts, machine) =
            (night.iter().map(|host| Host::of(&hub, host)).collect(), elsewhere.map(|host| host.machine.clone()));
        Ok(Self { session, history, tasks, hosts, machine, shared })
    }

    /// `None` if the session's folder is in no repository, or gone.
    pub fn repository(&self) -> Option<keepon_git::History> {
        Some(keepon_git::History::of(&Project::find(&self.session.folder).ok()?)?.on_a_hub(!self.hosts.is_empty()))
    }

    pub fn own_tasks(&self, status: Status) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(move |task| {
            let own =
                task.session.as_ref().map_or(self.history.tasks.contains_key(&task.id), |id| *id == self.session.id);
            task.status == status && (own || self.shared.contains_key(&task.id))
        })
    }
}
