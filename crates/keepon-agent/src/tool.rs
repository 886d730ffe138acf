//! What a tool is.

use keepon_model::ToolSpec;
use keepon_store::{Agent, Halt, Output, PendingCall, Store, Tx};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// After a kill, `run` is called again for a call that has no result. Each tool makes that harmless in its own way:
/// [`Invocation::commit`] for a change in the store, a job with the call's key for a command, or a note on the call.
#[async_trait::async_trait(?Send)]
pub trait Tool {
    fn spec(&self) -> ToolSpec;

    /// Whether an agent that may only read may call it.
    fn reads_only(&self) -> bool {
        false
    }

    /// The name that rules may know it by, if the model is given a shorter or plainer one.
    fn full_name(&self) -> Option<String> {
        None
    }

    /// Whether its schema is somebody else's, so that its arguments must reach it as the model wrote them.
    fn has_a_foreign_schema(&self) -> bool {
        false
    }

    /// Whether this agent gets the tool at all.
    fn offered_to(&self, _agent: &Agent) -> bool {
        true
    }

    /// Whether later calls of it may begin while this one is parked.
    fn side_by_side(&self) -> bool {
        false
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError>;
}

pub enum Answer {
    Output(Output),
    /// The tool has stored the result itself, or parked the call.
    Stored,
}

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Output(Output::text(text))
    }
}

#[derive(Debug)]
pub enum ToolError {
    /// An error result: the cause, and how the model can go on.
    Refused(String),
    Halt(Halt),
}

impl ToolError {
    pub fn refused(why: impl ToString) -> Self {
        Self::Refused(why.to_string())
    }
}

impl From<keepon_store::Error> for ToolError {
    fn from(error: keepon_store::Error) -> Self {
        match error {
            keepon_store::Error::Refused(why) => Self::Refused(why),
            other => Self::Halt(other.into()),
        }
    }
}

impl From<Halt> for ToolError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Store(error) => error.into(),
            end => Self::Halt(end),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub store: &'a Store,
    pub agent: &'a Agent,
    pub pending: &'a PendingCall,
    /// The call's arguments, or what a hook has put in their place.
    pub input: &'a Value,
}

impl Invocation<'_> {
    /// The arguments. A null counts as left out, as some models write it.
    pub fn args<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        serde_path_to_error::deserialize(without_nulls(self.input.clone())).map_err(|error| {
            let tool = &self.pending.call.name;
            ToolError::Refused(format!(
                "Wrong arguments for {tool}: {error}. Call it again with arguments that fit its schema."
            ))
        })
    }

    /// The key of the job that is this call's own act.
    pub fn job_key(&self) -> String {
        job_key(self.pending)
    }

    /// The key of a further job that this call needs, such as a hook or a check.
    pub fn key_for(&self, part: &str) -> String {
        format!("{} {part}", self.job_key())
    }

    /// Runs `work` in a transaction, unless the call has been answered or cancelled meanwhile.
    pub fn transact(&self, work: impl FnOnce(&Tx) -> Result<(), ToolError>) -> Result<Answer, ToolError> {
        self.store.write(|tx| match tx.pending_call(self.pending.id)? {
            Some(_) => work(tx),
            None => Ok(()),
        })?;
        Ok(Answer::Stored)
    }

    /// Commits an effect and its result together, so that a kill leaves both or neither.
    pub fn commit(&self, effect: impl FnOnce(&Tx) -> Result<String, ToolError>) -> Result<Answer, ToolError> {
        self.transact(|tx| Ok(tx.answer(self.pending.id, &Output::text(effect(tx)?))?))
    }
}

pub(crate) fn job_key(call: &PendingCall) -> String {
    format!("call {}", call.id)
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k, without_nulls(v))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
