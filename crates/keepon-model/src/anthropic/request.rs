//! Requests to the Messages API.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::listing::Thinking;
use crate::names::Tool;
use crate::quirks::{Quirk, Quirks};
use crate::repair::{Answer, Heard, Said, Turn, is_blank};
use crate::{Image, Model, Request, Role, Route};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    max_tokens: u32,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<WireTool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<Block<'a>>>,
    messages: Vec<&'a RawValue>,
}

/// Something that can end a cached prefix.
#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
struct WireTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
pub(crate) struct Message<'a> {
    role: Role,
    content: Vec<Marked<Block<'a>>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(crate) fn body<'a>(
    request: &Request<'a>,
    tools: &'a [Tool],
    messages: Vec<&'a RawValue>,
    quirks: Quirks,
) -> Body<'a> {
    let eager_input_streaming = quirks.has(Quirk::EagerInput) && !quirks.has(Quirk::NoEagerInput);
    let tools = tools.iter().map(|tool| WireTool {
        name: &tool.name,
        description: &tool.spec.description,
        input_schema: tool.schema(),
        eager_input_streaming,
    });
    let mut body = Body {
        max_tokens: request.max_tokens,
        options: envelope(request.model).into_iter().chain(thinking(request, quirks)).collect(),
        tools: unmarked(tools),
        system: unmarked((!is_blank(request.system)).then(|| Block::Text { text: request.system.into() })),
        messages,
    };
    if marks_parts(quirks) {
        mark_last(&mut body.tools);
        mark_last(&mut body.system);
    } else if !quirks.has(Quirk::NoCacheMarks) {
        body.options.insert("cache_control".into(), ephemeral());
    }
    body
}

/// Bedrock and Vertex take the model in the path, and the version in the body. Bedrock takes the betas there too.
fn envelope(model: &Model) -> Map<String, Value> {
    let betas = model.headers.iter().rfind(|header| header.name == "anthropic-beta");
    let betas = betas.map(|header| header.value.split(',').map(str::trim).collect::<Vec<_>>());
    let fields = match model.route {
        Route::Direct | Route::Mantle { .. } => [("model", json!(model.id)), ("stream", json!(true))],
        Route::Vertex { .. } => [("anthropic_version", json!("vertex-2023-10-16")), ("stream", json!(true))],
        Route::Bedrock { .. } => [("anthropic_version", json!("bedrock-2023-05-31")), ("anthropic_beta", json!(betas))],
    };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect()
}

/// Four markers: the tools, which agents share; the system prompt, which outlives compaction; the end; and the end
/// of the request before, since a marker looks back only 20 blocks and one step with many calls has more.
fn marks_parts(quirks: Quirks) -> bool {
    !quirks.has(Quirk::NoCacheMarks) && !quirks.has(Quirk::WholeCacheMark)
}

fn mark_last<T>(items: &mut [Marked<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(ephemeral());
    }
}

fn ephemeral() -> Value {
    json!({"type": "ephemeral"})
}

fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Marked<T>> {
    items.into_iter().map(|item| Marked { item, cache_control: None }).collect()
}

fn thinking(request: &Request, quirks: Quirks) -> Map<String, Value> {
    let model = request.model;
    let effort = model.effort.as_deref();
    let style = match model.thinking() {
        None if model.id.contains("claude") && effort.is_some() => Some(Thinking::Adaptive),
        style => style,
    };
    let mut options = Map::new();
    if let Some(Thinking::Budget { .. }) = style {
        let wanted = effort.map_or(0, |effort| match effort {
            "none" => 0,
            "low" => 2_048,
            "medium" => 8_192,
            _ => 24_576,
        });
        let budget = wanted.min(request.max_tokens / 2);
        if budget >= 1024 {
            options.insert("thinking".into(), json!({"type": "enabled", "budget_tokens": budget}));
        }
    }
    if style == Some(Thinking::Adaptive) && !quirks.has(Quirk::NoAdaptiveThinking) {
        options.insert("thinking".into(), json!({"type": "adaptive", "display": "summarized"}));
    }
    if let Some(effort) = effort.filter(|_| style != Some(Thinking::Budget { takes_effort: false })) {
        options.insert("output_config".into(), json!({"effort": effort}));
    }
    options
}

/// Two of the recent turns are the user's.
pub(crate) fn message<'a>(turn: &'a Turn, is_recent: bool, quirks: Quirks) -> Message<'a> {
    match turn {
        Turn::User(turn) => {
            let results = turn.answers.iter().map(|answer| result(answer, quirks.has(Quirk::WordedErrors)));
            let parts = turn.parts.iter().map(|part| match *part {
                Heard::Text(text) => Block::Text { text: text.into() },
                Heard::Image(picture) => image(picture),
            });
            let mut content = unmarked(results.chain(parts));
            if is_recent && marks_parts(quirks) {
                mark_last(&mut content);
            }
            Message { role: Role::User, content }
        }
        Turn::Assistant(said) => {
            let blocks = said.iter().map(|part| match part {
                Said::Text { text, .. } => Block::Text { text: Cow::Borrowed(text) },
                Said::Call { id, name, input, .. } => Block::ToolUse { id, name, input },
                Said::Thinking(data) => Block::Opaque(data),
            });
            Message { role: Role::Assistant, content: unmarked(blocks) }
        }
    }
}

fn result<'a>(answer: &'a Answer, ignores_error_flag: bool) -> Block<'a> {
    let text = if ignores_error_flag { answer.worded() } else { answer.text().into() };
    // An error result may hold only text.
    let images = answer.images().filter(|_| !answer.is_error()).map(image);
    let content = [Block::Text { text }].into_iter().chain(images).collect();
    Block::ToolResult { tool_use_id: &answer.id, content, is_error: answer.is_error() }
}

fn image(image: &Image) -> Block<'_> {
    Block::Image { source: Source { media_type: &image.media_type, data: &image.data } }
}
