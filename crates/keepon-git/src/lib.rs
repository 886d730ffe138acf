//! Worktrees and the git steps that land a task.
//!
//! The host owns the queue, the checks and the records. This crate gives it [`Step`]s that can each be run again
//! after a kill, and [`Project`], which finds the repository without starting a process.

mod basis;
mod conflict;
mod copies;
mod error;
mod gather;
mod git;
mod land;
mod name;
mod open;
mod preflight;
mod prepare;
mod project;
mod record;
mod release;
mod slot;
mod status;
mod step;
mod submodule;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use name::{check_task_id, task_branch};
pub use preflight::{preflight, uncommitted};
pub use project::Project;
pub use step::{Outcome, Repo, Step, perform};
