//! The three model APIs: requests, streams, faults and prices.

mod address;
mod anthropic;
mod assemble;
mod body;
mod catalog;
mod chat;
mod client;
mod draft;
mod exchange;
mod fault;
mod frames;
mod http;
mod key;
mod key_command;
mod keyring;
mod limits;
mod listing;
mod message;
mod model;
mod names;
mod price;
mod quirks;
mod repair;
mod responses;
mod signs;
#[cfg(test)]
mod tests;
mod written;

pub use assemble::assemble;
pub use body::request_body;
pub use catalog::{BUILTIN_PROVIDERS, ProviderInfo, builtin_provider};
pub use client::client_builder;
pub use exchange::{Bill, Delta, Fault, FaultKind, Provider, Reach, Reply, Request, Stop};
pub use http::Http;
pub use key::{Header, Key, KeyCommand, KeySource, Secret, SentAs, is_plain};
pub use listing::Listing;
pub use message::{Block, Call, Image, Message, Role, ToolResult, ToolSpec};
pub use model::{Api, Model, Route};
pub use price::{Price, Usage};
pub use quirks::Quirk;
pub use written::Written;
