//! Events of the Responses API.

use serde_json::{Value, json};

use crate::draft::{Decoder, Draft, OnDelta, Piece, RawCall, list, openai_usage, stated_cost, string};
use crate::{Bill, Block, Delta, Stop};

/// Deltas are only shown. What is kept comes from `output_item.done`, the one form that is sure to be whole.
pub(crate) struct Events {
    max_tokens: u32,
    items: Vec<Value>,
    response: Option<Value>,
    incomplete: bool,
    bill: Bill,
}

impl Events {
    pub fn new(max_tokens: u32) -> Self {
        Self { max_tokens, items: Vec::new(), response: None, incomplete: false, bill: Bill::default() }
    }
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, on_delta: OnDelta) -> bool {
        let delta = string(&event["delta"]);
        self.bill.output_bytes += delta.len() as u64;
        let usage = &event["response"]["usage"];
        if usage.is_object() {
            self.bill.usage =
                openai_usage(&usage["input_tokens"], &usage["input_tokens_details"], &usage["output_tokens"]);
            self.bill.cost = stated_cost(usage);
        }
        match string(&event["type"]) {
            "response.output_text.delta" => on_delta(Delta::Text(delta)),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                on_delta(Delta::Thinking(delta));
            }
            "response.output_item.done" => self.items.push(event["item"].clone()),
            kind @ ("response.completed" | "response.incomplete") => {
                self.incomplete = kind == "response.incomplete" || event["response"]["status"] == "incomplete";
                self.response = Some(event["response"].clone());
            }
            _ => {}
        }
        self.response.is_some()
    }

    fn bill(&self) -> Bill {
        self.bill
    }

    fn finish(mut self: Box<Self>, _done: bool) -> Option<Draft> {
        let response = self.response?;
        // Azure may encrypt its reasoning only for the last event.
        for item in self.items.iter_mut().filter(|item| item["type"] == "reasoning") {
            let last = list(&response["output"]).iter().find(|last| last["id"] == item["id"]).unwrap_or(&Value::Null);
            if string(&item["encrypted_content"]).is_empty() && last["encrypted_content"].is_string() {
                item["encrypted_content"] = last["encrypted_content"].clone();
            }
        }
        // An item that was cut may get no event of its own.
        let unannounced = list(&response["output"]).get(self.items.len()..).unwrap_or_default();
        let items = || self.items.iter().chain(unannounced);
        let pieces: Vec<_> = items().map(piece).collect();
        let usage = self.bill.usage;
        // llama.cpp calls a cut output completed. A server that went past the budget did not enforce it.
        let broken_call = matches!(pieces.last(), Some(Piece::Call(call)) if call.input().is_err());
        let budget = u64::from(self.max_tokens);
        let spent = usage.output == budget || (usage.output > budget && broken_call);
        let refusal = items().flat_map(|item| list(&item["content"])).find_map(|part| part["refusal"].as_str());
        let stop = match (refusal, string(&response["incomplete_details"]["reason"])) {
            (Some(reason), _) => Stop::Refused(reason.into()),
            (None, "content_filter") => Stop::Refused("a content filter stopped it".into()),
            _ if self.incomplete || spent => Stop::Cut,
            _ => Stop::Finished,
        };
        Some(Draft { pieces, stop })
    }
}

fn piece(item: &Value) -> Piece {
    let texts = |key: &str| list(&item[key]).iter().map(|part| string(&part["text"])).collect::<Vec<_>>();
    match string(&item["type"]) {
        "message" => {
            let extra = item["phase"].as_str().map(|phase| json!({"phase": phase}));
            Piece::Block(Block::Text { text: texts("content").concat(), extra })
        }
        "function_call" => {
            let (id, name) = (string(&item["call_id"]).into(), string(&item["name"]).into());
            let mut call = RawCall { id, name, ..RawCall::default() };
            call.extend(&item["arguments"]);
            Piece::Call(call)
        }
        _ => {
            let text = [texts("summary"), texts("content")].concat().join("\n\n");
            Piece::Block(Block::Thinking { text, data: item.clone() })
        }
    }
}
