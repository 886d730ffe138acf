//! What a question is, and how it can end.

use serde::Serialize;

use crate::{AgentId, CallId};

word_enum! {
    ApprovalKind { Permission = "permission", Plan = "plan", Landing = "landing" }
}

word_enum! {
    Verdict { Pending = "pending", Approved = "approved", Denied = "denied", Withdrawn = "withdrawn" }
}

/// In JSON as `keepon approvals` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Approval {
    pub id: i64,
    pub session: String,
    pub agent: String,
    pub kind: ApprovalKind,
    pub summary: String,
    /// The rules that `--always` would add.
    pub rules: Vec<String>,
    #[serde(skip)]
    pub verdict: Verdict,
    #[serde(skip)]
    pub feedback: Option<String>,
    #[serde(skip)]
    pub(crate) agent_id: AgentId,
    #[serde(skip)]
    pub call: CallId,
}
