//! The three model APIs: requests, streams, faults and prices.

mod catalog;
mod client;
mod exchange;
mod message;
mod model;

pub use catalog::{BUILTIN_PROVIDERS, ProviderInfo, builtin_provider, default_model, model_alias};
pub use client::client_builder;
pub use exchange::{Delta, Fault, FaultKind, Provider, Reply, Request, Stop, Usage};
pub use message::{Block, Call, Image, Message, Role, ToolResult, ToolSpec};
pub use model::{Api, Key, Model, Price};
