//! Requests to the Responses API.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::body::{DataUrl, Items, Quoted, cache_key};
use crate::names::Tool;
use crate::quirks::{Quirk, Quirks};
use crate::repair::{Answer, Heard, Said, Turn, is_blank};
use crate::{Image, Request, Role};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    max_output_tokens: u32,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    reasoning: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Items<'a, Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Item<'a> {
    Message {
        role: Role,
        content: Content<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    #[serde(rename = "message")]
    Instructions {
        role: &'a str,
        content: &'a str,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: Quoted<'a>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged, serialize_with = "without_id")]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Content<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Part<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: DataUrl<'a>, detail: &'a str },
}

/// The server would look an id up among stored items, and find none.
fn without_id<S: Serializer>(item: &&Value, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = item.as_object().into_iter().flatten();
    serializer.collect_map(fields.filter(|(key, value)| !matches!(key.as_str(), "id" | "status") && !value.is_null()))
}

pub(crate) fn body<'a>(request: &Request<'a>, tools: &'a [Tool], turns: Vec<&'a RawValue>, quirks: Quirks) -> Body<'a> {
    let model = request.model;
    let effort = model.effort.as_deref();
    let summaries = model.thinks() && !quirks.has(Quirk::NoSummaries);
    let (instructions, first) = match quirks.has(Quirk::DeveloperMessage) && !is_blank(request.system) {
        true => ("", Some(Item::Instructions { role: "developer", content: request.system })),
        false => (request.system, None),
    };
    let reasoning = [("effort", effort), ("summary", summaries.then_some("auto"))];
    let tools = tools.iter().map(|tool| WireTool {
        name: &tool.name,
        description: &tool.spec.description,
        parameters: tool.schema(),
        strict: false,
    });
    Body {
        model: &model.id,
        max_output_tokens: request.max_tokens,
        stream: true,
        store: false,
        include: (!quirks.has(Quirk::NoEncryptedReasoning)).then_some(["reasoning.encrypted_content"]),
        reasoning: reasoning.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
        prompt_cache_key: cache_key(request),
        tools: tools.collect(),
        instructions,
        input: Items(first, turns),
    }
}

pub(crate) fn items<'a>(turn: &'a Turn) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    match turn {
        Turn::User(turn) => {
            items.extend(turn.answers.iter().map(output));
            let parts = turn.parts.iter().map(|part| match *part {
                Heard::Text(text) => Part::InputText { text: text.into() },
                Heard::Image(picture) => image(picture),
            });
            if !turn.parts.is_empty() {
                items.push(Item::Message { role: Role::User, content: Content::Parts(parts.collect()), phase: None });
            }
        }
        Turn::Assistant(said) => items.extend(said.iter().map(|part| match part {
            Said::Text { text, extra } => Item::Message {
                role: Role::Assistant,
                // In parts it would be an output item, which needs an id, a status and annotations.
                content: Content::Plain(Cow::Borrowed(text)),
                phase: extra.and_then(|extra| extra.get("phase")),
            },
            Said::Call { id, name, input, .. } => Item::FunctionCall { call_id: id, name, arguments: Quoted(input) },
            Said::Thinking(data) => Item::Opaque(data),
        })),
    }
    items
}

fn output<'a>(answer: &'a Answer) -> Item<'a> {
    let text = answer.worded();
    let output = match answer.images().next() {
        None => Content::Plain(text),
        Some(_) => Content::Parts([Part::InputText { text }].into_iter().chain(answer.images().map(image)).collect()),
    };
    Item::FunctionCallOutput { call_id: &answer.id, output }
}

fn image(image: &Image) -> Part<'_> {
    Part::InputImage { image_url: DataUrl(image), detail: "auto" }
}
