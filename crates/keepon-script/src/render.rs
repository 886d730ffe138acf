//! Replies and errors as each API writes them.

use serde_json::{Value, json};

use crate::parse::BYTES_PER_TOKEN;
use crate::rules::sign;
use crate::{Dialect, Reply, Request};

/// The server-sent events of a reply. `serial` differs for each reply, and makes its ids.
pub(crate) fn events(request: &Request, reply: &Reply, serial: usize) -> Vec<String> {
    let bytes = reply.text.len() + reply.calls.iter().map(|(_, arguments)| arguments.len()).sum::<usize>();
    let writer = Writer { request, reply, serial, tokens: 1 + bytes as u64 / BYTES_PER_TOKEN };
    match request.dialect {
        Dialect::Messages => writer.messages().iter().map(frame).collect(),
        Dialect::Chat => writer.chat().iter().map(frame).chain(["data: [DONE]\n\n".into()]).collect(),
        Dialect::Responses => writer.responses().iter().map(frame).collect(),
    }
}

pub(crate) fn error_body(dialect: Dialect, kind: &str, message: &str) -> Value {
    match dialect {
        Dialect::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        _ => json!({"error": {"type": kind, "code": kind, "message": message}}),
    }
}

pub(crate) fn error_event(dialect: Dialect, kind: &str, message: &str) -> String {
    frame(&match dialect {
        Dialect::Responses => {
            json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": kind, "message": message}}})
        }
        _ => error_body(dialect, kind, message),
    })
}

fn frame(event: &Value) -> String {
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }
}

struct Writer<'a> {
    request: &'a Request,
    reply: &'a Reply,
    serial: usize,
    tokens: u64,
}

impl Writer<'_> {
    /// A few pieces, so that a client has to join them.
    fn pieces<'t>(&self, mut text: &'t str) -> impl Iterator<Item = &'t str> + use<'t> {
        let size = (text.len() / 4).max(8);
        std::iter::from_fn(move || {
            let piece;
            (piece, text) = text.split_at(text.ceil_char_boundary(size));
            (!piece.is_empty()).then_some(piece)
        })
    }

    fn calls(&self) -> impl Iterator<Item = (String, &str, &str)> {
        let calls = self.reply.calls.iter().enumerate();
        calls.map(|(index, (name, arguments))| (format!("call_{}_{index}", self.serial), &**name, &**arguments))
    }

    fn stop<'s>(&self, cut: &'s str, calls: &'s str, end: &'s str) -> &'s str {
        match (self.reply.truncated, self.reply.calls.is_empty()) {
            (true, _) => cut,
            (false, false) => calls,
            (false, true) => end,
        }
    }

    fn messages(&self) -> Vec<Value> {
        let Reply { text, thinking, .. } = self.reply;
        let deltas = |kind: &str, key: &str, text| -> Vec<Value> {
            self.pieces(text).map(|piece| json!({"type": kind, key: piece})).collect()
        };
        let mut blocks = Vec::new();
        if !thinking.is_empty() {
            let mut deltas = deltas("thinking_delta", "thinking", thinking);
            deltas.push(json!({"type": "signature_delta", "signature": sign(thinking, self.request.digest)}));
            blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
        }
        if !text.is_empty() {
            blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", text)));
        }
        for (id, name, arguments) in self.calls() {
            let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
        }
        let usage = json!({"input_tokens": self.request.tokens, "output_tokens": 1});
        let message = json!({"role": "assistant", "model": self.request.model, "content": [], "usage": usage});
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, (start, deltas)) in blocks.into_iter().enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
            events.extend(
                deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": self.stop("max_tokens", "tool_use", "end_turn")});
        events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": self.tokens}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn chat(&self) -> Vec<Value> {
        let mut deltas = vec![json!({"role": "assistant", "content": null})];
        deltas.extend(self.pieces(&self.reply.thinking).map(|piece| json!({"reasoning_content": piece})));
        deltas.extend(self.pieces(&self.reply.text).map(|piece| json!({"content": piece})));
        for (index, (id, name, arguments)) in self.calls().enumerate() {
            deltas.push(
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name}}]}),
            );
            let fragment = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
            deltas.extend(self.pieces(arguments).map(fragment));
        }
        let mut chunks: Vec<_> =
            deltas.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect();
        let reason = self.stop("length", "tool_calls", "stop");
        chunks.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        let usage = json!({"prompt_tokens": self.request.tokens, "completion_tokens": self.tokens});
        chunks.extend((!self.reply.uncounted).then(|| json!({"choices": [], "usage": usage})));
        chunks
    }

    fn responses(&self) -> Vec<Value> {
        let Reply { text, thinking, truncated, .. } = self.reply;
        let mut items = Vec::new();
        if !thinking.is_empty() {
            let summary = json!([{"type": "summary_text", "text": thinking}]);
            let item = json!({"type": "reasoning", "summary": summary, "encrypted_content": sign(thinking, 0)});
            items.push((item, "response.reasoning_summary_text.delta", &**thinking));
        }
        if !text.is_empty() {
            let item =
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            items.push((item, "response.output_text.delta", text));
        }
        for (id, name, arguments) in self.calls() {
            let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
            items.push((item, "response.function_call_arguments.delta", arguments));
        }
        let mut events = vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
        let mut output = Vec::new();
        for (index, (mut item, delta, text)) in items.into_iter().enumerate() {
            item["id"] = json!(format!("item_{}_{index}", self.serial));
            let start = json!({"type": item["type"], "id": item["id"]});
            events.push(json!({"type": "response.output_item.added", "output_index": index, "item": start}));
            events.extend(self.pieces(text).map(|piece| json!({"type": delta, "output_index": index, "delta": piece})));
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
            output.push(item);
        }
        let status = self.stop("incomplete", "completed", "completed");
        let details = truncated.then(|| json!({"reason": "max_output_tokens"}));
        let usage = json!({"input_tokens": self.request.tokens, "output_tokens": self.tokens});
        let response = json!({"status": status, "incomplete_details": details, "output": output, "usage": usage});
        events.push(json!({"type": format!("response.{status}"), "response": response}));
        events
    }
}
