//! A host's duty to its hub, which runs beside its rounds.

use std::rc::Rc;
use std::time::Duration;

use keepon_hub::Watch;
use keepon_store::{Ending, Halt, Result};
use keepon_team::Team;
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use crate::schedules;

/// How long a host that ends waits for the remote, and for the hub.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct HubDuty {
    watch: Mutex<Watch>,
    /// There may be something to tell.
    pub changed: Rc<Notify>,
}

impl HubDuty {
    pub fn new(team: &Team, watch: Watch) -> Self {
        let changed = Rc::new(Notify::new());
        let notify = Rc::clone(&changed);
        // A charge starts no round, and may have used up half a grant.
        team.store.observe(move |change| {
            if change.logged {
                notify.notify_one();
            }
        });
        Self { watch: Mutex::new(watch), changed }
    }

    pub async fn run(&self, team: &Team) -> Result<(), Halt> {
        let wants = |tx: &keepon_store::Tx| {
            Ok(keepon_store::hub::Wants {
                schedules: schedules::due_on_the_hub(team, tx)?,
                ..keepon_team::wants(team, tx)?
            })
        };
        match self.watch.lock().await.run(&self.changed, wants).await {
            Err(keepon_hub::Error::Store(error)) => Err(error.into()),
            Err(error) => Err(Halt::failed(error)),
        }
    }

    /// What fails here stays in the clones, which a resume goes on with.
    pub async fn leave_work(&self, team: &Team) -> Result<()> {
        let Some(queue) = team.queue() else { return Ok(()) };
        match timeout(PATIENCE, queue.leave_work_to_others()).await {
            Ok(Err(Halt::Store(error))) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns what the person must hear.
    pub async fn say_farewell(&self, ending: &Ending) -> Option<String> {
        let why = match timeout(PATIENCE, async { self.watch.lock().await.say_farewell(ending).await }).await {
            Ok(said) => said.err()?.to_string(),
            Err(_) => "the hub gave no answer".into(),
        };
        Some(format!("{why}. What it has not heard is kept, and goes with this machine's next keepon command"))
    }
}
