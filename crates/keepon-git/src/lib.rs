//! Checkouts, and the git steps that land a task.
//!
//! The queue owns the order, the checks and the records. This crate gives it [`step`]s that keep no state of their
//! own and can each be run again after a kill, and [`Project`], which finds the repository without starting a process.

mod checkout;
mod clone;
mod command;
mod commit;
mod conflict;
mod copies;
mod diff;
mod disk;
mod error;
mod gather;
mod history;
mod hub;
mod inspect;
mod land;
mod merge;
mod name;
mod obstacle;
mod perform;
mod project;
mod receive;
mod remote;
mod repository;
mod snapshot;
mod stack;
mod status;
pub mod step;
mod submodule;
mod take_in;
#[cfg(test)]
mod tests;
mod worktree;

pub use error::Error;
pub use history::History;
pub use inspect::{landing_branch, repo};
pub use name::{check_branch, check_task_id, commit_message, revert_message, task_branch};
pub use perform::{perform, run};
pub use project::Project;
