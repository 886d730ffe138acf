//! All that the loop needs from the program around it.

use std::rc::Rc;

use keepon_model::{Delta, Model, ToolSpec};
use keepon_store::{Agent, Halt, Millis};

use crate::{Invocation, Limits};

/// What an agent's next request is made under. A person may change these between two steps.
#[derive(Clone, Debug)]
pub struct Terms {
    pub model: Rc<Model>,
    pub fallback: Option<Rc<Model>>,
    pub limits: Limits,
    /// How long to outlast a provider's faults, at the least.
    pub patience: Millis,
    /// A request that is refused again after a resume ends only the turn: nobody could put it another way.
    pub expendable: bool,
}

/// What is not stored, for whoever watches.
#[derive(Clone, Copy, Debug)]
pub enum Live<'a> {
    /// A request is on its way. The deltas of a summary are no part of the conversation.
    Sent {
        is_for_summary: bool,
    },
    Delta(Delta<'a>),
}

#[async_trait::async_trait(?Send)]
pub trait Surroundings {
    /// Runs before each decision, to make the agent's place and its inbox fit for it.
    async fn prepare(&self, agent: &Agent) -> Result<(), Halt>;

    /// The system prompt and the tools. Asked once for an agent, and stored.
    fn compose(&self, agent: &Agent) -> Result<(String, Vec<ToolSpec>), Halt>;

    fn terms(&self, agent: &Agent) -> Result<Terms, Halt>;

    /// Whether calls of this tool may begin while earlier ones of it are parked.
    fn side_by_side(&self, tool: &str) -> bool;

    /// Runs or collects a call, and leaves it answered, parked or further along.
    async fn call(&self, call: Invocation<'_>) -> Result<(), Halt>;

    /// The model has finished its turn. This must move the agent out of `Phase::Ending`, or halt.
    async fn end_turn(&self, agent: &Agent) -> Result<(), Halt>;

    /// What the records say of the agent's situation, which a summary must not be trusted with.
    async fn restate(&self, agent: &Agent) -> Result<String, Halt>;

    fn live(&self, agent: &Agent, live: Live<'_>);
}
