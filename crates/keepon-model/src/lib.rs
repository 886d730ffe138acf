//! The three model APIs: requests, streams, faults and prices.

mod exchange;
mod message;
mod model;

pub use exchange::{Delta, Fault, FaultKind, Provider, Reply, Request, Stop, Usage};
pub use message::{Block, Call, Image, Message, Role, ToolResult, ToolSpec};
pub use model::{Api, Key, Model, Price};
