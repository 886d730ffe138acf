//! Reads a task's diff with no model. All of it is pure: the caller brings the diff.
//!
//! A *flag* is something that a reviewer and the person should look at. A *hold* keeps the task from landing by itself.

mod assertions;
mod change;
mod findings;
mod flags;
mod holds;
mod scripts;
mod suite;
#[cfg(test)]
mod tests;

pub use change::{Change, LARGEST_FILE, Line, Sign};
pub use findings::{FileChange, Findings, Flag, FlagKind, Hold, HoldKind, Policy};

/// All that the diff shows.
pub fn examine(changes: &[Change], policy: &Policy) -> Findings {
    Findings {
        files: changes.iter().map(Change::summary).collect(),
        flags: flags::flags(changes, policy),
        holds: holds::holds(changes, policy),
        digest: change::digest(changes),
    }
}

/// Says what is wrong with a pattern of `team.protect`.
pub fn check_patterns(patterns: &[String]) -> Result<(), String> {
    holds::protected(patterns).map(drop)
}
