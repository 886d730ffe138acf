//! What a session is started with, and what it is asked to do.

use agent_client_protocol_schema::v1::{ClientCapabilities, ContentBlock, Error};
use keepon_host::Place;
use keepon_settings::Env;
use keepon_store::Flags;
use serde_json::Value;

use crate::client::Responder;

/// What the command line gives.
#[derive(Clone)]
pub struct Options {
    pub env: Env,
    /// For each session that is opened.
    pub flags: Flags,
    /// Takes a turn back or, with `true`, brings one back. Either way it returns words for the person.
    pub undo: fn(&Place, bool) -> Result<String, String>,
}

/// The updates beyond the common ones that a client has said that it can show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub child_sessions: bool,
    pub notices: bool,
    pub compactions: bool,
}

impl From<&ClientCapabilities> for Abilities {
    fn from(client: &ClientCapabilities) -> Self {
        let session = client.session.as_ref();
        Self {
            child_sessions: client.subagents.is_some(),
            notices: session.is_some_and(|session| session.notices.is_some()),
            compactions: session.is_some_and(|session| session.compaction.is_some()),
        }
    }
}

pub enum Order {
    /// The client opens the session, and gets what has been said so far if it wants a replay.
    Open {
        replay: bool,
        responder: Responder,
    },
    Prompt(Vec<ContentBlock>, Responder),
    /// Of the session's turn or, with a name, of one agent's.
    Cancel(Option<String>),
    SetMode(String, Responder),
    SetOption {
        option: String,
        value: String,
        responder: Responder,
    },
    /// The client's answer to the question with this id.
    Answer(i64, Result<Value, Error>),
    Close(Responder),
    /// The client has gone away.
    Leave,
}
