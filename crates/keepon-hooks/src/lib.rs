//! Claude Code's hook format: which hooks run, what they are told, and what their answers mean.
//!
//! Nothing here runs a command or touches a file.

mod event;
mod hooks;
mod judge;
mod parse;
mod payload;
mod scripts;
#[cfg(test)]
mod tests;

pub use event::Event;
pub use hooks::{Hook, Hooks, fill};
pub use judge::{Permission, Ran, Ruling, judge};
pub use parse::Error;
pub use payload::{Call, Context};
