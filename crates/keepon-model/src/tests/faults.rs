//! Error texts as servers word them.

use super::*;
use crate::FaultKind::{
    Account, Amended, Content, Fatal, Image, Invalid, OutputCap, OverMinute, Overflow, Overloaded, RateLimited,
    Thinking, Transient,
};
use crate::fault::classify;
use crate::{Quirk, Reach};

#[test]
fn messages_are_classified() {
    let (overflow, cap) = (|window| Overflow { window }, |most| OutputCap { most: Some(most) });
    let vllm =
        "'max_tokens' is too large: 8000. This model's maximum context length is 8192 tokens and your request has";
    let asked = "This endpoint's maximum context length is 65536 tokens. However, you requested";
    for (status, message, kind) in [
        (400, "prompt is too long: 210000 tokens > 200000 maximum", overflow(Some(200_000))),
        (400, "input token count (9) exceeds the maximum number of tokens allowed (8).", overflow(Some(8))),
        (400, "This model's maximum context length is 131,072 tokens. However", overflow(Some(131_072))),
        (413, "", overflow(None)),
        (400, "max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens", cap(32_000)),
        (400, "max_tokens is too large: 64000. This model supports at most 16384 completion tokens", cap(16_384)),
        (400, "the valid range of max_tokens is [1, 8192]", cap(8192)),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000", cap(10_000)),
        (400, &format!("{vllm} 1000 input tokens (8000 > 8192 - 1000)."), cap(7192)),
        (400, &format!("{vllm} 8000 input tokens (8000 > 8192 - 8000)."), overflow(Some(8192))),
        (
            400,
            &format!("{asked} about 67000 tokens (3000 of text input, 64000 in the output)."),
            OutputCap { most: None },
        ),
        (
            400,
            &format!("{asked} about 67000 tokens (59000 of text input, 8000 in the output)."),
            overflow(Some(65_536)),
        ),
        (400, &format!("{asked} 64000 output tokens and your prompt contains at least 1537"), OutputCap { most: None }),
        (400, "max_tokens参数非法：限制数值范围[1,4096]", cap(4096)),
        (400, "Range of max_tokens should be [1, 4096]", cap(4096)),
        (400, "The maximum tokens you requested exceeds the model limit of 4096.", cap(4096)),
        (429, "Too many tokens: reduce the length of the messages", RateLimited),
        (400, "You have reached your specified workspace API usage limits", Account),
        (400, "`thinking` blocks in the latest assistant message cannot be modified", Thinking),
        (400, "\"thinking.type.enabled\" is not supported for this model", Invalid),
        (404, "Item with id 'rs_1' not found", Thinking),
        (400, "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes", Image),
        (500, "image input is not supported - hint: provide the mmproj", Image),
        (429, "Request too large for gpt-5 in organization o on tokens per min (TPM): Limit 30000", overflow(None)),
        (429, "Rate limit reached for gpt-5 in organization o on tokens per min (TPM): Limit 30000", RateLimited),
        (400, "Prompt exceeds max length", overflow(None)),
        (429, "余额不足或无可用资源包,请充值。", Account),
        (400, "Missing required parameter: 'input[1].id'.", Thinking),
        (
            429,
            "Request too large for m on tokens per min (TPM): Limit 30000, Requested 36,500.",
            OverMinute { limit: 30_000, excess: 6500 },
        ),
        (402, "You requested up to 32000 tokens, but can only afford 5000", cap(5000)),
        (402, "You requested up to 32000 tokens, but can only afford 50", Account),
        (400, "Output blocked by content filtering policy", Content),
        (403, "This model requires moderation. Your input was flagged for violence", Content),
        (500, "The content filter is not available", Transient),
        (400, "This organization has been disabled.", Account),
        (403, "The security token included in the request is expired", Account),
        (400, "The provided model identifier is invalid.", Fatal),
        (400, "Unrecognized request argument supplied: stream_options", Amended(Quirk::NoStreamOptions)),
        (400, "Unknown name \"max_completion_tokens\": Cannot find field.", Amended(Quirk::NoCompletionTokens)),
        (400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", Amended(Quirk::NoEagerInput)),
        (
            400,
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
            Amended(Quirk::ReasoningAlways),
        ),
        (400, "Encrypted content is not supported with this model.", Amended(Quirk::NoEncryptedReasoning)),
        (400, "The encrypted content gAAA could not be verified.", Thinking),
        (503, "Loading model", Transient),
        (404, "model: nope", Fatal),
    ] {
        let body = json!({"error": {"code": status, "message": message}}).to_string();
        assert_eq!(classify(&model(Api::OpenaiChat, ""), Some(status), &body).kind, kind, "{message}");
    }
}

#[test]
fn bodies_of_every_shape_are_read() {
    for (status, body, kind) in [
        (Some(429), json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), Account),
        (Some(400), json!([{"error": {"message": "input is too long"}}]), Overflow { window: None }),
        (Some(400), json!({"error": {"type": "exceed_context_size_error", "n_ctx": 8}}), Overflow { window: Some(8) }),
        (None, json!({"response": {"error": {"code": "insufficient_quota"}}}), Account),
        (None, json!({"type": "error", "code": "invalid_prompt"}), Content),
        (Some(429), json!({"error": {"code": "1309", "message": "?"}}), Account),
        (Some(429), json!({"error": {"code": "1302", "message": "?"}}), RateLimited),
        (Some(400), json!({"error": {"code": 1261}}), Overflow { window: None }),
        (Some(400), json!({"error": {"code": "1301"}}), Content),
        (None, json!({"error": {"type": "throttlingException", "message": "Too many tokens"}}), RateLimited),
        (None, json!({"error": {"type": "modelStreamErrorException"}}), Transient),
        (None, json!({"error": {"type": "validationException"}}), Invalid),
        (None, json!({"error": {"code": "server_is_overloaded"}}), Overloaded),
        (Some(429), json!({"error": {"type": "exceeded_current_quota_error"}}), Account),
        (None, json!({"response": {"error": {"code": "data_residency_mismatch"}}}), Fatal),
        (None, json!({"error": {"code": 429}}), RateLimited),
        (None, json!({"error": "worker died"}), Transient),
    ] {
        assert_eq!(classify(&model(Api::OpenaiChat, ""), status, &body.to_string()).kind, kind, "{body}");
    }
}

