//! What an agent is: who it is, and where it stands in a turn.

use serde::{Deserialize, Serialize};

use crate::{AgentId, CallId, Millis};

pub const LEAD: &str = "lead";

word_enum! {
    Kind {
        Lead = "lead",
        Teammate = "teammate",
        Subagent = "subagent",
        /// The agent of one firing of a durable schedule.
        Firing = "firing",
        /// Judges one diff.
        Reviewer = "reviewer",
        /// Takes the session's mail for an agent on another machine. It never runs.
        StandIn = "stand_in",
    }
}

impl Kind {
    /// Whether it is started for one job, and ends with that.
    pub fn runs_an_errand(self) -> bool {
        matches!(self, Self::Subagent | Self::Firing | Self::Reviewer)
    }
}

word_enum! {
    Phase {
        /// Between turns.
        Idle = "idle",
        /// The model is owed a request, once its calls are answered.
        Open = "open",
        /// The model has finished, and what follows from that is yet to be settled.
        Ending = "ending",
    }
}

word_enum! {
    /// A host runs exactly the agents that are `Working`.
    State { Working = "working", Idle = "idle", Waiting = "waiting", Shutdown = "shutdown" }
}

word_enum! {
    #[derive(Default)]
    Source {
        #[default]
        Spawned = "spawned",
        Roster = "roster",
        /// From `--workers`: it can take any task.
        Worker = "worker",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub role: String,
    /// Standing instructions, for the system prompt.
    pub instructions: String,
    pub capabilities: Vec<String>,
    pub model: Option<String>,
    pub plan_approval: bool,
    pub source: Source,
    /// The only tools that it may have.
    pub tools: Option<Vec<String>>,
    pub without_tools: Vec<String>,
    /// It may only read.
    pub read_only: bool,
}

/// Why a turn ended before the model had finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub why: String,
    /// A guard stopped it, as opposed to a failure.
    pub limit: bool,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    pub session: String,
    pub name: String,
    pub kind: Kind,
    pub profile: Profile,
    /// A subagent's caller, and the call that it answers.
    pub parent: Option<AgentId>,
    pub parent_call: Option<CallId>,
    /// A firing's schedule.
    pub schedule: Option<String>,
    pub phase: Phase,
    pub trouble: Option<Trouble>,
    pub state: State,
    pub since: Millis,
    pub waiting_for: Option<String>,
    /// The first transcript entry that the model still sees.
    pub window_start: i64,
    pub cost: f64,
    /// The size of its last request with the reply.
    pub context_tokens: u32,
    /// It was shut down on purpose, so only mail revives it.
    pub dismissed: bool,
    /// It has been asked to shut down, and is stopped by force at this time.
    pub dismiss_at: Option<Millis>,
    /// A person has asked to cut its turn short.
    pub interrupted: bool,
    /// A person has asked for a compaction.
    pub compact: bool,
}

pub struct NewAgent<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub profile: Profile,
    pub parent: Option<(AgentId, CallId)>,
    pub schedule: Option<&'a str>,
}

impl<'a> NewAgent<'a> {
    pub fn new(name: &'a str, kind: Kind, profile: Profile) -> Self {
        Self { name, kind, profile, parent: None, schedule: None }
    }
}
