//! From a stream of server-sent events to a whole reply, or a fault.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};
use tokio::time::{Instant, timeout};

use crate::draft::{Decoder, MAX_DEPTH, OnDelta, depth, list, string};
use crate::{Api, Bill, Fault, Model, Reply, anthropic, chat, fault, responses};

/// The events that say only that the server is still there.
const KEEP_ALIVES: &[&str] =
    &["ping", "keepalive", "keep_alive", "heartbeat", "response.in_progress", "response.queued"];

/// The reply in a whole response body. `max_tokens` is the budget that the request gave.
pub fn assemble(api: Api, model: &Model, max_tokens: u32, sse_bytes: &[u8]) -> Result<Reply, Fault> {
    if let Some(b'{' | b'[' | b'<') = sse_bytes.trim_ascii_start().first() {
        return Err(fault::not_a_stream(model, sse_bytes));
    }
    let mut events = SseByteStream::new(stream::iter([sse_bytes, b"\n\n"].map(Ok::<_, Infallible>)));
    let reader = Reader { model, patience: None, on_delta: &|_| {} };
    let mut reading = std::pin::pin!(reader.read(api, max_tokens, &mut events));
    loop {
        // The bytes are all there, so this is pending only if the parser takes a breath.
        if let Some(reply) = reading.as_mut().now_or_never() {
            return reply;
        }
    }
}

pub(crate) trait Events: Stream<Item = Result<Sse, sse_stream::Error>> + Unpin {}

impl<S: Stream<Item = Result<Sse, sse_stream::Error>> + Unpin> Events for S {}

pub(crate) struct Reader<'a> {
    pub model: &'a Model,
    /// How long a stream may go on with nothing but keep-alives.
    pub patience: Option<Duration>,
    pub on_delta: OnDelta<'a>,
}

impl Reader<'_> {
    /// Reads up to the reply's last event, and no further.
    pub async fn read(&self, api: Api, max_tokens: u32, events: &mut impl Events) -> Result<Reply, Fault> {
        let mut decoder: Box<dyn Decoder> = match api {
            Api::Anthropic => Box::<anthropic::stream::Events>::default(),
            Api::OpenaiChat => Box::<chat::stream::Chunks>::default(),
            Api::OpenaiResponses => Box::new(responses::stream::Events::new(max_tokens)),
        };
        let done = self.feed(&mut *decoder, events).await;
        let bill = decoder.bill();
        let early = || fault::transient(self.model, "the stream ended before the reply did");
        match done.and_then(|done| decoder.finish(done).ok_or_else(early)) {
            Ok(draft) => Ok(draft.into_reply(self.model, bill)),
            Err(fault) => Err(Fault { bill: (bill != Bill::default()).then(|| Box::new(bill)), ..fault }),
        }
    }

    /// Returns whether the stream ended in `[DONE]`.
    async fn feed(&self, decoder: &mut dyn Decoder, events: &mut impl Events) -> Result<bool, Fault> {
        let (model, mut last_content) = (self.model, Instant::now());
        while let Some(sse) = self.next(events, last_content).await? {
            let (name, data) =
                (sse.event.as_deref().unwrap_or_default(), sse.data.as_deref().unwrap_or_default().trim());
            if data == "[DONE]" {
                return Ok(true);
            }
            if data.is_empty() || KEEP_ALIVES.contains(&name) {
                continue;
            }
            let event = match serde_json::from_str::<Value>(data) {
                _ if name == "error" => return Err(fault::classify(model, None, data)),
                Ok(event) if depth(&event) > MAX_DEPTH => Err("an event was nested too deeply".into()),
                parsed => parsed.map_err(|error| format!("the stream held an event that is not JSON ({error})")),
            };
            let event = event.map_err(|cause| fault::transient(model, &cause))?;
            // An event that ends the stream in an error may still say what was used.
            let is_last = decoder.event(&event, self.on_delta);
            if is_error(&event) {
                return Err(fault::classify(model, None, data));
            }
            if is_last {
                break;
            }
            if !is_keep_alive(&event) {
                last_content = Instant::now();
            }
        }
        Ok(false)
    }

    async fn next(&self, events: &mut impl Events, last_content: Instant) -> Result<Option<Sse>, Fault> {
        let next = match self.patience {
            None => events.next().await,
            Some(patience) => {
                let idle =
                    || fault::transient(self.model, &format!("the server sent only keep-alives for {patience:?}"));
                let left = patience.checked_sub(last_content.elapsed()).ok_or_else(idle)?;
                timeout(left, events.next()).await.map_err(|_| idle())?
            }
        };
        next.transpose().map_err(|error| broken(self.model, error))
    }
}

fn is_keep_alive(event: &Value) -> bool {
    let is_blank = |choice: &Value| {
        let mut fields = choice["delta"].as_object().into_iter().flatten();
        fields.all(|(key, value)| key == "role" || value.is_null() || value == "")
    };
    match event["type"].as_str() {
        Some(kind) => KEEP_ALIVES.contains(&kind),
        None => list(&event["choices"]).iter().all(is_blank),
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