#[test]
fn tls_and_proxy_failures_name_their_fix() {
    for (cause, kind, fix) in [
        ("invalid peer certificate: UnknownIssuer", Transient, "SSL_CERT_FILE"),
        ("received corrupt message of type InvalidContentType", Transient, "http://"),
        ("tunnel error: proxy authorization required", Fatal, "password"),
        ("unsupported scheme socks5", Fatal, "SOCKS"),
    ] {
        let fault = crate::fault::unreachable(&model(Api::Anthropic, ""), "https://h", cause);
        assert!(fault.kind == kind && fault.message.contains(fix), "{fault}");
    }
}

#[test]
fn a_message_is_one_short_line() {
    let fault = classify(&model(Api::Anthropic, ""), Some(502), &format!("\x1b[2J\n{SECRET} é").repeat(500));
    assert!(fault.message.len() < 1000 && !fault.message.contains(char::is_control) && !fault.message.contains("sk-"));
}

#[test]
fn retry_after_takes_three_forms() {
    let now = "2026-12-25T12:00:00Z".parse().unwrap();
    for (name, value, millis) in [
        ("retry-after-ms", "250", Some(250)),
        ("retry-after", "Fri, 25 Dec 2026 12:00:07 GMT", Some(7000)),
        ("retry-after", "1e300", Some(86_400_000)),
        ("retry-after", "NaN", None),
    ] {
        let headers = [(name.parse().unwrap(), value.parse().unwrap())].into_iter().collect();
        assert_eq!(crate::http::retry_after(&headers, now), millis.map(Duration::from_millis));
    }
}

#[test]
fn only_what_is_wrong_for_everyone_stops_the_run() {
    for (kind, unproven, proven) in [
        (Transient, Reach::Request, Reach::Request),
        (Content, Reach::Attempt, Reach::Attempt),
        (Invalid, Reach::Run, Reach::Attempt),
        (Account, Reach::Run, Reach::Run),
        (Fatal, Reach::Run, Reach::Run),
    ] {
        assert_eq!([false, true].map(|proven| kind.reach(proven)), [unproven, proven], "{kind:?}");
    }
}
