//! Requests to the Chat Completions API.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::Request;
use crate::body::{DataUrl, Items, Quoted, cache_key};
use crate::names::Tool;
use crate::quirks::{Quirk, Quirks};
use crate::repair::{Heard, Said, Turn, UserTurn, is_blank};

const IMAGES_FOLLOW: &str = "The images of the tool results above:";
/// What Gemini takes in place of a signature, for a call that another model made.
static UNSIGNED: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
    messages: Items<'a, Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(crate) enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Default, Serialize)]
pub(crate) struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: Quoted<'a>,
}

/// Servers without vision may know only the plain form.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Content<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
pub(crate) struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

pub(crate) fn body<'a>(request: &Request<'a>, tools: &'a [Tool], turns: Vec<&'a RawValue>, quirks: Quirks) -> Body<'a> {
    let model = request.model;
    let messages = Items((!is_blank(request.system)).then_some(Message::System { content: request.system }), turns);
    let tools = tools.iter().map(|tool| WireTool {
        function: Function { name: &tool.name, description: &tool.spec.description, parameters: tool.schema() },
    });
    Body { model: &model.id, stream: true, options: options(request, quirks), tools: tools.collect(), messages }
}

fn options(request: &Request, quirks: Quirks) -> Map<String, Value> {
    let mut options = Map::new();
    let mut set = |key: &str, value: Value| drop(options.insert(key.into(), value));
    let newer_name = quirks.has(Quirk::CompletionTokens) && !quirks.has(Quirk::NoCompletionTokens);
    set(if newer_name { "max_completion_tokens" } else { "max_tokens" }, json!(request.max_tokens));
    if !quirks.has(Quirk::NoStreamOptions) {
        set("stream_options", json!({"include_usage": true}));
    }
    match &request.model.effort {
        Some(effort) if quirks.has(Quirk::NestedEffort) => set("reasoning", json!({"effort": effort})),
        Some(effort) => set("reasoning_effort", json!(effort)),
        None => {}
    }
    if let Some(key) = cache_key(request).filter(|_| quirks.has(Quirk::CacheKey) && !quirks.has(Quirk::NoCacheKey)) {
        set("prompt_cache_key", json!(key));
    }
    if quirks.has(Quirk::WholeCacheMark) && !quirks.has(Quirk::NoCacheMarks) {
        set("cache_control", json!({"type": "ephemeral"}));
    }
    options
}

pub(crate) fn messages<'a>(turn: &'a Turn, quirks: Quirks) -> Vec<Message<'a>> {
    let mut messages = Vec::new();
    match turn {
        Turn::User(turn) => push_user(&mut messages, turn),
        Turn::Assistant(said) => messages.push(Message::Assistant(assistant(said, quirks))),
    }
    messages
}

fn push_user<'a>(messages: &mut Vec<Message<'a>>, turn: &'a UserTurn) {
    messages
        .extend(turn.answers.iter().map(|answer| Message::Tool { tool_call_id: &answer.id, content: answer.worded() }));
    // A tool message cannot hold images, so they lead the user message after it.
    let mut heard: Vec<_> = turn.answers.iter().flat_map(|answer| answer.images()).map(Heard::Image).collect();
    if !heard.is_empty() {
        heard.insert(0, Heard::Text(IMAGES_FOLLOW));
    }
    heard.extend(&turn.parts);
    let mut plain = None;
    for part in &heard {
        let Heard::Text(text) = part else {
            return messages.push(Message::User { content: Content::Parts(heard.into_iter().map(part_of).collect()) });
        };
        append(&mut plain, text);
    }
    messages.extend(plain.map(|text| Message::User { content: Content::Plain(text) }));
}

fn part_of(heard: Heard) -> Part {
    match heard {
        Heard::Text(text) => Part::Text { text },
        Heard::Image(image) => Part::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } },
    }
}

fn assistant<'a>(said: &'a [Said], quirks: Quirks) -> Assistant<'a> {
    let mut message = Assistant::default();
    for part in said {
        match part {
            Said::Text { text, extra } => {
                append(&mut message.content, text);
                message.extra_content = extra.and_then(|extra| extra.get("extra_content"));
            }
            Said::Call { id, name, input, extra } => message.tool_calls.push(WireCall {
                id,
                function: Invocation { name, arguments: Quoted(input) },
                extra_content: extra.and_then(|extra| extra.get("extra_content")),
            }),
            Said::Thinking(data) => {
                message.reasoning_content = data["reasoning_content"].as_str();
                message.reasoning = data["reasoning"].as_str();
                message.reasoning_text = data["reasoning_text"].as_str();
                message.reasoning_details = data.get("reasoning_details");
            }
        }
    }
    if let Some(first) = message.tool_calls.first_mut().filter(|_| quirks.has(Quirk::SignedCalls)) {
        first.extra_content.get_or_insert(&UNSIGNED);
    }
    if quirks.has(Quirk::ReasoningAlways) {
        message.reasoning_content.get_or_insert("");
    }
    message
}

fn append<'a>(joined: &mut Option<Cow<'a, str>>, text: &'a str) {
    match joined {
        Some(joined) => joined.to_mut().extend(["\n", text]),
        None => *joined = Some(text.into()),
    }
}
