//! How Bedrock and Vertex wrap the Messages API.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Invalid;
use crate::rules::{Checked, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cloud {
    Bedrock,
    Vertex,
}

/// The cloud whose path this is, and the model that it names.
pub(crate) fn of_path(path: &str) -> Option<(Cloud, &str)> {
    let bedrock = || path.strip_prefix("/model/")?.strip_suffix("/invoke-with-response-stream");
    let vertex = || Some(path.strip_suffix(":streamRawPredict")?.split_once("/publishers/anthropic/models/")?.1);
    bedrock().map(|model| (Cloud::Bedrock, model)).or_else(|| Some((Cloud::Vertex, vertex()?)))
}

/// The body as the plain API would have it.
pub(crate) fn unwrap(cloud: Cloud, model: &str, bytes: &[u8]) -> Checked<Vec<u8>> {
    let mut body: Value = serde_json::from_slice(bytes).map_err(|error| Invalid(format!("not JSON: {error}")))?;
    let version = if cloud == Cloud::Bedrock { "bedrock-2023-05-31" } else { "vertex-2023-10-16" };
    require(body["anthropic_version"] == version, "anthropic_version: Field required")?;
    require(body.get("model").is_none(), "model: Extra inputs are not permitted")?;
    if cloud == Cloud::Bedrock {
        require(body.get("stream").is_none(), "stream: Extra inputs are not permitted")?;
        body["stream"] = true.into();
    }
    body["model"] = model.into();
    Ok(body.to_string().into())
}

/// A server-sent event as one of Bedrock's binary frames.
pub(crate) fn frame(event: &str) -> std::io::Result<Vec<u8>> {
    let data = event.split_once("data: ").map_or("", |(_, data)| data.trim());
    let (kind, name, payload) = match event.starts_with("event: error") {
        true => ("exception", "throttlingException", json!({"message": "Too many tokens, please wait."})),
        false => ("event", "chunk", json!({"bytes": BASE64_STANDARD.encode(data)})),
    };
    let header = |name: String, value: &'static str| Header::new(name, HeaderValue::String(value.into()));
    let headers = vec![header(":message-type".into(), kind), header(format!(":{kind}-type"), name)];
    let mut bytes = Vec::new();
    write_message_to(&Message::new_from_parts(headers, payload.to_string()), &mut bytes)
        .map_err(std::io::Error::other)?;
    Ok(bytes)
}
