//! What wakes the view, and the channel by which it comes.

use std::sync::mpsc;

use keepon_store::{AgentId, Clock, SystemClock};

/// What a host in this process tells the view, beside the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Live {
    /// A request starts; what has arrived of an earlier one is dropped.
    Begin {
        agent: AgentId,
    },
    Text {
        agent: AgentId,
        text: String,
    },
    Thinking {
        agent: AgentId,
        text: String,
    },
    HostEnded {
        why: String,
    },
}

/// The one queue that the view sleeps on.
pub struct Channel {
    pub(crate) sender: mpsc::Sender<Input>,
    pub(crate) receiver: mpsc::Receiver<Input>,
}

#[derive(Clone)]
pub struct Sender(mpsc::Sender<Input>);

impl Channel {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver }
    }

    pub fn sender(&self) -> Sender {
        Sender(self.sender.clone())
    }
}

impl Default for Channel {
    fn default() -> Self {
        Self::new()
    }
}

impl Sender {
    /// Never blocks, and does nothing once the view has closed.
    pub fn send(&self, live: Live) {
        let _ = self.0.send(Input::Live(live, SystemClock.now()));
    }
}

/// All that can wake the view.
pub(crate) enum Input {
    Terminal(crossterm::event::Event),
    /// With the time at which it was sent.
    Live(Live, keepon_store::Millis),
    /// The store has changed.
    Bell,
    /// The person's own command has ended, with this status unless a signal ended it.
    ShellEnded(Option<i32>),
    /// Another thread has panicked.
    Panic(String),
    Signal(i32),
}
