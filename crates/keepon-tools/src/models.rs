//! The models that a session's agents ask, each resolved once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use keepon_model::Model;
use keepon_settings::{Env, Settings};
use keepon_store::Flags;

/// A mistake in the settings or the flags.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Settings(#[from] keepon_settings::Error),
    #[error("a cost limit needs a price, and none is known for {0}. Set `models.\"{0}\".price`, or drop the limit")]
    NoPrice(String),
}

pub struct Models {
    settings: Rc<Settings>,
    env: Env,
    resolved: RefCell<HashMap<Option<String>, Rc<Model>>>,
}

impl Models {
    pub fn new(settings: Rc<Settings>, env: Env) -> Self {
        Self { settings, env, resolved: RefCell::default() }
    }

    /// What `CLAUDE_CODE_SUBAGENT_MODEL` names.
    pub fn for_subagents(&self) -> Option<String> {
        self.settings.subagent_model(&self.env)
    }

    /// The model of this name, or with `None` that of a session with these flags.
    pub fn get(&self, flags: &Flags, name: Option<&str>) -> Result<Rc<Model>, ModelError> {
        let name = name.or(flags.model.as_deref()).map(String::from);
        if let Some(model) = self.resolved.borrow().get(&name) {
            return Ok(Rc::clone(model));
        }
        let model = Rc::new(self.settings.resolve(&self.env, name.as_deref())?);
        if model.price.is_none() && (flags.max_cost.is_some() || self.settings.needs_prices()) {
            return Err(ModelError::NoPrice(model.name()));
        }
        self.resolved.borrow_mut().insert(name, Rc::clone(&model));
        Ok(model)
    }
}
