//! The provider that speaks HTTP. It only carries bytes; what they mean is decided elsewhere.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use crate::draft::OnDelta;
use crate::{Api, Block, Delta, Fault, FaultKind, Model, Provider, Reply, Request};
use crate::{assemble, body, client_builder, fault, names};

/// The longest replies take about 40 MiB as Chat chunks.
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Speaks all three APIs, and keeps its connections between requests.
#[derive(Default)]
pub struct Http {
    /// By base URL, each made on first use.
    clients: Mutex<HashMap<String, Client>>,
    /// The models that refused to sum up their reasoning, as OpenAI's do for an organisation that is not verified.
    no_summaries: Mutex<HashSet<String>>,
    /// For an Anthropic key that belongs to a person or a service account, and not to one workspace.
    workspace: Option<HeaderValue>,
}

#[async_trait::async_trait(?Send)]
impl Provider for Http {
    async fn send(&self, request: Request<'_>, on_delta: &dyn for<'d> Fn(Delta<'d>)) -> Result<Reply, Fault> {
        let summaries = !lock(&self.no_summaries).contains(&request.model.name());
        self.exchange(request, summaries, on_delta).await.map_err(|fault| self.learn(request.model, summaries, fault))
    }
}

impl Http {
    pub fn new() -> Self {
        Self::in_workspace(&std::env::var("ANTHROPIC_WORKSPACE_ID").unwrap_or_default())
    }

    pub(crate) fn in_workspace(id: &str) -> Self {
        Self { workspace: HeaderValue::from_str(id.trim()).ok().filter(|id| !id.is_empty()), ..Self::default() }
    }

    async fn exchange(&self, request: Request<'_>, summaries: bool, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let Request { model, stall_timeout, max_tokens, .. } = request;
        let url = endpoint(model)?;
        let server = url.origin().ascii_serialization();
        let mut headers = headers(model)?;
        if let Some(id) = self.workspace.clone().filter(|_| model.provider == "anthropic") {
            headers.insert("anthropic-workspace-id", id);
        }
        let sending = self.client(model)?.post(url).headers(headers).body(body::write(&request, summaries)).send();
        let response = timeout(stall_timeout, sending)
            .await
            .map_err(|_| stalled(model, stall_timeout))?
            .map_err(|error| fault::unreachable(model, &server, &root_cause(&error)))?;
        if !response.status().is_success() {
            return Err(refusal(model, response, stall_timeout).await);
        }
        let kind = header(response.headers(), "content-type").unwrap_or_default();
        let mut reply = if kind.contains("json") || kind.contains("html") {
            assemble(model.api, model, max_tokens, &collect(response, MAX_REPLY_BYTES, stall_timeout).await)?
        } else {
            let mut events = SseByteStream::new(chunks(model.clone(), response, stall_timeout).boxed());
            let reply = assemble::read(model.api, model, max_tokens, &mut events, on_delta).await?;
            release(events).await;
            reply
        };
        restore_names(&mut reply, &request);
        Ok(reply)
    }

    /// Sees to it that a retry does not fail for the same cause.
    fn learn(&self, model: &Model, summaries: bool, fault: Fault) -> Fault {
        if fault.kind == FaultKind::Transient {
            // An HTTP/2 connection outlives its failed requests, so every retry would go down the same dead one.
            lock(&self.clients).remove(&model.base_url);
        } else if summaries && fault.message.contains("reasoning summaries") {
            lock(&self.no_summaries).insert(model.name());
            return fault::transient(model, "this account gets no summaries of reasoning, so keepon stops asking");
        }
        fault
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

/// People paste a base URL with more of the path than it needs, so what is there already is not added again.
pub(crate) fn endpoint(model: &Model) -> Result<Url, Fault> {
    let Some(mut url) = Url::parse(&model.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        let fix =
            format!("Set providers.{}.base_url to an address that starts with https:// or http://.", model.provider);
        return Err(fault::new(model, FaultKind::Fatal, "the base URL is not valid", &fix));
    };
    let base = url.path().trim_end_matches('/');
    let path = match model.api {
        Api::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1")),
        Api::OpenaiChat => format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
        Api::OpenaiResponses => format!("{}/responses", base.trim_end_matches("/responses")),
    };
    url.set_path(&path);
    Ok(url)
}

fn headers(model: &Model) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    if model.api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    let Some(key) = &model.key else { return Ok(headers) };
    let bearer = key.bearer || model.api != Api::Anthropic;
    let (name, scheme) = if bearer { ("authorization", "Bearer ") } else { ("x-api-key", "") };
    let mut value = HeaderValue::try_from([scheme, key.secret.trim()].concat()).map_err(|_| {
        let fix = format!("Set {} to the key alone.", key.variable);
        fault::new(model, FaultKind::Fatal, "the key holds a line break or a control character", &fix)
    })?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(headers)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// The body, within the limits of time and size. A blank line follows it, which servers forget after the last event.
fn chunks(model: Model, response: Response, stall: Duration) -> impl Stream<Item = Result<bytes::Bytes, Fault>> {
    let body = stream::try_unfold((model, response, 0), move |(model, mut response, before)| async move {
        let chunk = timeout(stall, response.chunk()).await.map_err(|_| stalled(&model, stall))?;
        let lost = |error| fault::transient(&model, &format!("the connection was lost ({})", root_cause(&error)));
        let Some(chunk) = chunk.map_err(lost)? else { return Ok(None) };
        let total = before + chunk.len();
        if total > MAX_REPLY_BYTES {
            return Err(fault::transient(&model, &format!("the reply ran past {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        Ok(Some((chunk, (model, response, total))))
    });
    body.chain(stream::iter([Ok(bytes::Bytes::from_static(b"\n\n"))]))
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
        (Some("true"), FaultKind::Fatal) => fault.kind = FaultKind::Transient,
        (Some("false"), FaultKind::RateLimited | FaultKind::Overloaded | FaultKind::Transient) => {
            fault.kind = FaultKind::Fatal;
            fault.message.push_str(" (the provider says that a retry will not help; try later, or another model)");
        }
        _ => {}
    }
    if let Some(id) = header(&headers, "request-id").or(header(&headers, "x-request-id")) {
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
