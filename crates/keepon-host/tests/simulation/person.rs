//! The person, who acts through a connection of their own as keepon's commands do, with or without a host.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use keepon_store::{Ending, Error, Exit, News, Status, Store, Tx};

use crate::Outcome;
use crate::brain::MENDED;
use crate::kill::EPOCH;
use crate::repository::{BROKEN, Repository};
use crate::scenario::{Deed, Scenario};

pub struct Person {
    scenario: Rc<Scenario>,
    store: Rc<Store>,
    session: String,
    repository: Rc<Repository>,
    deeds_done: Cell<usize>,
    /// The inbox items that the store has acknowledged.
    pub sent: RefCell<Vec<i64>>,
    /// Since the last host began, which forgets what was asked before.
    pub has_asked_to_stop: Cell<bool>,
}

impl Person {
    pub fn new(scenario: Rc<Scenario>, store: Rc<Store>, session: String, repository: Rc<Repository>) -> Self {
        let (deeds_done, sent, has_asked_to_stop) = Default::default();
        Self { scenario, store, session, repository, deeds_done, sent, has_asked_to_stop }
    }

    /// How long it is until the next deed, if one is left.
    pub fn next_in(&self) -> Option<Duration> {
        let (time, _) = self.scenario.deeds.get(self.deeds_done.get())?;
        Some(Duration::from_millis((EPOCH + time - self.store.now()).max(0) as u64))
    }

    /// Does what is due. A deed may be refused, such as mail to a teammate that has not been spawned yet.
    pub fn act(&self) -> Outcome {
        while self.next_in() == Some(Duration::ZERO) {
            let (_, deed) = &self.scenario.deeds[self.deeds_done.replace(self.deeds_done.get() + 1)];
            match self.store.write(|tx| self.perform(tx, deed)) {
                Ok(letter) => self.sent.borrow_mut().extend(letter),
                Err(Error::Refused(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        Ok(())
    }

    fn perform(&self, tx: &Tx, deed: &Deed) -> keepon_store::Result<Option<i64>> {
        let (named, words) = (|name| tx.agent_named(&self.session, name), format!("Word {}.", self.deeds_done.get()));
        match deed {
            Deed::Mail { to } => return tx.send_from_outside("ci", &named(to)?, &words).map(Some),
            Deed::Prompt { to } => return tx.post(named(to)?.id, &News::prompt(words)).map(Some),
            Deed::Add(task) => drop(tx.add_tasks(vec![*task.clone()], None)?),
            Deed::Cancel(id) => tx.give_up(id, Status::Cancelled, None, None)?,
            Deed::Compact(name) => tx.set_compact(named(name)?.id, true)?,
            Deed::Commit { is_broken } => {
                self.repository.commit_as_the_person(if *is_broken { BROKEN } else { &words })
            }
            Deed::Edit(file) => self.repository.edit_as_the_person(file),
            Deed::Stop => {
                self.has_asked_to_stop.set(true);
                tx.halt(&self.session, &Ending::new(Exit::Stopped, "stopped"))?;
            }
        }
        Ok(None)
    }

    /// Does what an ending asks for: approves the plans, retries the tasks, takes back those that the lead has let lie,
    /// and clears the way to the branch. Returns whether there was any of that to do.
    pub fn unblock(&self) -> Outcome<bool> {
        self.store.write(|tx| {
            let (plans, mut tasks) = (tx.open_approvals(Some(&self.session))?, tx.tasks()?);
            let idle = tx.held_tasks(tx.lead(&self.session)?.id)?;
            idle.iter().try_for_each(|task| tx.release_task(task, None, "It was let lie."))?;
            tasks.retain(|task| matches!(task.status, Status::Failed | Status::Cancelled));
            plans.iter().try_for_each(|plan| tx.approve(plan.id, false, None).map(drop))?;
            tasks.iter().try_for_each(|task| tx.retry(&task.id, None, Some(MENDED)))?;
            Ok(self.repository.tidy_up() || !plans.is_empty() || !tasks.is_empty() || !idle.is_empty())
        })
    }
}
