//! The host's concurrent work, at most one of each.

use std::collections::HashMap;
use std::rc::Rc;

use keepon_queue::{Act, Queue};
use keepon_store::{AgentId, Halt};
use tokio::task::{AbortHandle, Id, JoinSet};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Chore {
    Opening,
    Agent(AgentId),
    /// Of the session with this id.
    Takeover(String),
    /// Waits for the host of the session with this id to end.
    Watch(String),
    Queue(Act),
    Check,
    /// Saves the files as a turn has left them.
    Snapshot,
    Notifications,
    Roster,
    /// Looks for newly labelled issues.
    Issues,
    Hub,
}

pub(crate) enum Ended {
    Well,
    Halted(Halt),
    Panicked(String),
}

#[derive(Default)]
pub(crate) struct Chores {
    tasks: JoinSet<Result<(), Halt>>,
    running: HashMap<Chore, AbortHandle>,
    names: HashMap<Id, Chore>,
}

impl Chores {
    /// Starts `work`, unless this chore runs already.
    pub fn ensure<F: Future<Output = Result<(), Halt>> + 'static>(&mut self, chore: Chore, work: impl FnOnce() -> F) {
        if !self.has(&chore) {
            let handle = self.tasks.spawn_local(work());
            self.names.insert(handle.id(), chore.clone());
            self.running.insert(chore, handle);
        }
    }

    pub fn has(&self, chore: &Chore) -> bool {
        self.running.contains_key(chore)
    }

    /// Whether any runs that a headless run waits for.
    pub fn any_moves(&self) -> bool {
        // A check that a task waits for holds the run through that task, and an errand through its delivery.
        let is_aside = |chore: &Chore| {
            matches!(
                chore,
                Chore::Roster
                    | Chore::Hub
                    | Chore::Notifications
                    | Chore::Watch(_)
                    | Chore::Queue(Act::Check { .. } | Act::Deliver(..))
            )
        };
        !self.running.keys().all(is_aside)
    }

    pub fn is_branch_busy(&self) -> bool {
        self.acts().any(|act| matches!(act, Act::Branch(_)))
    }

    /// Starts the acts that the queue wants, and drops those that it no longer does.
    pub fn follow(&mut self, queue: &Rc<Queue>, wanted: Vec<Act>) {
        let is_over = |act: &&Act| !matches!(act, Act::Branch(_)) && !wanted.contains(act);
        for act in self.acts().filter(is_over).cloned().collect::<Vec<_>>() {
            self.abort(&Chore::Queue(act));
        }
        for act in wanted {
            let queue = Rc::clone(queue);
            self.ensure(Chore::Queue(act.clone()), || async move { queue.perform(act).await });
        }
    }

    pub fn abort_all_but_the_queues(&mut self) {
        let others: Vec<_> = self.running.keys().filter(|chore| !matches!(chore, Chore::Queue(_))).cloned().collect();
        others.iter().for_each(|chore| self.abort(chore));
    }

    fn acts(&self) -> impl Iterator<Item = &Act> {
        self.running.keys().filter_map(|chore| if let Chore::Queue(act) = chore { Some(act) } else { None })
    }

    /// The chore is never polled again.
    pub fn abort(&mut self, chore: &Chore) {
        if let Some(handle) = self.running.remove(chore) {
            self.names.remove(&handle.id());
            handle.abort();
        }
    }

    pub async fn abort_all(&mut self) {
        self.tasks.shutdown().await;
    }

    /// Waits for the next to end; for ever, if none runs.
    pub async fn next(&mut self) -> (Chore, Ended) {
        while let Some(joined) = self.tasks.join_next_with_id().await {
            let (id, ended) = match joined {
                Ok((id, result)) => (id, result.map_or_else(Ended::Halted, |()| Ended::Well)),
                Err(error) => (error.id(), Ended::Panicked(error.to_string())),
            };
            if let Some(chore) = self.names.remove(&id) {
                self.running.remove(&chore);
                return (chore, ended);
            }
        }
        std::future::pending().await
    }
}
