//! Snapshots of the project folder in a git store of keepon's own, and taking back what a turn changed.
//!
//! It knows no agent and no session store. The person's repository is only ever read.

mod error;
mod git;
mod history;
mod journal;
mod repository;
mod restore;
mod snapshot;
#[cfg(test)]
mod tests;
mod undone;

pub use error::Error;
pub use history::{Direction, History, Recording};
pub use journal::Turn;
pub use snapshot::MAX_FILE_MIB;
pub use undone::{Reason, Undone};
