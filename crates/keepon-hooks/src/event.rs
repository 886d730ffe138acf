//! The moments at which hooks run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An event, named as in Claude Code's settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    UserPromptSubmit,
    SessionStart,
    Stop,
    SubagentStop,
    TaskCompleted,
    Notification,
}

impl Event {
    pub(crate) const ALL: [Self; 9] = [
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::UserPromptSubmit,
        Self::SessionStart,
        Self::Stop,
        Self::SubagentStop,
        Self::TaskCompleted,
        Self::Notification,
    ];

    /// Whether there is anything for a matcher to match. Where there is not, it is ignored.
    pub(crate) fn has_subject(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop | Self::TaskCompleted)
    }

    pub(crate) fn can_block(self) -> bool {
        !matches!(self, Self::SessionStart | Self::Notification)
    }

    pub(crate) fn takes_plain_context(self) -> bool {
        matches!(self, Self::UserPromptSubmit | Self::SessionStart)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
