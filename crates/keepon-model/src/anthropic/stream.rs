//! Events of the Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::draft::{Decoder, Draft, OnDelta, Piece, RawCall, stated_cost, string};
use crate::{Bill, Block, Delta, Stop, Usage};

#[derive(Default)]
pub(crate) struct Events {
    blocks: BTreeMap<u64, Open>,
    stop: Option<Stop>,
    usage: Usage,
    cost: Option<f64>,
    ended: bool,
}

#[derive(Default)]
struct Open {
    start: Map<String, Value>,
    /// The text, the thinking or the arguments.
    streamed: String,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, on_delta: OnDelta) -> bool {
        let index = event["index"].as_u64().unwrap_or(0);
        match string(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                let start = event["content_block"].as_object().cloned().unwrap_or_default();
                let block = self.blocks.entry(index).insert_entry(Open { start, ..Open::default() }).into_mut();
                block.extend(&event["content_block"], on_delta);
            }
            "content_block_delta" => {
                if let Some(block) = self.blocks.get_mut(&index) {
                    block.extend(&event["delta"], on_delta);
                }
            }
            "message_delta" => {
                self.count(&event["usage"]);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    let has_call = self
                        .blocks
                        .values()
                        .any(|block| block.start.get("type").is_some_and(|kind| kind == "tool_use"));
                    self.stop = Some(stop(reason, &event["delta"]["stop_details"], has_call));
                }
            }
            "message_stop" => self.ended = true,
            _ => {}
        }
        self.ended
    }

    fn bill(&self) -> Bill {
        let output_bytes = self.blocks.values().map(|block| block.streamed.len() as u64).sum();
        Bill { usage: self.usage, cost: self.cost, output_bytes }
    }

    fn finish(self: Box<Self>, _done: bool) -> Option<Draft> {
        let pieces = self.blocks.into_values().map(Open::close).collect();
        self.ended.then_some(Draft { pieces, stop: self.stop.unwrap_or(Stop::Finished) })
    }
}

impl Events {
    /// The counts are running totals. Some servers put zero where they mean "as before".
    fn count(&mut self, usage: &Value) {
        self.cost = stated_cost(usage).or(self.cost);
        for (key, total) in [
            ("input_tokens", &mut self.usage.input),
            ("output_tokens", &mut self.usage.output),
            ("cache_read_input_tokens", &mut self.usage.cache_read),
            ("cache_creation_input_tokens", &mut self.usage.cache_write),
        ] {
            *total = usage[key].as_u64().filter(|&count| count > 0).unwrap_or(*total);
        }
    }
}

impl Open {
    fn extend(&mut self, delta: &Value, on_delta: OnDelta) {
        let (text, thinking) = (string(&delta["text"]), string(&delta["thinking"]));
        if !text.is_empty() {
            on_delta(Delta::Text(text));
        }
        if !thinking.is_empty() {
            on_delta(Delta::Thinking(thinking));
        }
        self.streamed.extend([text, thinking, string(&delta["partial_json"])]);
        if delta["signature"].is_string() {
            self.start.insert("signature".into(), delta["signature"].clone());
        }
    }

    fn close(self) -> Piece {
        let Self { mut start, streamed } = self;
        let field = |key: &str| start.get(key).map_or("", string).to_owned();
        match field("type").as_str() {
            "text" => Piece::Block(Block::text(streamed)),
            "tool_use" => {
                let mut call = RawCall { id: field("id"), name: field("name"), arguments: streamed, extra: None };
                if let Some(whole) = start.get("input").filter(|_| call.arguments.is_empty()) {
                    call.extend(whole);
                }
                Piece::Call(call)
            }
            "thinking" => {
                start.insert("thinking".into(), streamed.as_str().into());
                Piece::Block(Block::Thinking { text: streamed, data: start.into() })
            }
            _ => {
                let call = RawCall { arguments: streamed, ..RawCall::default() };
                if let Some(input) = call.input().ok().filter(|_| !call.arguments.is_empty()) {
                    start.insert("input".into(), input);
                }
                Piece::Block(Block::Thinking { text: String::new(), data: start.into() })
            }
        }
    }
}

fn stop(reason: &str, details: &Value, has_call: bool) -> Stop {
    match reason {
        "tool_use" if !has_call => Stop::Garbled,
        "max_tokens" => Stop::Cut,
        "model_context_window_exceeded" => Stop::WindowFull,
        "refusal" => Stop::Refused(details["explanation"].as_str().unwrap_or(string(&details["category"])).into()),
        "schema_enforcement_failed" => Stop::Refused("the output did not fit its schema".into()),
        _ => Stop::Finished,
    }
}
