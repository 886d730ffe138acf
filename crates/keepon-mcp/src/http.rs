//! The streamable HTTP transport.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Url, redirect};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};

const MAX_RESUMPTIONS: usize = 3;
const MAX_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpError = StreamableHttpError<reqwest::Error>;

pub fn transport(url: &Url, headers: &Headers) -> Result<StreamableHttpClientTransport<Client>, String> {
    // Without a pool, no call is lost to a connection that the server has just closed as idle.
    let builder = keepon_model::client_builder(url.as_str()).pool_max_idle_per_host(0);
    let client = builder.redirect(same_origin()).build().map_err(|error| root_cause(&error))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.clone());
    // By default rmcp tries for ever to resume a stream, so a call would not notice that its server had died.
    let mut resuming = ExponentialBackoff::default();
    resuming.max_times = Some(MAX_RESUMPTIONS);
    config.retry_config = Arc::new(resuming);
    Ok(StreamableHttpClientTransport::with_client(Client(client), config))
}

/// Servers often redirect `/mcp` to `/mcp/`; the entry's headers must not go anywhere else.
fn same_origin() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let same = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        if same && keeps_body && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    })
}

/// rmcp's own text names Rust types and leaves out the cause.
pub fn explain(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<HttpError>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => error.error.to_string(),
    }
}

fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |&error| error.source()).last();
    root.map_or_else(|| error.to_string(), |root| format!("the request failed: {root}"))
}

/// Fails a request that is answered by an error without an id. Many servers answer so when they have forgotten
/// the session; rmcp would drop the error, and leave the call waiting until its deadline.
#[derive(Clone)]
pub struct Client(reqwest::Client);

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let is_request = matches!(message, JsonRpcMessage::Request(_));
        match self.0.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Json(JsonRpcMessage::Error(reply), _) if is_request && reply.id.is_none() => {
                Err(StreamableHttpError::UnexpectedServerResponse(reply.error.message))
            }
            response => Ok(response),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}
