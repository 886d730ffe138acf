//! What a task is.

use serde::{Deserialize, Serialize};

use crate::AgentId;

word_enum! {
    #[derive(Default)]
    Status {
        #[default]
        Pending = "pending",
        InProgress = "in_progress",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

/// In JSON as the commands and `taskboard.json` show it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    pub id: String,
    pub subject: String,
    pub description: String,
    pub status: Status,
    pub owner: Option<String>,
    #[serde(rename = "blockedBy")]
    pub blocked_by: Vec<String>,
    pub needs: Vec<String>,
    pub check: Option<String>,
    pub priority: i64,
    /// Those that have failed.
    pub attempts: u32,
    pub result: Option<String>,
    pub ready: bool,
    pub notes: Vec<String>,
    /// Where it stands in the landing queue, or what keeps it from landing.
    pub landing: Option<String>,
    /// 1 is the next to land.
    pub queue_place: Option<usize>,
    /// The commit that it landed as.
    pub commit: Option<String>,
    /// The branch that holds its unlanded work.
    pub branch: Option<String>,
    /// A check passed before it was completed.
    pub checked: bool,
    /// `team.check` ran only on the later commit of this task, in a batch.
    pub checked_with: Option<String>,
    /// The output of a `team.check` that failed on it, and passed the second time.
    pub flaky: Option<String>,
    /// The session that worked on it last.
    #[serde(skip)]
    pub session: Option<String>,
    /// The agent that has it in progress. A task that waits in the queue for the person has none.
    #[serde(skip)]
    pub holder: Option<AgentId>,
    /// The host gave it to its holder.
    #[serde(skip)]
    pub assigned: bool,
    #[serde(skip)]
    pub plan_approved: bool,
    /// The tips that its work has taken in, oldest first.
    #[serde(skip)]
    pub bases: Vec<String>,
    /// The commit at the head of `branch`, as it was last saved on any machine.
    #[serde(skip)]
    pub saved: Option<String>,
    /// What its attempts and reviews have cost, since it was last retried.
    #[serde(skip)]
    pub spent: f64,
}

impl Task {
    /// `landing`, with its place in the queue.
    pub fn landing_in_words(&self) -> Option<String> {
        let place = self.queue_place.map(|place| format!(", place {place}")).unwrap_or_default();
        self.landing.as_ref().map(|landing| format!("{landing}{place}"))
    }
}

/// How a teammate's task ended, for the lead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub id: String,
    pub status: Status,
    pub owner: String,
    pub text: String,
}
