//! The server's rules and helpers. Its replies are tested against the real client, in keepon-model.

use serde_json::{Value, json};

use crate::{Dialect, Invalid, Request, parse};

fn read(dialect: Dialect, history: Value) -> Result<Request, Invalid> {
    let key = if dialect == Dialect::Responses { "input" } else { "messages" };
    let body =
        json!({"model": "m", "max_tokens": 9, "store": false, "system": "Hi. Your name is w-1. Go.", key: history});
    parse(dialect, body.to_string().as_bytes())
}

#[test]
fn invalid_histories_are_refused() {
    use Dialect::{Chat, Messages, Responses};
    let user = |content: Value| json!({"role": "user", "content": content});
    let model = |content: Value| json!({"role": "assistant", "content": content});
    let hi = user(json!("hi"));
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "t", "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "ok"});
    let text = json!({"type": "text", "text": "x", "cache_control": {}});
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "forged"});
    let cut = json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "t", "arguments": "{"}}]});
    for (dialect, history, reason) in [
        (Messages, json!([]), "must start with"),
        (Messages, json!([hi, model(json!("x"))]), "must end with"),
        (Messages, json!([user(json!(" "))]), "non-empty"),
        (Messages, json!([user(json!([]))]), "non-empty"),
        (Messages, json!([hi, model(json!([call("a")])), hi]), "has results for []"),
        (Messages, json!([user(json!([result]))]), "after the calls []"),
        (Messages, json!([hi, model(json!([call("a")])), user(json!([text, result]))]), "before any text"),
        (Messages, json!([hi, model(json!([call("a"), call("a")]))]), "unique"),
        (Messages, json!([hi, model(json!([call("a.b")]))]), "pattern"),
        (Messages, json!([user(json!([text, text, text, text, text]))]), "maximum of 4"),
        (Messages, json!([hi, model(json!([thinking, text])), hi]), "signature"),
        (Chat, json!([hi, cut]), "JSON object"),
        (Chat, json!([hi, model(Value::Null), hi]), "non-empty"),
        (Responses, json!([hi, {"type": "reasoning", "id": "rs_1"}]), "not found"),
        (Responses, json!([hi, {"type": "reasoning"}, hi]), "following item"),
        (Responses, json!([user(json!([text]))]), "type of content"),
    ] {
        let Invalid(said) = read(dialect, history.clone()).unwrap_err();
        assert!(said.contains(reason), "{history}: {said}");
    }
}

#[test]
fn helpers_find_names_events_and_assignments() {
    let news = "<message_x>no</message_x><message from=\"lead\" id=\"7\">\n<status>ok</status>\n</message>";
    let history = json!([
        {"role": "user", "content": "<task_assigned id=\"a\">A</task_assigned>"},
        {"role": "assistant", "content": "one"},
        {"role": "user", "content": "<task_assigned id=\"b\">B</task_assigned>"},
        {"role": "assistant", "content": "two"},
        {"role": "user", "content": news},
    ]);
    let request = read(Dialect::Messages, history).unwrap();
    assert_eq!((request.agent(), request.step(), request.news(), &*request.said()), ("w-1", 2, news, "one\ntwo"));
    assert_eq!(request.assignment().map(|(id, turns)| (id, turns.len())), Some(("b", 3)));
    assert_eq!((request.events("task_assigned").len(), request.new_events("task_assigned").len()), (2, 0));
    let [mail] = request.new_events("message")[..] else { panic!("one message was sent") };
    assert_eq!((mail.attribute("id"), mail.field("status")), (Some("7"), Some("ok")));
}
