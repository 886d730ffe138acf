//! What a conversation learns from the host on its thread besides the log: replies as they arrive, and when it rests.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use keepon_agent::Live;
use keepon_host::{Launched, Watcher};
use keepon_model::Delta;
use keepon_store::{Agent, Ending, Exit, Store};
use tokio::sync::Notify;

#[derive(Default)]
pub struct Signs {
    /// Notified when there is anything new, here or in the log.
    pub news: Notify,
    pub pieces: RefCell<VecDeque<Piece>>,
    /// Nothing but background jobs is under way.
    pub is_at_rest: Cell<bool>,
    /// The failure that keeps an agent waiting for the person.
    pub stall: RefCell<Option<Ending>>,
    /// Why the lead's newest turn was given up, if it was.
    pub trouble: RefCell<Option<Ending>>,
}

pub enum Piece {
    /// A request was sent when `after` was the newest event. What follows comes after that event.
    Began {
        agent: String,
        after: i64,
    },
    Words {
        agent: String,
        is_thought: bool,
        text: String,
    },
}

impl Signs {
    pub fn watcher(self: &Rc<Self>, store: &Rc<Store>) -> Watcher {
        let (signs, store, summarising) = (Rc::clone(self), Rc::clone(store), RefCell::new(HashSet::new()));
        Box::new(move |agent: &Agent, live: Live<'_>| match live {
            Live::Sent { is_for_summary: true } => drop(summarising.borrow_mut().insert(agent.id)),
            Live::Sent { is_for_summary: false } => {
                summarising.borrow_mut().remove(&agent.id);
                let began = Piece::Began { agent: agent.name.clone(), after: store.last_event().unwrap_or(0) };
                signs.pieces.borrow_mut().push_back(began);
            }
            Live::Delta(_) if summarising.borrow().contains(&agent.id) => {}
            Live::Delta(Delta::Text(text)) => signs.hear(&agent.name, false, text),
            Live::Delta(Delta::Thinking(text)) => signs.hear(&agent.name, true, text),
        })
    }

    /// Words that wait together go as one update.
    fn hear(&self, name: &str, as_thought: bool, words: &str) {
        let mut pieces = self.pieces.borrow_mut();
        match pieces.back_mut() {
            Some(Piece::Words { agent, is_thought, text }) if agent == name && *is_thought == as_thought => {
                *text += words
            }
            _ => pieces.push_back(Piece::Words { agent: name.into(), is_thought: as_thought, text: words.into() }),
        }
        self.news.notify_one();
    }

    pub fn follow(self: &Rc<Self>, launched: &mut Launched) -> keepon_store::Result<()> {
        let (signs, store) = (Rc::clone(self), Rc::downgrade(&launched.store));
        let lead = launched.store.lead(&launched.session)?.id;
        // Other processes' commits come with a nudge, which the host answers with a commit of its own.
        launched.store.observe(move |change| {
            signs.is_at_rest.set(signs.is_at_rest.get() && !change.wakes_hosts);
            // It is stored only until the turn's end has been settled.
            if let Some(trouble) = store.upgrade().and_then(|store| store.agent(lead).ok()?.trouble) {
                let exit = if trouble.limit { Exit::Limit } else { Exit::Failed };
                signs.trouble.replace(Some(Ending::new(exit, trouble.why)));
            }
            signs.news.notify_one();
        });
        let signs = Rc::clone(self);
        launched.on_rest(move |stall| {
            signs.is_at_rest.set(true);
            signs.stall.replace(stall.cloned());
            signs.news.notify_one();
        });
        Ok(())
    }
}
