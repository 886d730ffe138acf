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
mod tools;

pub use event::Event;
pub use hooks::{Hook, Hooks};
pub use judge::{Outcome, Permission, Ran, judge};
pub use parse::Error;
pub use payload::{Call, Context};
pub use tools::{claude_tool, own_input, own_tool_names};
