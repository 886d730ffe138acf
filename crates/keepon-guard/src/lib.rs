//! What an agent may do without asking.
//!
//! [`decide`] is the one decision. It guards against mistakes: what a program does once it runs is the sandbox's job.

mod access;
mod closed;
mod command;
mod decide;
mod discard;
mod disk;
mod files;
mod ignored;
mod pattern;
mod reading;
mod risk;
mod rule;
mod rules;
mod scene;
mod shell;
#[cfg(test)]
mod tests;
mod verdict;

pub use closed::{ClosedPaths, closed_paths};
pub use decide::decide;
pub use disk::{Disk, RealDisk};
pub use files::read_filter;
pub use ignored::DeferringDisk;
pub use keepon_settings::{Mode, RuleKind, RuleText};
pub use rules::{Error, Rules};
pub use scene::{Action, Scene};
pub use verdict::Verdict;
