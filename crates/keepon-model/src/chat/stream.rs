//! Chunks of the Chat Completions API.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::draft::{Decoder, Draft, OnDelta, Piece, RawCall, list, openai_usage, stated_cost, string};
use crate::{Bill, Block, Delta, Stop, Usage};

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub(crate) struct Chunks {
    text: String,
    /// Gemini's signature of the text.
    text_extra: Option<Value>,
    refusal: String,
    reasoning: String,
    /// The field that the reasoning came in, and goes back in.
    reasoning_field: Option<&'static str>,
    details: Vec<Map<String, Value>>,
    calls: Vec<RawCall>,
    /// For the server's `index`, the place in `calls`.
    places: HashMap<u64, usize>,
    stop: Option<Stop>,
    /// The server said that the reply ends in calls.
    calls_promised: bool,
    usage: Option<Usage>,
    cost: Option<f64>,
}

impl Decoder for Chunks {
    fn event(&mut self, chunk: &Value, on_delta: OnDelta) -> bool {
        let choice = &chunk["choices"][0];
        let delta = &choice["delta"];
        self.think(delta, on_delta);
        // Mistral sends a list of parts.
        let parts = list(&delta["content"]).iter().map(|part| &part["text"]);
        for text in parts.chain([&delta["content"]]).map(string).filter(|text| !text.is_empty()) {
            on_delta(Delta::Text(text));
            self.text.push_str(text);
        }
        self.refusal.push_str(string(&delta["refusal"]));
        list(&delta["tool_calls"]).iter().for_each(|fragment| self.call(fragment));
        if delta["extra_content"].is_object() {
            self.text_extra = Some(json!({"extra_content": delta["extra_content"]}));
        }
        let reason = string(&choice["finish_reason"]).to_ascii_lowercase();
        self.calls_promised |= reason == "tool_calls" || reason.contains("malformed_function_call");
        match reason.as_str() {
            "" => {}
            "length" | "max_tokens" => self.stop = Some(Stop::Cut),
            "model_context_window_exceeded" => self.stop = Some(Stop::WindowFull),
            "content_filter" | "sensitive" => self.stop = Some(Stop::Refused("a content filter stopped it".into())),
            _ => drop(self.stop.get_or_insert(Stop::Finished)),
        }
        if let Some(usage) = [&chunk["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            (self.usage, self.cost) = (Some(count(usage)), stated_cost(usage).or(self.cost));
        }
        false
    }

    fn bill(&self) -> Bill {
        let arguments: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        let output_bytes = (self.text.len() + self.reasoning.len() + arguments) as u64;
        Bill { usage: self.usage.unwrap_or_default(), cost: self.cost, output_bytes }
    }

    /// Some servers leave out `[DONE]` and some the finish reason; a broken stream has neither that nor usage.
    fn finish(self: Box<Self>, done: bool) -> Option<Draft> {
        let stop = self.stop.or((done && self.usage.is_some()).then_some(Stop::Finished))?;
        let stop = match stop {
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            Stop::Finished if self.calls_promised && self.calls.is_empty() => Stop::Garbled,
            stop => stop,
        };
        let data = if self.details.is_empty() {
            self.reasoning_field.map(|field| json!({field: self.reasoning}))
        } else {
            Some(json!({"reasoning_details": self.details}))
        };
        let text = self.reasoning;
        let thinking = data.map(|data| Block::Thinking { text, data });
        let blocks =
            thinking.into_iter().chain([Block::Text { text: self.text, extra: self.text_extra }]).map(Piece::Block);
        let pieces = blocks.chain(self.calls.into_iter().map(Piece::Call)).collect();
        Some(Draft { pieces, stop })
    }
}

impl Chunks {
    fn think(&mut self, delta: &Value, on_delta: OnDelta) {
        if let Some(field) = REASONING_FIELDS.into_iter().find(|&field| !string(&delta[field]).is_empty()) {
            on_delta(Delta::Thinking(string(&delta[field])));
            self.reasoning.push_str(string(&delta[field]));
            self.reasoning_field.get_or_insert(field);
        }
        for detail in list(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            let continues = |last: &&mut Map<String, Value>| {
                !detail.contains_key("data") && ["type", "index"].iter().all(|&key| last.get(key) == detail.get(key))
            };
            match self.details.last_mut().filter(continues) {
                Some(last) => join_detail(last, detail),
                None => self.details.push(detail.clone()),
            }
        }
    }

    /// With no `index`, or the same one for every call, it is a new id with a name that starts a call.
    fn call(&mut self, fragment: &Value) {
        let (id, name) = (string(&fragment["id"]), string(&fragment["function"]["name"]));
        let index = fragment["index"].as_u64();
        let known = match index {
            Some(index) => self.places.get(&index).copied(),
            None => self.calls.len().checked_sub(1),
        };
        let starts_another = |call: &RawCall| {
            let other_id = if id.is_empty() { index.is_none() } else { id != call.id };
            other_id && !name.is_empty() && !call.name.is_empty()
        };
        let place = known.filter(|&place| !starts_another(&self.calls[place])).unwrap_or_else(|| {
            self.calls.push(RawCall::default());
            self.calls.len() - 1
        });
        self.places.extend(index.map(|index| (index, place)));
        let call = &mut self.calls[place];
        if call.id.is_empty() {
            call.id = id.into();
        }
        if call.name.is_empty() {
            call.name = name.into();
        }
        call.extend(&fragment["function"]["arguments"]);
        if fragment["extra_content"].is_object() {
            call.extra = Some(json!({"extra_content": fragment["extra_content"]}));
        }
    }
}

/// OpenRouter streams one detail in fragments, and wants it back whole.
fn join_detail(whole: &mut Map<String, Value>, fragment: &Map<String, Value>) {
    for (key, value) in fragment.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match whole.get_mut(key) {
            Some(Value::String(text)) if key == "text" || key == "summary" => text.push_str(string(value)),
            _ => drop(whole.insert(key.clone(), value.clone())),
        }
    }
}

fn count(usage: &Value) -> Usage {
    let details = match &usage["prompt_tokens_details"] {
        details if details.is_object() => details,
        // DeepSeek and Kimi count cache hits at the top.
        _ => &json!({"cached_tokens": usage["prompt_cache_hit_tokens"].as_u64().or(usage["cached_tokens"].as_u64())}),
    };
    let counted = openai_usage(&usage["prompt_tokens"], details, &usage["completion_tokens"]);
    // Gemini counts its thinking in the total alone.
    let beyond_prompt = usage["total_tokens"].as_u64().zip(usage["prompt_tokens"].as_u64());
    Usage { output: counted.output.max(beyond_prompt.map_or(0, |(all, prompt)| all.saturating_sub(prompt))), ..counted }
}
