//! A reply while it arrives, in a form that the three APIs share.

use serde_json::{Value, json};

use crate::{Bill, Block, Call, Delta, Message, Model, Reply, Role, Stop, Usage};

/// Well under the 128 levels that serde_json reads, so that what is stored can be loaded again.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) type OnDelta<'a> = &'a dyn for<'d> Fn(Delta<'d>);

/// Reads the events of one API.
pub(crate) trait Decoder {
    /// Returns whether that was the last event.
    fn event(&mut self, event: &Value, on_delta: OnDelta) -> bool;

    /// What the server has reported so far.
    fn bill(&self) -> Bill;

    /// The reply, if it is whole. `done` says that the stream ended in `[DONE]`.
    fn finish(self: Box<Self>, done: bool) -> Option<Draft>;
}

pub(crate) struct Draft {
    pub pieces: Vec<Piece>,
    pub stop: Stop,
}

pub(crate) enum Piece {
    Block(Block),
    Call(RawCall),
}

#[derive(Default)]
pub(crate) struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extra: Option<Value>,
}

impl Draft {
    pub fn into_reply(mut self, model: &Model, bill: Bill) -> Reply {
        self.pieces.retain(|piece| match piece {
            _ if matches!(self.stop, Stop::Refused(_)) => false,
            Piece::Block(Block::Text { text, .. }) => !text.is_empty(),
            _ => true,
        });
        let cut = matches!(self.stop, Stop::Cut | Stop::WindowFull);
        let count = self.pieces.len();
        let blocks = self.pieces.into_iter().enumerate().map(|(index, piece)| match piece {
            Piece::Block(block) => block,
            Piece::Call(call) => Block::Call(call.parse(cut && index + 1 == count)),
        });
        let message = Message { role: Role::Assistant, blocks: blocks.collect(), origin: Some(model.name()) };
        Reply { message, stop: self.stop, usage: bill.usage, cost: bill.cost }
    }
}

impl RawCall {
    fn parse(self, cut: bool) -> Call {
        let input = if cut { Err("the output limit cut the call short".into()) } else { self.input() };
        let malformed = input.as_ref().err().cloned();
        Call { id: self.id, name: self.name, input: input.unwrap_or_else(|_| json!({})), malformed, extra: self.extra }
    }

    pub fn input(&self) -> Result<Value, String> {
        if matches!(self.arguments.trim(), "" | "null") {
            return Ok(json!({}));
        }
        match serde_json::from_str::<Value>(&self.arguments).or_else(|error| repeated(&self.arguments).ok_or(error)) {
            Ok(input) if depth(&input) > MAX_DEPTH => Err(format!("the arguments nest over {MAX_DEPTH} levels deep")),
            Ok(input) if input.is_object() => Ok(input),
            Ok(_) => Err("the arguments must be a JSON object".into()),
            Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
        }
    }

    /// Some servers send arguments as an object, not as text.
    pub fn extend(&mut self, arguments: &Value) {
        match arguments {
            Value::Null => {}
            Value::String(text) => self.arguments.push_str(text),
            other => self.arguments.push_str(&other.to_string()),
        }
    }
}

/// Some gateways end with the whole of the arguments once more, and some begin with `{}`.
fn repeated(arguments: &str) -> Option<Value> {
    let values = serde_json::Deserializer::from_str(arguments).into_iter().collect::<Result<Vec<Value>, _>>().ok()?;
    let last = values.iter().rfind(|value| **value != json!({})).or(values.last())?;
    values.iter().all(|value| value == last || *value == json!({})).then(|| last.clone())
}

/// OpenRouter's `usage.cost`. With the person's own key behind it, that is only its fee.
pub(crate) fn stated_cost(usage: &Value) -> Option<f64> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(usage["cost"].as_f64()? + upstream.unwrap_or(0.0)).filter(|cost| (0.0..1e6).contains(cost))
}

/// The parser's own limit bounds the recursion.
pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Servers send null, or leave a field out, wherever they please.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Usage from the OpenAI APIs, whose count of input includes the cached part.
pub(crate) fn openai_usage(prompt: &Value, details: &Value, output: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let (cache_read, cache_write) = (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    let input = count(prompt).saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { input, output: count(output), cache_read, cache_write }
}
