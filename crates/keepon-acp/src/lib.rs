//! The front end for editors: version 1 of the Agent Client Protocol.
//!
//! One thread reads the client's lines, one writes ours, and [`serve`] hands each request to its session. A session has
//! a thread of its own, with its host and a conversation that turns the event log into updates. That thread never
//! waits for the client: what it has yet to send stays in the log.

mod calls;
mod choices;
mod client;
mod conversation;
mod diff;
mod error;
mod feed;
mod listing;
mod mcp;
mod order;
mod outlet;
mod prompt;
mod questions;
mod server;
mod session;
mod signs;
mod slash;
mod speech;
mod teammates;
mod turn;
mod wire;

pub use order::Options;
pub use server::serve;
