//! Any bytes as a reply of each API: a fault is one clean line, and a reply can be stored and sent back.
#![no_main]

use std::time::Duration;

use keepon_model::{Api, Key, Message, Model, Request, SentAs, assemble, request_body};
use serde_json::Value;

const SECRET: &str = "sk-not-a-real-key";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for api in [Api::Anthropic, Api::OpenaiChat, Api::OpenaiResponses] {
        let key = Key::token("KEY", SECRET, SentAs::Usual);
        let model = Model { key: Some(key), ..Model::known("p", "gpt-6.2-sol", api, "") };
        match assemble(api, &model, 24, bytes) {
            Err(fault) => assert!(!fault.message.contains(char::is_control) && !fault.message.contains(SECRET)),
            Ok(reply) => {
                assert!(
                    model.cost(reply.usage).is_finite()
                        && reply.cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0)
                );
                assert!(reply.message.calls().all(|call| call.input.is_object()));
                send_back(&model, &reply.message);
            }
        }
    }
});

fn send_back(model: &Model, reply: &Message) {
    let messages = &[serde_json::from_str(&serde_json::to_string(reply).unwrap()).unwrap()];
    let (stall_timeout, written) = (Duration::MAX, &Default::default());
    let request =
        Request { model, system: "", tools: &[], messages, written, max_tokens: 24, cache_key: "", stall_timeout };
    serde_json::from_slice::<Value>(&request_body(&request)).unwrap();
}
