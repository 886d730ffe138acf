//! What a job is.

use crate::{AgentId, Millis};

word_enum! {
    JobKind {
        Command = "command",
        Service = "service",
        Check = "check",
        Hook = "hook",
        /// Waited for, never stopped.
        Git = "git",
    }
}

word_enum! {
    JobStatus { Running = "running", Completed = "completed", Failed = "failed", Killed = "killed", Interrupted = "interrupted" }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: i64,
    pub session: String,
    pub agent: AgentId,
    pub(crate) folder: String,
    /// Such as `bg_0001`, once it is in the background.
    pub name: Option<String>,
    pub kind: JobKind,
    pub command: String,
    pub started: Millis,
    pub ended: Option<Millis>,
    pub status: JobStatus,
    pub exit_code: Option<i32>,
    /// Its host is to stop it.
    pub stop_requested: bool,
}

impl Job {
    /// Whether `run` waits for it.
    pub fn holds_the_run(&self) -> bool {
        self.status == JobStatus::Running
            && self.name.is_some()
            && self.kind == JobKind::Command
            && !self.stop_requested
    }
}
