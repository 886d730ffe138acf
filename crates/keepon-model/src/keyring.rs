//! The keys that commands have printed: one run of a command at a time serves all agents, until its key is due.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};

use crate::{Fault, FaultKind, KeyCommand, Model, Secret, fault, key_command};

/// How long before their end temporary credentials are replaced.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub(crate) struct Keyring(Mutex<HashMap<KeyCommand, Arc<tokio::sync::Mutex<Option<CachedKey>>>>>);

struct CachedKey {
    secret: Secret,
    /// On the wall clock, since a key grows old while a laptop sleeps.
    due: Timestamp,
}

impl Keyring {
    /// Runs the command if its key is missing or due at `now`. Returns the key, if it is a new one.
    pub async fn renew(&self, model: &Model, command: &KeyCommand, now: Timestamp) -> Result<Option<Secret>, Fault> {
        let slot = self.slot(command);
        let mut held = slot.lock().await;
        if held.as_ref().is_some_and(|held| now < held.due) {
            return Ok(None);
        }
        let printed = key_command::run(command).await.map_err(|cause| {
            // A command that has worked fails mostly for want of a network, which is an outage like any other.
            let kind = if held.is_some() { FaultKind::Transient } else { FaultKind::Account };
            let origin = model.key.as_ref().map_or("", |key| &key.variable);
            let fix = "Run it yourself to see why; it must print the key alone, without asking for anything.";
            fault::new(model, kind, &format!("the key command ({origin}) {cause}"), fix)
        })?;
        let due = match printed.expires {
            Some(end) => end.checked_sub(MARGIN),
            None => now.checked_add(command.lifetime),
        };
        let before = held.replace(CachedKey { secret: printed.secret.clone(), due: due.unwrap_or(Timestamp::MAX) });
        Ok(before.is_none_or(|before| before.secret != printed.secret).then_some(printed.secret))
    }

    /// The newest key, due or not.
    pub async fn current(&self, command: &KeyCommand) -> Option<Secret> {
        self.slot(command).lock().await.as_ref().map(|held| held.secret.clone())
    }

    /// The server has refused this key. Another agent may have had it replaced already.
    pub async fn refused(&self, command: &KeyCommand, secret: &Secret) {
        if let Some(held) = self.slot(command).lock().await.as_mut().filter(|held| held.secret == *secret) {
            held.due = Timestamp::MIN;
        }
    }

    fn slot(&self, command: &KeyCommand) -> Arc<tokio::sync::Mutex<Option<CachedKey>>> {
        Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(command.clone()).or_default())
    }
}
