//! The provider that speaks HTTP. It only carries bytes; what they mean is decided elsewhere.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use crate::assemble::Reader;
use crate::draft::OnDelta;
use crate::frames::Frames;
use crate::keyring::Keyring;
use crate::quirks::Quirks;
use crate::{Block, Delta, Fault, FaultKind, Key, KeyCommand, KeySource, Model, Provider, Reply, Request};
use crate::{address, assemble, body, client_builder, fault, names};

/// The longest replies take about 40 MiB as Chat chunks.
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// How many stall timeouts a reply may take with nothing but keep-alives.
const STALLS_OF_KEEP_ALIVES: u32 = 4;

/// Speaks all three APIs, and keeps its connections between requests.
#[derive(Default)]
pub struct Http {
    /// By base URL, each made on first use.
    clients: Mutex<HashMap<String, Client>>,
    /// By model: the quirks of the table, and those that its server's refusals have named.
    quirks: Mutex<HashMap<String, Quirks>>,
    keys: Keyring,
}

#[async_trait::async_trait(?Send)]
impl Provider for Http {
    async fn authorise(&self, model: &Model) -> Result<Vec<String>, Fault> {
        let Some(command) = key_command(model) else { return Ok(Vec::new()) };
        let new = self.keys.renew(model, command, Timestamp::now()).await?;
        Ok(new.iter().flat_map(|secret| secret.parts()).map(String::from).collect())
    }

    async fn send(&self, request: Request<'_>, on_delta: &dyn for<'d> Fn(Delta<'d>)) -> Result<Reply, Fault> {
        let Some(command) = key_command(request.model) else { return self.send_and_learn(request, on_delta).await };
        let Some((secret, key)) = self.keys.current(command).await.zip(request.model.key.clone()) else {
            return Err(fault::new(request.model, FaultKind::StaleKey, "the key command has not run yet", ""));
        };
        let key = Some(Key { source: KeySource::Given(secret.clone()), ..key });
        let model = &Model { key, ..request.model.clone() };
        match self.send_and_learn(Request { model, ..request }, on_delta).await {
            Err(fault) if fault.kind == FaultKind::Account => {
                self.keys.refused(command, &secret).await;
                Err(Fault { kind: FaultKind::StaleKey, ..fault })
            }
            outcome => outcome,
        }
    }
}

impl Http {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sees to it that a retry does not fail for the same cause.
    async fn send_and_learn(&self, request: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let model = request.model;
        let quirks = *lock(&self.quirks).entry(model.name()).or_insert_with(|| Quirks::of(model));
        self.exchange(request, quirks, on_delta).await.map_err(|mut fault| {
            match fault.kind {
                // An HTTP/2 connection outlives its failed requests, so every retry would go down the same dead one.
                FaultKind::Transient => drop(lock(&self.clients).remove(&model.base_url)),
                FaultKind::Amended(quirk) if quirks.has(quirk) => fault.kind = FaultKind::Invalid,
                FaultKind::Amended(quirk) => {
                    lock(&self.quirks).entry(model.name()).and_modify(|known| *known = known.and(quirk));
                }
                _ => {}
            }
            fault
        })
    }

    async fn exchange(&self, request: Request<'_>, quirks: Quirks, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let Request { model, stall_timeout, max_tokens, .. } = request;
        let (url, body) = (address::endpoint(model)?, body::write(&request, quirks));
        let server = url.origin().ascii_serialization();
        let headers = address::headers(model, &url, &body, SystemTime::now())?;
        let response = timeout(stall_timeout, self.client(model)?.post(url).headers(headers).body(body).send())
            .await
            .map_err(|_| stalled(model, stall_timeout))?
            .map_err(|error| fault::unreachable(model, &server, &root_cause(&error)))?;
        if !response.status().is_success() {
            return Err(refusal(model, response, stall_timeout).await);
        }
        let patience = stall_timeout.saturating_mul(STALLS_OF_KEEP_ALIVES);
        let kind = header(response.headers(), "content-type").unwrap_or_default();
        let mut reply = if kind.contains("json") || kind.contains("html") {
            let body = timeout(patience, collect(response, MAX_REPLY_BYTES, stall_timeout)).await;
            assemble(model.api, model, max_tokens, &body.map_err(|_| stalled(model, patience))?)?
        } else {
            let mut events = SseByteStream::new(event_bytes(model, response, stall_timeout));
            let reader = Reader { model, patience: Some(patience), on_delta };
            let reply = reader.read(model.api, max_tokens, &mut events).await?;
            release(events).await;
            reply
        };
        restore_names(&mut reply, &request);
        Ok(reply)
    }

