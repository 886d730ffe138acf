//! One request and what comes of it: the seam between the agent loop and any provider.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Message, Model, ToolSpec};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// Any history. Neighbours may share a role, results may be out of order, and calls may be unanswered.
    pub messages: &'a [Message],
    pub max_tokens: u32,
    /// The same for all requests of one agent.
    pub cache_key: &'a str,
    /// How long the server may stay silent.
    pub stall_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// It may have no blocks. A call that the output limit cut is there with `malformed` set.
    pub message: Message,
    pub stop: Stop,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model finished, with or without calls.
    Finished,
    /// The output budget ran out.
    Cut,
    /// The output ran into the end of the context window.
    WindowFull,
    /// The model or a filter declined, with the reason if one was given.
    Refused(String),
}

/// Tokens. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// A failed request, classified once. `message` is one line for a person, and never holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    RateLimited,
    Overloaded,
    /// Another 5xx, a lost connection, or a stream that stalled, ended early or carried an error.
    Transient,
    /// The prompt is too long, in tokens or in bytes. `window` is the limit, if the server named it.
    Overflow {
        window: Option<u64>,
    },
    /// The output budget was refused. `most` is what the server allows, if it said.
    OutputCap {
        most: Option<u32>,
    },
    /// Thinking that was sent back was refused.
    Thinking,
    /// An image was refused.
    Image,
    /// A bad key or no credit: no request at all can succeed. The message has the cause and the fix.
    Account,
    /// No retry can mend this request, as with an unknown model. The message has the cause and the fix.
    Fatal,
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

#[async_trait::async_trait(?Send)]
pub trait Provider {
    /// Sends one request, with no retry.
    async fn send(&self, request: Request<'_>, on_delta: &dyn for<'d> Fn(Delta<'d>)) -> Result<Reply, Fault>;
}
