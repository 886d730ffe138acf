//! The body of a request.

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::to_writer;
use serde_json::value::RawValue;

use crate::quirks::Quirks;
use crate::{Api, Image, Request, anthropic, chat, names, repair, responses};

/// About what ours take, so that the body is seldom moved as it grows.
const BYTES_A_TOOL: usize = 512;

/// The JSON to send. It is valid for any history.
pub fn request_body(request: &Request) -> Vec<u8> {
    write(request, Quirks::of(request.model))
}

pub(crate) fn write(request: &Request, quirks: Quirks) -> Vec<u8> {
    // Writing to memory fails only on a map with keys that are not strings, and there is none.
    try_to_write(request, quirks).unwrap_or_default()
}

fn try_to_write(request: &Request, quirks: Quirks) -> serde_json::Result<Vec<u8>> {
    let tools = names::tools(request.tools);
    let turns = repair::repair(request, &tools);
    let (api, written) = (request.model.api, request.written);
    let form = (api, quirks);
    let turns = match api {
        Api::Anthropic => {
            written.update(form, &turns, |turn, is_recent| vec![anthropic::request::message(turn, is_recent, quirks)])
        }
        Api::OpenaiChat => written.update(form, &turns, |turn, _| chat::request::messages(turn, quirks)),
        Api::OpenaiResponses => written.update(form, &turns, |turn, _| responses::request::items(turn)),
    }?;
    let items: Vec<_> = turns.iter().flat_map(|turn| &turn.items).map(Box::as_ref).collect();
    let size: usize = items.iter().map(|item| item.get().len() + 1).sum();
    let mut body = Vec::with_capacity(size + request.system.len() + BYTES_A_TOOL * (tools.len() + 1));
    match api {
        Api::Anthropic => to_writer(&mut body, &anthropic::request::body(request, &tools, items, quirks)),
        Api::OpenaiChat => to_writer(&mut body, &chat::request::body(request, &tools, items, quirks)),
        Api::OpenaiResponses => to_writer(&mut body, &responses::request::body(request, &tools, items, quirks)),
    }?;
    Ok(body)
}

/// OpenAI takes 64 characters at most.
pub(crate) fn cache_key<'a>(request: &Request<'a>) -> Option<&'a str> {
    let key = request.cache_key;
    Some(&key[key.ceil_char_boundary(key.len().saturating_sub(64))..]).filter(|key| !key.is_empty())
}

/// A list that begins with an item of its own, if there is one, before those that are written already.
pub(crate) struct Items<'a, First>(pub Option<First>, pub Vec<&'a RawValue>);

impl<First: Serialize> Serialize for Items<'_, First> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        self.0.iter().try_for_each(|first| list.serialize_element(first))?;
        self.1.iter().try_for_each(|item| list.serialize_element(item))?;
        list.end()
    }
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
