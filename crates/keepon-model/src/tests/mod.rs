//! Tests of the whole crate, against the scripted server and samples of what real servers send.

mod faults;
mod histories;
mod keys;
mod requests;
mod round_trips;
mod streams;

use std::time::Duration;

use keepon_script::Dialect;
use serde_json::json;

use crate::{Api, Block, Call, Image, Key, Message, Model, Request, Role, SentAs, ToolResult, ToolSpec};

const APIS: [(Api, Dialect); 3] =
    [(Api::Anthropic, Dialect::Messages), (Api::OpenaiChat, Dialect::Chat), (Api::OpenaiResponses, Dialect::Responses)];
const SECRET: &str = "sk-not-a-real-key";

fn model(api: Api, base_url: &str) -> Model {
    let key = Key::token("TEST_KEY", SECRET, SentAs::Usual);
    Model { key: Some(key), ..Model::new("test", "main", api, base_url) }
}

fn request<'a>(model: &'a Model, tools: &'a [ToolSpec], messages: &'a [Message]) -> Request<'a> {
    let stall_timeout = Duration::from_secs(60);
    let written = Box::leak(Box::default());
    Request {
        model,
        system: "Your name is lead.",
        tools,
        messages,
        written,
        max_tokens: 8000,
        cache_key: "k",
        stall_timeout,
    }
}

fn tool(name: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), schema: json!({"type": "object", "properties": {}}) }
}

fn prompt(text: &str) -> Message {
    Message::user(vec![Block::text(text)])
}

fn assistant(origin: &str, blocks: Vec<Block>) -> Message {
    Message { role: Role::Assistant, blocks, origin: Some(origin.into()) }
}

fn call(id: &str, name: &str) -> Call {
    Call { id: id.into(), name: name.into(), input: json!({}), malformed: None, extra: None }
}

fn result(id: &str, text: &str) -> ToolResult {
    ToolResult { call_id: id.into(), text: text.into(), images: Vec::new(), is_error: false }
}

fn png() -> Image {
    Image { media_type: "image/png".into(), data: "AAAA".into() }
}
