//! The oddities of real servers' streams.

use serde_json::Value;

use super::*;
use crate::{Fault, FaultKind, Reply, Stop, Usage, assemble};

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!(": keep-alive\r\ndata: {event}\r\n\r\n")).collect()
}

fn read(api: Api, text: &str) -> Result<Reply, Fault> {
    assemble(api, &model(api, ""), 24, text.as_bytes())
}

fn messages(arguments: &str, stop: &str) -> String {
    sse(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 3, "cache_read_input_tokens": 9}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "t"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": arguments}}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"input_tokens": 3, "output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ])
}

#[test]
fn messages_give_stops_usage_and_malformed_calls() {
    let deep = format!("{}1{}", "{\"a\":".repeat(120), "}".repeat(120));
    for (arguments, reason, stop, malformed) in [
        ("", "tool_use", Stop::Finished, Some(false)),
        ("[1]", "novel", Stop::Finished, Some(true)),
        (&deep, "tool_use", Stop::Finished, Some(true)),
        ("", "model_context_window_exceeded", Stop::WindowFull, Some(true)),
        ("{}", "refusal", Stop::Refused(String::new()), None),
    ] {
        let reply = read(Api::Anthropic, &messages(arguments, reason)).unwrap();
        assert_eq!(reply.message.calls().next().map(|call| call.malformed.is_some()), malformed);
        assert_eq!((reply.stop, reply.usage), (stop, Usage { input: 3, output: 5, cache_read: 9, cache_write: 0 }));
    }
}

#[test]
fn a_stream_is_whole_only_with_its_last_event() {
    let text = messages("{}", "tool_use");
    let whole = text.trim_end().len();
    for cut in 0..whole {
        assert_eq!(read(Api::Anthropic, &text[..cut]).unwrap_err().kind, FaultKind::Transient);
    }
    assert!(read(Api::Anthropic, &text[..whole]).is_ok());
    assert!(read(Api::Anthropic, "<html>").unwrap_err().message.contains("base_url"));
}

#[test]
fn chat_joins_calls_without_an_index_and_reasoning_details() {
    let delta = |delta: Value| json!({"choices": [{"delta": delta}], "error": null, "usage": null});
    let detail =
        |text| delta(json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text}]}));
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 2, "cached_tokens": 4});
    let text = sse(&[
        detail("h"),
        detail("m"),
        delta(json!({"content": null, "tool_calls": [{"id": "a", "function": {"name": "t", "arguments": "{\"n\""}}]})),
        delta(json!({"tool_calls": [{"function": {"arguments": ":1}"}}, {"extra_content": {"google": 1}}]})),
        delta(json!({"tool_calls": [{"id": "b", "function": {"name": "t", "arguments": {"n": 2}}}]})),
        json!({"choices": [{"finish_reason": "stop", "usage": usage}]}),
    ]);
    let reply = read(Api::OpenaiChat, &text).unwrap();
    let data = json!({"reasoning_details": [{"type": "reasoning.text", "text": "hm"}]});
    let first = Call { input: json!({"n": 1}), extra: Some(json!({"extra_content": {"google": 1}})), ..call("a", "t") };
    let second = Call { input: json!({"n": 2}), ..call("b", "t") };
    assert_eq!(
        reply.message.blocks,
        [Block::Thinking { text: "hm".into(), data }, Block::Call(first), Block::Call(second)]
    );
    assert_eq!(reply.usage, Usage { input: 6, output: 2, cache_read: 4, cache_write: 0 });
}

#[test]
fn a_completed_response_that_spent_its_budget_was_cut() {
    for (tokens, stop) in [(23, Stop::Finished), (24, Stop::Cut)] {
        let item = json!({"type": "message", "content": [{"text": "Once"}]});
        let response = json!({"output": [item], "usage": {"output_tokens": tokens}});
        let reply =
            read(Api::OpenaiResponses, &sse(&[json!({"type": "response.completed", "response": response})])).unwrap();
        assert_eq!((reply.stop, &*reply.message.text()), (stop, "Once"));
    }
}

#[test]
fn chat_takes_text_in_parts_and_retries_an_aborted_reply() {
    let parts = json!([{"type": "thinking", "thinking": []}, {"type": "text", "text": "The "}]);
    let ending_with = |reason: &str| {
        let last = json!({"choices": [{"delta": {"content": "end"}, "finish_reason": reason}]});
        read(Api::OpenaiChat, &sse(&[json!({"choices": [{"delta": {"content": parts}}]}), last]))
    };
    assert_eq!(ending_with("stop").unwrap().message.text(), "The end");
    assert_eq!(ending_with("abort").unwrap_err().kind, FaultKind::Transient);
}
