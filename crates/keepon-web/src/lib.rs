//! Fetching a web page as Markdown, and posting a notification.

mod body;
mod error;
mod markdown;
#[cfg(test)]
mod tests;
mod webhook;

use std::time::Duration;

use body::Body;
use mime::Mime;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, Url, redirect};
use tokio::sync::oneshot;

use crate::error::TIME_LIMIT;
pub use error::Error;
pub use webhook::Webhook;

const MAX_BYTES: usize = 5_000_000;
/// The converter recurses. Only the part of a stack that is used takes memory.
const CONVERTER_STACK: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fetched {
    Page(String),
    /// An absolute http or https URL, which has not been asked for.
    Redirect(String),
}

/// Makes one request. A redirect is returned and not followed, so that the caller can judge where it leads.
pub async fn fetch(url: &str) -> Result<Fetched, Error> {
    fetch_within(url, TIME_LIMIT).await
}

async fn fetch_within(url: &str, limit: Duration) -> Result<Fetched, Error> {
    let url = allowed(Url::parse(url).map_err(|error| Error::NotAUrl(error.to_string()))?)?;
    tokio::time::timeout(limit, get(url)).await.map_err(|_| Error::TimedOut)?
}

fn allowed(url: Url) -> Result<Url, Error> {
    match url.scheme() {
        "http" | "https" if url.username().is_empty() && url.password().is_none() => Ok(url),
        "http" | "https" => Err(Error::Credentials),
        _ => Err(Error::Scheme),
    }
}

async fn get(url: Url) -> Result<Fetched, Error> {
    let client = keepon_model::client_builder(url.as_str()).redirect(redirect::Policy::none()).build()?;
    let response = client.get(url).header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8").send().await?;
    match response.status().as_u16() {
        200..=299 => convert(read(response).await?).await.map(Fetched::Page),
        301..=303 | 307 | 308 => {
            let target = header(&response, LOCATION).and_then(|location| response.url().join(&location).ok());
            let target = target.and_then(|target| allowed(target).ok()).ok_or(Error::BadRedirect)?;
            Ok(Fetched::Redirect(target.into()))
        }
        _ => Err(Error::Status(response.status())),
    }
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

async fn read(mut response: Response) -> Result<Body, Error> {
    let declared = header(&response, CONTENT_TYPE).and_then(|value| value.parse::<Mime>().ok());
    let media_type = declared.unwrap_or(mime::APPLICATION_OCTET_STREAM);
    if body::is_binary(&media_type) {
        return Err(Error::Binary(media_type.essence_str().to_owned()));
    }
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    let whole = bytes.len() <= MAX_BYTES;
    bytes.truncate(MAX_BYTES);
    Ok(Body { media_type, bytes, whole })
}

/// Works on a thread of its own, as all agents share the runtime's, and the blocking pool's stacks are small.
async fn convert(body: Body) -> Result<String, Error> {
    let (sender, receiver) = oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(CONVERTER_STACK);
    thread.spawn(move || drop(sender.send(body.to_text()))).map_err(|_| Error::Conversion)?;
    receiver.await.map_err(|_| Error::Conversion)?
}
