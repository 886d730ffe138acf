//! The three model APIs: requests, streams, faults and prices.

mod anthropic;
mod assemble;
mod body;
mod catalog;
mod chat;
mod client;
mod draft;
mod exchange;
mod fault;
mod http;
mod limits;
mod message;
mod model;
mod names;
mod repair;
mod responses;
#[cfg(test)]
mod tests;

pub use assemble::assemble;
pub use body::request_body;
pub use catalog::{BUILTIN_PROVIDERS, ProviderInfo, builtin_provider, default_model, model_alias};
pub use client::client_builder;
pub use exchange::{Delta, Fault, FaultKind, Provider, Reply, Request, Stop, Usage};
pub use http::Http;
pub use message::{Block, Call, Image, Message, Role, ToolResult, ToolSpec};
pub use model::{Api, Key, Model, Price};
