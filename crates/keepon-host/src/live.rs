//! Replies as they arrive, for whoever watches. They have not been through the store, so keys are hidden here.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use keepon_agent::Live;
use keepon_model::Delta;
use keepon_store::{Agent, AgentId, Store};

/// Is shown replies as they arrive.
pub type Watcher = Box<dyn Fn(&Agent, Live<'_>)>;

pub(crate) struct LiveOutput {
    store: Rc<Store>,
    watcher: Watcher,
    /// The end of an agent's text, or else of its thinking, that may be the start of a key.
    held: RefCell<HashMap<(AgentId, bool), String>>,
}

impl LiveOutput {
    pub fn new(store: Rc<Store>, watcher: Watcher) -> Self {
        Self { store, watcher, held: RefCell::default() }
    }

    pub fn show(&self, agent: &Agent, live: Live<'_>) {
        match live {
            Live::Sent { .. } => {
                self.held.borrow_mut().retain(|(id, _), _| *id != agent.id);
                (self.watcher)(agent, live);
            }
            Live::Delta(Delta::Text(text)) => {
                (self.watcher)(agent, Live::Delta(Delta::Text(&self.safe(agent, true, text))))
            }
            Live::Delta(Delta::Thinking(text)) => {
                (self.watcher)(agent, Live::Delta(Delta::Thinking(&self.safe(agent, false, text))))
            }
        }
    }

    fn safe(&self, agent: &Agent, is_text: bool, piece: &str) -> String {
        let mut held = self.held.borrow_mut();
        let mut text = self.store.scrub(held.remove(&(agent.id, is_text)).unwrap_or_default() + piece);
        if let Some(start) = self.store.start_of_a_cut_key(&text) {
            held.insert((agent.id, is_text), text.split_off(start));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use keepon_store::{Flags, SessionKind, SystemClock};

    use super::*;

    #[test]
    fn no_part_of_a_key_is_shown_wherever_the_stream_cuts_it() {
        let (home, reply) = (tempfile::tempdir().unwrap(), "é sk, then sk-0123456789abcdef.");
        let store = Rc::new(Store::open(home.path(), Rc::new(SystemClock)).unwrap());
        let session = store.write(|tx| tx.create_session(SessionKind::Run, home.path(), &Flags::default())).unwrap();
        let (lead, live) = (store.lead(&session.id).unwrap(), LiveOutput::new(Rc::clone(&store), Box::new(|_, _| {})));
        store.hide(["sk-0123456789abcdef".into()]);
        for (cut, _) in reply.char_indices() {
            let shown = live.safe(&lead, true, &reply[..cut]) + &live.safe(&lead, true, &reply[cut..]);
            assert_eq!(shown, "é sk, then [key hidden by keepon].");
        }
    }
}
