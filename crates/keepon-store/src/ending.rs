//! How a run ends.

use serde::{Deserialize, Serialize};

use crate::Error;

word_enum! {
    Exit {
        Done = "done",
        Failed = "failed",
        Limit = "limit",
        Blocked = "blocked",
        Interrupted = "interrupted",
        Stopped = "stopped",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    /// For a person. Empty when it is done.
    pub why: String,
    /// It was stopped by SIGHUP, which has an exit status of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hang_up: bool,
}

impl Ending {
    /// Adds what went wrong while the run was ending, unless that is why it ends.
    pub fn and_then_failed(mut self, error: &Error) -> Self {
        let error = error.to_string();
        if !self.why.contains(&error) {
            self.why += &format!("\n{error}");
        }
        self
    }

    pub fn new(exit: Exit, why: impl Into<String>) -> Self {
        Self { exit, why: why.into(), is_hang_up: false }
    }

    pub fn hang_up() -> Self {
        Self {
            is_hang_up: true,
            ..Self::new(Exit::Stopped, "its terminal was closed (SIGHUP); under `nohup` it would go on")
        }
    }

    /// The exit status.
    pub fn code(&self) -> u8 {
        match self.exit {
            _ if self.is_hang_up => 129,
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Limit => 3,
            Exit::Blocked => 4,
            Exit::Interrupted => 130,
            Exit::Stopped => 143,
        }
    }
}
