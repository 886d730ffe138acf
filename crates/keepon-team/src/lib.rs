//! The host of a session: it runs the agents, and turns the board, the clock and mail into news for them.

mod assignment;
mod chores;
mod completion;
mod crew;
mod git;
mod host;
mod landing;
mod mirror;
mod notifications;
mod opening;
mod prompt;
mod restate;
mod roster;
mod run_check;
mod schedules;
mod takeover;
mod team_update;
mod tools;
mod turn_end;
mod upkeep;
mod verdict;
mod worktrees;

pub use crew::{Attendance, Watcher};
pub use host::{Host, Parts};
