//! The oddities of real servers' streams.

use futures_util::StreamExt;
use serde_json::Value;

use super::*;
use crate::assemble::Reader;
use crate::frames::Frames;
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

fn chat(delta: Value, finish: &str, usage: Value) -> Reply {
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage});
    read(Api::OpenaiChat, &sse(&[chunk])).unwrap()
}

#[test]
fn arguments_that_come_twice_count_once() {
    for (arguments, input) in [
        (r#"{"n":1}{"n": 1}"#, Some(json!({"n": 1}))),
        (r#"{}{"n":1}"#, Some(json!({"n": 1}))),
        (r#"{"n":1}{"n":2}"#, None),
        (r#"{"n":1}{"n""#, None),
    ] {
        let delta = json!({"tool_calls": [{"id": "a", "function": {"name": "t", "arguments": arguments}}]});
        let call = chat(delta, "tool_calls", Value::Null).message.calls().next().cloned().unwrap();
        assert_eq!(call.malformed.is_none().then_some(call.input), input, "{arguments}");
    }
}

#[test]
fn a_promised_call_that_is_missing_is_garbled() {
    for finish in ["tool_calls", "function_call_filter: MALFORMED_FUNCTION_CALL"] {
        assert_eq!(chat(json!({"content": "I will look."}), finish, Value::Null).stop, Stop::Garbled);
    }
}

#[test]
fn a_stated_cost_is_taken_and_hidden_thinking_is_counted() {
    for (usage, cost) in [
        (json!({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}), Some(0.25)),
        (json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 1}}), Some(1.25)),
        (json!({"cost": -1}), None),
        (json!({"cost": "free"}), None),
    ] {
        assert_eq!(chat(json!({}), "stop", usage).cost, cost);
    }
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50});
    assert_eq!(chat(json!({}), "stop", usage).usage.output, 40);
}

#[test]
fn reasoning_that_is_encrypted_only_at_the_end_is_kept() {
    let response = json!({"output": [{"type": "reasoning", "id": "r", "encrypted_content": "sealed"}]});
    let done = json!({"type": "response.output_item.done", "item": {"type": "reasoning", "id": "r"}});
    let reply = read(Api::OpenaiResponses, &sse(&[done, json!({"type": "response.completed", "response": response})]));
    let blocks = reply.unwrap().message.blocks;
    assert!(matches!(&blocks[..], [Block::Thinking { data, .. }] if data["encrypted_content"] == "sealed"));
}

#[tokio::test(start_paused = true)]
async fn keep_alives_of_every_kind_run_out_and_content_does_not() {
    let (model, patience) = (model(Api::OpenaiChat, ""), Duration::from_secs(100));
    for (event, words, seconds) in [
        (": still here", "only keep-alives", 100),
        ("event: ping\ndata: {}", "only keep-alives", 100),
        (r#"data: {"type": "keepalive"}"#, "only keep-alives", 100),
        (r#"data: {"choices": [{"delta": {"role": "assistant", "content": ""}}]}"#, "only keep-alives", 100),
        (r#"data: {"choices": [{"delta": {"content": "a"}}]}"#, "ended before", 300),
    ] {
        let chunks = futures_util::stream::repeat(event).take(10).then(async |event| {
            tokio::time::sleep(Duration::from_secs(30)).await;
            Ok::<_, std::convert::Infallible>(bytes::Bytes::from(format!("{event}\n\n")))
        });
        let (mut events, start) = (sse_stream::SseByteStream::new(Box::pin(chunks)), tokio::time::Instant::now());
        let reader = Reader { model: &model, patience: Some(patience), on_delta: &|_| {} };
        let fault = reader.read(model.api, 24, &mut events).await.unwrap_err();
        assert!(fault.kind == FaultKind::Transient && fault.message.contains(words), "{fault}");
        assert_eq!(start.elapsed().as_secs(), seconds, "{event}");
    }
}

#[test]
fn a_damaged_frame_is_an_error() {
    assert_eq!(Frames::default().translate(&[0, 0]), Ok(String::new()));
    assert!(Frames::default().translate(&[[0, 0, 0, 16].as_slice(), &[0; 12]].concat()).is_err());
}
