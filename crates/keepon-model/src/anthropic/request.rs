//! Requests to the Messages API.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::body::served_by;
use crate::catalog::{self, Reasoning};
use crate::names::Tool;
use crate::repair::{Answer, Heard, Said, Turn, is_blank};
use crate::{Image, Request, Role};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<WireTool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<Block<'a>>>,
    messages: Vec<Message<'a>>,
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
struct Message<'a> {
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

pub(crate) fn body<'a>(request: &Request<'a>, tools: &'a [Tool], turns: &'a [Turn]) -> Body<'a> {
    let model = request.model;
    // Without it, the stream is silent while a long file is written, which looks like a stall.
    let eager_input_streaming = model.base_url.starts_with("https://api.anthropic.com");
    let ignores_error_flag = served_by(model, "deepseek");
    let tools = tools.iter().map(|tool| WireTool {
        name: &tool.name,
        description: &tool.spec.description,
        input_schema: tool.schema(),
        eager_input_streaming,
    });
    let mut body = Body {
        model: &model.id,
        max_tokens: request.max_tokens,
        stream: true,
        options: thinking(request),
        tools: unmarked(tools),
        system: unmarked((!is_blank(request.system)).then(|| Block::Text { text: request.system.into() })),
        messages: turns.iter().map(|turn| message(turn, ignores_error_flag)).collect(),
    };
    if served_by(model, "kimi") || served_by(model, "moonshot") {
        body.options.insert("cache_control".into(), ephemeral());
    } else {
        mark_cache(&mut body);
    }
    body
}

/// Four markers: the tools, which agents share; the system prompt, which outlives compaction; the end; and the end
/// of the request before, since a marker looks back only 20 blocks and one step with many calls has more.
fn mark_cache(body: &mut Body) {
    mark_last(&mut body.tools);
    mark_last(&mut body.system);
    for message in body.messages.iter_mut().rev().filter(|message| message.role == Role::User).take(2) {
        mark_last(&mut message.content);
    }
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

fn thinking(request: &Request) -> Map<String, Value> {
    let model = request.model;
    let effort = model.effort.as_deref();
    let is_claude = model.id.contains("claude");
    let known = catalog::lookup(&model.id).map(|entry| entry.reasoning);
    let mut options = Map::new();
    if known == Some(Reasoning::Budget) {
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
        return options;
    }
    if is_claude && (known.is_some() || effort.is_some()) {
        options.insert("thinking".into(), json!({"type": "adaptive", "display": "summarized"}));
    }
    if let Some(effort) = effort {
        options.insert("output_config".into(), json!({"effort": effort}));
    }
    options
}

fn message<'a>(turn: &'a Turn, ignores_error_flag: bool) -> Message<'a> {
    match turn {
        Turn::User(turn) => {
            let results = turn.answers.iter().map(|answer| result(answer, ignores_error_flag));
            let parts = turn.parts.iter().map(|part| match *part {
                Heard::Text(text) => Block::Text { text: text.into() },
                Heard::Image(picture) => image(picture),
            });
            Message { role: Role::User, content: unmarked(results.chain(parts)) }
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
