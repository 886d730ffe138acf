//! Requests to the Responses API.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::body::{DataUrl, Quoted, cache_key};
use crate::names::Tool;
use crate::repair::{Answer, Heard, Said, Turn};
use crate::{Image, Request, Role, catalog};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    max_output_tokens: u32,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Item<'a>>,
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
enum Item<'a> {
    Message {
        role: Role,
        content: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: Quoted<'a>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
    #[serde(untagged, serialize_with = "without_id")]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: DataUrl<'a>, detail: &'a str },
    OutputText { text: &'a str },
}

/// The server would look an id up among stored items, and find none.
fn without_id<S: Serializer>(item: &&Value, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = item.as_object().into_iter().flatten();
    serializer.collect_map(fields.filter(|(key, value)| !matches!(key.as_str(), "id" | "status") && !value.is_null()))
}

pub(crate) fn body<'a>(request: &Request<'a>, tools: &'a [Tool], turns: &'a [Turn]) -> Body<'a> {
    let model = request.model;
    let reasoning = match &model.effort {
        Some(effort) => Some(json!({"effort": effort, "summary": "auto"})),
        None => catalog::lookup(&model.id).map(|_| json!({"summary": "auto"})),
    };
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
        // The models from before reasoning refuse it.
        include: (!model.id.starts_with("gpt-4")).then_some(["reasoning.encrypted_content"]),
        reasoning,
        prompt_cache_key: cache_key(request),
        tools: tools.collect(),
        instructions: request.system,
        input: items(turns),
    }
}

fn items<'a>(turns: &'a [Turn]) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(turn) => {
                items.extend(turn.answers.iter().map(output));
                let parts = turn.parts.iter().map(|part| match *part {
                    Heard::Text(text) => Part::InputText { text: text.into() },
                    Heard::Image(picture) => image(picture),
                });
                if !turn.parts.is_empty() {
                    items.push(Item::Message { role: Role::User, content: parts.collect(), phase: None });
                }
            }
            Turn::Assistant(said) => items.extend(said.iter().map(|part| match part {
                Said::Text { text, extra } => Item::Message {
                    role: Role::Assistant,
                    content: vec![Part::OutputText { text }],
                    phase: extra.and_then(|extra| extra.get("phase")),
                },
                Said::Call { id, name, input, .. } => {
                    Item::FunctionCall { call_id: id, name, arguments: Quoted(input) }
                }
                Said::Thinking(data) => Item::Opaque(data),
            })),
        }
    }
    items
}

fn output<'a>(answer: &'a Answer) -> Item<'a> {
    let text = answer.worded();
    let output = match answer.images().next() {
        None => Output::Plain(text),
        Some(_) => Output::Parts([Part::InputText { text }].into_iter().chain(answer.images().map(image)).collect()),
    };
    Item::FunctionCallOutput { call_id: &answer.id, output }
}

fn image(image: &Image) -> Part<'_> {
    Part::InputImage { image_url: DataUrl(image), detail: "auto" }
}
