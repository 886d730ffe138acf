//! One request and what comes of it: the boundary between the agent loop and any provider.

use std::time::Duration;

use crate::{Message, Model, Quirk, ToolSpec, Usage, Written};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// Any history. Neighbours may share a role, results may be out of order, and calls may be unanswered.
    pub messages: &'a [Message],
    pub written: &'a Written,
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
    /// In US dollars, if the provider stated what it charged.
    pub cost: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model finished, with or without calls.
    Finished,
    /// The output budget ran out.
    Cut,
    /// The output ran into the end of the context window.
    WindowFull,
    /// The model tried to make a call, and the server could not read it.
    Garbled,
    /// The model or a filter declined, with the reason if one was given.
    Refused(String),
}

/// What a request has used, by the server's own account.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bill {
    /// All zero if the server gave no count.
    pub usage: Usage,
    /// In US dollars, if the provider stated what it charged.
    pub cost: Option<f64>,
    /// How much the model wrote, for an estimate.
    pub output_bytes: u64,
}

/// A failed request, classified once. `message` is one line for a person, and never holds a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// For a stream that broke after the model had begun.
    pub bill: Option<Box<Bill>>,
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
    /// Prompt and output budget together are `excess` tokens over the `limit` that the account has for a minute.
    OverMinute {
        limit: u64,
        excess: u64,
    },
    /// Thinking that was sent back was refused.
    Thinking,
    /// An image was refused.
    Image,
    /// The server named what to change, and the provider's next request has that change.
    Amended(Quirk),
    /// A key from a command was refused, and the provider's next request has a new one.
    StaleKey,
    /// A filter refused what the history holds.
    Content,
    /// The request was refused for a cause that keepon does not know: its content, or the settings.
    Invalid,
    /// A bad key or no credit: no request at all can succeed. The message has the cause and the fix.
    Account,
    /// No request to this model can succeed, as when it is unknown. The message has the cause and the fix.
    Fatal,
}

/// Whom a fault stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The request is sent again, after a wait or a change.
    Request,
    /// This agent's history cannot be answered, and the others' can.
    Attempt,
    /// It is wrong for everyone.
    Run,
}

impl FaultKind {
    /// `proven` says that the model has answered with these settings, so a refusal is about this one history.
    pub fn reach(self, proven: bool) -> Reach {
        match self {
            Self::RateLimited
            | Self::Overloaded
            | Self::Transient
            | Self::Overflow { .. }
            | Self::OutputCap { .. }
            | Self::OverMinute { .. }
            | Self::Thinking
            | Self::Image
            | Self::Amended(_)
            | Self::StaleKey => Reach::Request,
            Self::Content => Reach::Attempt,
            Self::Invalid if proven => Reach::Attempt,
            Self::Invalid | Self::Account | Self::Fatal => Reach::Run,
        }
    }
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

#[async_trait::async_trait(?Send)]
pub trait Provider {
    /// Runs the model's key command, if that is due. Returns the new secrets, for the caller to keep out of its records.
    async fn authorise(&self, _model: &Model) -> Result<Vec<String>, Fault> {
        Ok(Vec::new())
    }

    /// Sends one request, with no retry.
    async fn send(&self, request: Request<'_>, on_delta: &dyn for<'d> Fn(Delta<'d>)) -> Result<Reply, Fault>;
}
