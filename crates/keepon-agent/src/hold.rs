//! A provider's long waits. They are kept in the store and on the wall clock, to outlast a restart and a laptop's sleep.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use keepon_model::Model;
use keepon_store::{Agent, Db, Millis, Result, Tx};
use serde::{Deserialize, Serialize};

/// A shorter wait is only slept through.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    until: Millis,
    account: u16,
}

impl Hold {
    pub fn new(model: &Model, until: Millis) -> Self {
        Self { until, account: account(model) }
    }

    /// Its end, unless that has passed or the model, the key or the address has changed.
    pub fn until(self, model: &Model, now: Millis) -> Option<Millis> {
        (self.until > now && self.account == account(model)).then_some(self.until)
    }
}

/// The holds on all agents. One agent's own is in its memo.
#[derive(Default)]
pub(crate) struct Holds {
    /// By provider.
    until: RefCell<HashMap<String, Millis>>,
    /// The models whose stored hold this host has looked for.
    recalled: RefCell<HashSet<String>>,
}

impl Holds {
    pub fn begin(&self, tx: &Tx, agent: &Agent, model: &Model, until: Millis) -> Result<()> {
        tx.set_fact(tx.lead(&agent.session)?.id, &key(model), &Hold::new(model, self.extend(model, until)))
    }

    /// Takes up the wait that an earlier host left unfinished. Returns its end, the first time.
    pub fn recall(&self, db: &Db, agent: &Agent, model: &Model, now: Millis) -> Result<Option<Millis>> {
        if !self.recalled.borrow_mut().insert(model.name()) {
            return Ok(None);
        }
        let hold = db.fact::<Hold>(db.lead(&agent.session)?.id, &key(model))?;
        Ok(hold.and_then(|hold| hold.until(model, now)).map(|until| self.extend(model, until)))
    }

    /// When the model's provider takes requests again, if that is after `now`.
    pub fn until(&self, model: &Model, now: Millis) -> Option<Millis> {
        self.until.borrow().get(&model.provider).copied().filter(|&until| until > now)
    }

    fn extend(&self, model: &Model, until: Millis) -> Millis {
        let mut all = self.until.borrow_mut();
        *all.entry(model.provider.clone()).and_modify(|known| *known = until.max(*known)).or_insert(until)
    }
}

/// What `status` says that an agent waits for. `how` leads up to the time.
pub(crate) fn in_words(model: &Model, how: &str, time: Millis) -> String {
    let time = jiff::Timestamp::from_millisecond(time).unwrap_or(jiff::Timestamp::MAX);
    format!("the provider {}, {how} {}", model.provider, time.strftime("%Y-%m-%d %H:%M:%S UTC"))
}

fn key(model: &Model) -> String {
    format!("hold {}", model.name())
}

/// Enough bits to notice another key, and too few to say anything about it.
fn account(model: &Model) -> u16 {
    let mut hasher = DefaultHasher::new();
    (&model.id, &model.base_url, model.secrets().collect::<Vec<_>>()).hash(&mut hasher);
    hasher.finish() as u16
}
