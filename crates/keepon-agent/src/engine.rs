//! What the agents of one host share.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use keepon_model::{Provider, ToolSpec};
use keepon_settings::{Recovery, Settings};
use keepon_store::Store;
use tokio::sync::Notify;

use crate::gate::Gate;
use crate::hold::Holds;

pub struct Engine {
    pub(crate) store: Rc<Store>,
    pub(crate) provider: Rc<dyn Provider>,
    pub(crate) recovery: Recovery,
    pub(crate) compact_at: u64,
    pub(crate) gate: Gate,
    pub(crate) holds: Holds,
    pub(crate) dismissals: Notify,
    pub(crate) grants: Notify,
    pub(crate) dice: RefCell<fastrand::Rng>,
    /// A thousand teammates have one tool list between them.
    pub(crate) toolsets: RefCell<HashMap<i64, Rc<[ToolSpec]>>>,
    /// What the store has been told to hide.
    hidden: RefCell<HashSet<String>>,
}

impl Engine {
    pub fn new(store: Rc<Store>, provider: Rc<dyn Provider>, settings: &Settings, seed: u64) -> Self {
        let engine = Self {
            store,
            provider,
            recovery: settings.recovery.clone(),
            compact_at: settings.compact_at,
            gate: Gate::new(settings.team.max_requests),
            dismissals: Notify::new(),
            grants: Notify::new(),
            dice: RefCell::new(fastrand::Rng::with_seed(seed)),
            holds: Holds::default(),
            toolsets: RefCell::default(),
            hidden: RefCell::default(),
        };
        engine.hide(settings.written_secrets());
        engine
    }

    /// The session may have been granted more of the project's budget.
    pub fn announce_grant(&self) {
        self.grants.notify_waiters();
    }

    /// Has the agents that wait to send a request look whether they were asked to shut down.
    pub fn announce_dismissal(&self) {
        self.dismissals.notify_waiters();
    }

    /// Keeps keys that no variable holds out of the store.
    pub(crate) fn hide<'s>(&self, secrets: impl Iterator<Item = &'s str>) {
        let mut hidden = self.hidden.borrow_mut();
        self.store.hide(secrets.map(String::from).filter(|secret| hidden.insert(secret.clone())));
    }

    /// Resolves once no request is in flight, so that a run can end without dropping a reply that it has paid for.
    pub async fn requests_settled(&self) {
        self.gate.drained().await;
    }
}
