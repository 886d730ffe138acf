//! The body of a request, written straight from the borrowed history.

use serde::{Serialize, Serializer};

use crate::quirks::Quirks;
use crate::{Api, Image, Request, anthropic, chat, names, repair, responses};

/// The JSON to send. It is valid for any history.
pub fn request_body(request: &Request) -> Vec<u8> {
    write(request, Quirks::of(request.model))
}

pub(crate) fn write(request: &Request, quirks: Quirks) -> Vec<u8> {
    let tools = names::tools(request.tools);
    let turns = repair::repair(request, &tools);
    let body = match request.model.api {
        Api::Anthropic => serde_json::to_vec(&anthropic::request::body(request, &tools, &turns, quirks)),
        Api::OpenaiChat => serde_json::to_vec(&chat::request::body(request, &tools, &turns, quirks)),
        Api::OpenaiResponses => serde_json::to_vec(&responses::request::body(request, &tools, &turns, quirks)),
    };
    // Writing to memory fails only on a map with keys that are not strings, and there is none.
    body.unwrap_or_default()
}

/// OpenAI takes 64 characters at most.
pub(crate) fn cache_key<'a>(request: &Request<'a>) -> Option<&'a str> {
    let key = request.cache_key;
    Some(&key[key.ceil_char_boundary(key.len().saturating_sub(64))..]).filter(|key| !key.is_empty())
}

pub(crate) struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.data))
    }
}

/// JSON inside a string, as the OpenAI APIs want arguments.
pub(crate) struct Quoted<'a>(pub &'a serde_json::Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self.0)
    }
}