    fn client(&self, model: &Model) -> Result<Client, Fault> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&model.base_url) {
            return Ok(client.clone());
        }
        let client = client_builder(&model.base_url).connect_timeout(CONNECT_TIMEOUT).build().map_err(|error| {
            let fix = "Install the system's root certificates, or name a file of them in SSL_CERT_FILE.";
            fault::new(model, FaultKind::Fatal, &format!("HTTPS cannot be set up ({})", root_cause(&error)), fix)
        })?;
        clients.insert(model.base_url.clone(), client.clone());
        Ok(client)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key_command(model: &Model) -> Option<&KeyCommand> {
    match &model.key.as_ref()?.source {
        KeySource::Command(command) => Some(command),
        KeySource::Given(_) => None,
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// The body as server-sent events. A blank line follows it, which servers forget after the last event.
fn event_bytes(model: &Model, response: Response, stall: Duration) -> BoxStream<'static, Result<Bytes, Fault>> {
    let is_framed = header(response.headers(), "content-type").is_some_and(|kind| kind.contains("amazon.eventstream"));
    let body = chunks(model.clone(), response, stall);
    if !is_framed {
        return body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])).boxed();
    }
    let (model, mut frames) = (model.clone(), Frames::default());
    let translate = move |chunk: Result<Bytes, Fault>| match frames.translate(&chunk?) {
        Ok(events) => Ok(events.into()),
        Err(cause) => Err(fault::transient(&model, &format!("a frame of the stream could not be read ({cause})"))),
    };
    body.map(translate).boxed()
}

/// The body, within the limits of time and size.
fn chunks(model: Model, response: Response, stall: Duration) -> impl Stream<Item = Result<Bytes, Fault>> {
    stream::try_unfold((model, response, 0), move |(model, mut response, before)| async move {
        let chunk = timeout(stall, response.chunk()).await.map_err(|_| stalled(&model, stall))?;
        let lost = |error| fault::transient(&model, &format!("the connection was lost ({})", root_cause(&error)));
        let Some(chunk) = chunk.map_err(lost)? else { return Ok(None) };
        let total = before + chunk.len();
        if total > MAX_REPLY_BYTES {
            return Err(fault::transient(&model, &format!("the reply ran past {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        Ok(Some((chunk, (model, response, total))))
    })
}

/// A connection is used again only once its body has been read to the end, which a server may put off for ever.
async fn release(rest: impl Stream + Send + 'static) {
    tokio::spawn(timeout(DRAIN_TIMEOUT, rest.count()));
    // If the end has arrived already, these turns of the runtime have the connection back before the next request.
    for _ in 0..3 {
        tokio::task::yield_now().await;
    }
}

/// As much of a body as comes without trouble.
async fn collect(mut response: Response, limit: usize, stall: Duration) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Ok(Some(chunk))) = timeout(stall, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

async fn refusal(model: &Model, response: Response, stall: Duration) -> Fault {
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = timeout(stall, collect(response, MAX_ERROR_BYTES, stall)).await.unwrap_or_default();
    let mut fault = fault::classify(model, Some(status), &String::from_utf8_lossy(&body));
    fault.retry_after = retry_after(&headers, Timestamp::now());
    match (header(&headers, "x-should-retry"), fault.kind) {
        (Some("true"), FaultKind::Fatal | FaultKind::Invalid) => fault.kind = FaultKind::Transient,
        (Some("false"), FaultKind::RateLimited | FaultKind::Overloaded | FaultKind::Transient) => {
            fault.kind = FaultKind::Fatal;
            fault.message.push_str(" (the provider says that a retry will not help; try later, or another model)");
        }
        // A server that says when to come back expects the trouble to pass, as OpenRouter does with some 402s.
        (None | Some("true"), FaultKind::Account | FaultKind::Fatal | FaultKind::Invalid)
            if fault.retry_after.is_some() && status >= 400 =>
        {
            fault.kind = FaultKind::RateLimited;
        }
        _ => {}
    }
    if let Some(id) = ["request-id", "x-request-id", "x-amzn-requestid"].iter().find_map(|name| header(&headers, name))
    {
        fault.message = format!("{} [request {}]", fault.message, fault::one_line(model, id));
    }
    fault
}

pub(crate) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(now).as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_RETRY_AFTER.as_secs_f64())).ok()
}

fn stalled(model: &Model, stall: Duration) -> Fault {
    fault::transient(model, &format!("the server sent nothing for {stall:?}"))
}

/// The outer errors hold the URL, whose query could hold a key, and say little.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| "no reason given".into(), ToString::to_string)
}

fn restore_names(reply: &mut Reply, request: &Request) {
    let tools = names::tools(request.tools);
    for block in &mut reply.message.blocks {
        if let Block::Call(call) = block
            && let Some(tool) = tools.iter().find(|tool| tool.name == call.name)
        {
            call.name.clone_from(&tool.spec.name);
        }
    }
}
