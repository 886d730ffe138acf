//! Snapshots of the project folder in a git store of keepon's own, and taking back what a turn changed.
//!
//! It knows no agent and no session store. The person's repository is only ever read.

mod error;
mod git;
mod history;
mod journal;
mod outcome;
mod repository;
mod restore;
mod snapshot;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use history::{Direction, History, Recording};
pub use journal::Turn;
pub use outcome::{Outcome, Reason};
pub use snapshot::MAX_FILE_MIB;
