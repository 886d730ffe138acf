//! The names that models, hooks and roles know from Claude Code and Codex, and keepon's own for the same things.

mod arguments;
mod claude;
mod table;
#[cfg(test)]
mod tests;
mod tools;

pub use arguments::{respelled, takes, understand};
pub use claude::{claude_tool, own_input};
pub use tools::{equivalent, flag_tool_names, own_tool_names};
