//! From a stream of server-sent events to a whole reply, or a fault.

use std::convert::Infallible;

use futures_util::{FutureExt, Stream, StreamExt, stream};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use crate::draft::{Decoder, MAX_DEPTH, OnDelta, depth, string};
use crate::{Api, Fault, Model, Reply, anthropic, chat, fault, responses};

/// The reply in a whole response body. `max_tokens` is the budget that the request gave.
pub fn assemble(api: Api, model: &Model, max_tokens: u32, sse_bytes: &[u8]) -> Result<Reply, Fault> {
    if let Some(b'{' | b'[' | b'<') = sse_bytes.trim_ascii_start().first() {
        return Err(fault::not_a_stream(model, sse_bytes));
    }
    let mut events = SseByteStream::new(stream::iter([sse_bytes, b"\n\n"].map(Ok::<_, Infallible>)));
    let mut reading = std::pin::pin!(read(api, model, max_tokens, &mut events, &|_| {}));
    loop {
        // The bytes are all there, so this is pending only if the parser takes a breath.
        if let Some(reply) = reading.as_mut().now_or_never() {
            return reply;
        }
    }
}

/// Reads up to the reply's last event, and no further.
pub(crate) async fn read(
    api: Api,
    model: &Model,
    max_tokens: u32,
    events: &mut (impl Stream<Item = Result<Sse, sse_stream::Error>> + Unpin),
    on_delta: OnDelta<'_>,
) -> Result<Reply, Fault> {
    let mut decoder: Box<dyn Decoder> = match api {
        Api::Anthropic => Box::<anthropic::stream::Events>::default(),
        Api::OpenaiChat => Box::<chat::stream::Chunks>::default(),
        Api::OpenaiResponses => Box::new(responses::stream::Events::new(max_tokens)),
    };
    let mut done = false;
    while let Some(sse) = events.next().await {
        let sse = sse.map_err(|error| broken(model, error))?;
        let data = sse.data.as_deref().unwrap_or_default().trim();
        if data.is_empty() || sse.event.as_deref() == Some("ping") {
            continue;
        }
        done = data == "[DONE]";
        if done || decoder.event(&parse(model, sse.event.as_deref(), data)?, on_delta) {
            break;
        }
    }
    let draft = decoder.finish(done).ok_or_else(|| fault::transient(model, "the stream ended before the reply did"))?;
    Ok(draft.into_reply(model))
}

fn parse(model: &Model, name: Option<&str>, data: &str) -> Result<Value, Fault> {
    match serde_json::from_str::<Value>(data) {
        _ if name == Some("error") => Err(fault::classify(model, None, data)),
        Err(error) => Err(fault::transient(model, &format!("the stream held an event that is not JSON ({error})"))),
        Ok(event) if is_error(&event) => Err(fault::classify(model, None, data)),
        Ok(event) if depth(&event) > MAX_DEPTH => Err(fault::transient(model, "an event was nested too deeply")),
        Ok(event) => Ok(event),
    }
}

fn is_error(event: &Value) -> bool {
    let finish_reason = string(&event["choices"][0]["finish_reason"]);
    event["error"].is_object()
        || !string(&event["error"]).is_empty()
        || event["object"] == "error"
        || event["response"]["status"] == "failed"
        || matches!(string(&event["type"]), "error" | "response.failed")
        || matches!(finish_reason, "error" | "abort" | "network_error" | "insufficient_system_resource")
}

fn broken(model: &Model, error: sse_stream::Error) -> Fault {
    let cause = match error {
        sse_stream::Error::Body(cause) => match cause.downcast::<Fault>() {
            Ok(fault) => return *fault,
            Err(cause) => cause.to_string(),
        },
        other => other.to_string(),
    };
    fault::transient(model, &format!("the stream could not be read ({cause})"))
}
