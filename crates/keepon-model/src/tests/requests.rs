//! What differs between models and providers in a request, and what it costs.

use serde_json::Value;

use super::*;
use crate::{Price, Usage, builtin_provider, request_body};

fn builtin(name: &str) -> Model {
    let (provider, id) = name.split_once('/').unwrap();
    let info = builtin_provider(provider).unwrap();
    Model::known(provider, id, info.api, info.base_url.unwrap_or("https://cloud.test"))
}

fn body(model: &Model, history: &[Message]) -> Value {
    serde_json::from_slice(&request_body(&request(model, &[tool("bash")], history))).unwrap()
}

#[test]
fn options_go_only_where_they_are_taken() {
    let history = [prompt("a"), assistant("x/y", vec![Block::text("b")]), prompt("c")];
    for (name, effort, pointer, expected) in [
        ("anthropic/claude-opus-5-6", None, "/thinking/type", json!("adaptive")),
        ("anthropic/claude-opus-5-6", Some("max"), "/output_config/effort", json!("max")),
        ("anthropic/claude-haiku-4-5-20251001", Some("max"), "/thinking/budget_tokens", json!(4000)),
        ("anthropic/claude-haiku-4-5", Some("max"), "/output_config", Value::Null),
        ("anthropic/unknown", None, "/thinking", Value::Null),
        ("anthropic/unknown", None, "/messages/0/content/0/cache_control/type", json!("ephemeral")),
        ("kimi/k", None, "/cache_control/type", json!("ephemeral")),
        ("openai/gpt-6.2-sol", Some("low"), "/reasoning/effort", json!("low")),
        ("openai/unknown", None, "/reasoning", Value::Null),
        ("anthropic/claude-opus-4-5", Some("high"), "/thinking/type", json!("enabled")),
        ("anthropic/claude-opus-4-5", Some("high"), "/output_config/effort", json!("high")),
        ("anthropic/claude-opus-5-6", None, "/tools/0/eager_input_streaming", json!(true)),
        ("foundry/claude-opus-5-6", None, "/tools/0/eager_input_streaming", Value::Null),
        ("openai/gpt-4.1", None, "/reasoning", Value::Null),
        ("openai/gpt-4.1", None, "/include", Value::Null),
        ("azure/mine", None, "/input/0/role", json!("developer")),
        ("azure/mine", None, "/instructions", Value::Null),
        ("openrouter/~anthropic/claude-opus-latest", None, "/cache_control/type", json!("ephemeral")),
        ("openrouter/z-ai/glm-5.3", None, "/cache_control", Value::Null),
        ("openai/unknown", None, "/input/2", json!({"type": "message", "role": "assistant", "content": "b"})),
        ("deepseek/deepseek-flash", None, "/messages/2/reasoning_content", json!("")),
        ("ollama/q", None, "/messages/2", json!({"role": "assistant", "content": "b"})),
    ] {
        let model = Model { effort: effort.map(Into::into), ..builtin(name) };
        assert_eq!(body(&model, &history).pointer(pointer).unwrap_or(&Value::Null), &expected, "{name} {pointer}");
    }
}

#[test]
fn opaque_fields_go_back_to_their_vendor_only() {
    let extra = Some(json!({"extra_content": "OPAQUE", "phase": "OPAQUE"}));
    for (name, other, data, count) in [
        ("anthropic/a", "kimi/a", json!({"type": "novel", "data": "OPAQUE"}), 1),
        ("openai/a", "azure/a", json!({"type": "reasoning", "id": "OPAQUE", "encrypted_content": "OPAQUE"}), 2),
        ("openrouter/google/a", "openrouter/openai/a", json!({"reasoning_details": ["OPAQUE"]}), 3),
    ] {
        let blocks = vec![
            Block::Thinking { text: String::new(), data },
            Block::Text { text: "hi".into(), extra: extra.clone() },
            Block::Call(Call { extra: extra.clone(), ..call("a", "bash") }),
        ];
        let sent =
            |origin| body(&builtin(name), &[assistant(origin, blocks.clone())]).to_string().matches("OPAQUE").count();
        assert_eq!((sent(name), sent(other)), (count, 0), "{name}");
    }
}

#[test]
fn base_urls_may_hold_part_of_the_path() {
    for (api, base, url) in [
        (Api::Anthropic, "http://h/anthropic/", Some("http://h/anthropic/v1/messages")),
        (Api::Anthropic, "http://h/v1", Some("http://h/v1/messages")),
        (Api::OpenaiChat, "http://h/v1/chat/completions", Some("http://h/v1/chat/completions")),
        (Api::OpenaiResponses, "https://h/v1?v=1", Some("https://h/v1/responses?v=1")),
        (Api::OpenaiChat, "localhost:8080", None),
    ] {
        assert_eq!(crate::address::endpoint(&model(api, base)).ok().map(String::from).as_deref(), url);
    }
}

#[test]
fn a_long_prompt_costs_more_at_the_list_price_only() {
    let sol = builtin("openai/gpt-6.2-sol");
    let flat = Model { price: Some(Price::new(1.0, 1.0, None, None)), ..sol.clone() };
    let (astra, routed) = (builtin("openai/gpt-6.3-astra"), builtin("openrouter/anthropic/claude-opus-5.6"));
    for (model, cache_read, dollars) in
        [(&sol, 0, 1.2), (&sol, 200_000, 1.94), (&flat, 200_000, 0.4), (&astra, 200_000, 7.76), (&routed, 0, 2.4)]
    {
        let usage = Usage { input: 100_000, output: 100_000, cache_read, cache_write: 0 };
        assert!((model.cost(usage) - dollars).abs() < 1e-9, "{}", model.cost(usage));
    }
}

#[test]
fn a_quirk_follows_the_domain_and_not_a_word_in_the_address() {
    for (base, field) in [
        ("https://mine.cognitiveservices.azure.com/openai/v1", "max_completion_tokens"),
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://openai.example.com/v1", "max_tokens"),
        ("https://notopenai.com/v1", "max_tokens"),
    ] {
        assert_eq!(body(&model(Api::OpenaiChat, base), &[])[field], 8000, "{base}");
    }
}

#[test]
fn gemini_gets_a_placeholder_for_the_first_call_that_it_did_not_sign() {
    let signed = Call { extra: Some(json!({"extra_content": "mine"})), ..call("c", "bash") };
    let foreign = assistant("x/y", ["a", "b"].map(|id| Block::Call(call(id, "bash"))).into());
    let body = body(&builtin("gemini/any"), &[foreign, assistant("gemini/any", vec![Block::Call(signed)])]);
    let messages = body["messages"].as_array().unwrap().iter();
    let sent: Vec<_> =
        messages.filter_map(|it| it["tool_calls"].as_array()).flatten().map(|it| &it["extra_content"]).collect();
    let placeholder = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
    assert_eq!(sent, [&placeholder, &Value::Null, &json!("mine")]);
}
