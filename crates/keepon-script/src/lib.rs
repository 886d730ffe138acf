//! A scripted model server on loopback, for the demo and the tests.
//!
//! A *brain* is a function from a [`Request`] to an [`Answer`]. The server speaks the three model APIs, and refuses
//! what the hosted services refuse. It shares no code with the client, so that the two cannot share a mistake.

mod answer;
mod cloud;
mod dialect;
mod parse;
mod render;
mod request;
mod rules;
mod server;
mod socket;
#[cfg(test)]
mod tests;

pub use answer::{Answer, Break, Reply, Status};
pub use dialect::Dialect;
pub use parse::parse;
pub use request::{Call, Event, Request, Role, ToolResult, Turn};
pub use rules::Invalid;
pub use server::{Options, Server};
