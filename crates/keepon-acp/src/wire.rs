//! From the client's bytes to JSON-RPC messages, one a line.

use std::io::{BufRead, Read};

use agent_client_protocol_schema::v1::{Error, ErrorCode, RequestId};
use serde::Deserialize;
use serde_json::Value;

use crate::error::{failed, with_code};

/// Room for the longest prompt, and for several images.
pub const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response {
        id: RequestId,
        outcome: Result<Value, Error>,
    },
    /// What the client is to be told of a line that is none of those.
    Wrong {
        id: RequestId,
        error: Error,
    },
}

/// The next message, or `None` at the end of the input. No more than `most` bytes of a line are ever kept.
pub fn read(input: &mut impl BufRead, most: usize) -> Option<Incoming> {
    loop {
        let mut line = Vec::new();
        // The longest line may still have a byte order mark, and a CRLF.
        input.by_ref().take(most as u64 + 5).read_until(b'\n', &mut line).ok().filter(|count| *count > 0)?;
        let is_cut = line.len() == most + 5 && !line.ends_with(b"\n");
        if is_cut {
            input.skip_until(b'\n').ok()?;
        }
        let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii();
        if is_cut || text.len() > most {
            let why = format!("a line may have {} MiB at most. Put the content in a file, and name that", most >> 20);
            return Some(wrong(RequestId::Null, why));
        } else if !text.is_empty() {
            return Some(parse(text));
        }
    }
}

fn wrong(id: RequestId, why: impl std::fmt::Display) -> Incoming {
    Incoming::Wrong { id, error: with_code(ErrorCode::InvalidRequest, why) }
}

fn parse(line: &[u8]) -> Incoming {
    let mut message = match serde_json::from_slice(line) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return wrong(RequestId::Null, "a line must be one JSON object; send a batch as one message a line"),
        Err(cause) => {
            let error = with_code(ErrorCode::ParseError, format!("the line is not JSON: {cause}"));
            return Incoming::Wrong { id: RequestId::Null, error };
        }
    };
    let Ok(id) = message.remove("id").map(RequestId::deserialize).transpose() else {
        return wrong(RequestId::Null, "`id` must be a string or a whole number");
    };
    if message.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return wrong(id.unwrap_or(RequestId::Null), "`jsonrpc` must be \"2.0\"");
    }
    let params =
        message.remove("params").filter(|params| !params.is_null()).unwrap_or(Value::Object(Default::default()));
    match (message.remove("method"), id, message.remove("result"), message.remove("error")) {
        (Some(Value::String(method)), Some(id), ..) => Incoming::Request { id, method, params },
        (Some(Value::String(method)), None, ..) => Incoming::Notification { method, params },
        (None, Some(id), _, Some(error)) if !error.is_null() => {
            Incoming::Response { id, outcome: Err(Error::deserialize(&error).unwrap_or_else(|_| failed(error))) }
        }
        (None, Some(id), Some(result), _) => Incoming::Response { id, outcome: Ok(result) },
        (_, id, ..) => wrong(id.unwrap_or(RequestId::Null), "a message needs a `method`, or an `id` and a `result`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(input: &str, most: usize) -> Vec<String> {
        let mut input = input.as_bytes();
        let kind = |message| match message {
            Incoming::Request { id, method, .. } => format!("{id} {method}"),
            Incoming::Notification { method, .. } => method,
            Incoming::Response { id, outcome } => format!("{id} {}", outcome.is_ok()),
            Incoming::Wrong { id, error } => format!("{id} {}", i32::from(error.code)),
        };
        std::iter::from_fn(|| read(&mut input, most)).map(kind).collect()
    }

    #[test]
    fn each_line_is_a_message_or_an_error() {
        for (line, expected) in [
            (r#"{"jsonrpc":"2.0","id":"a","method":"session/new","params":{"cwd":"/a"}}"#, "a session/new"),
            (r#"{"jsonrpc":"2.0","method":"session/cancel"}"#, "session/cancel"),
            (r#"{"jsonrpc":"2.0","id":1,"result":null,"error":null}"#, "1 true"),
            (r#"{"jsonrpc":"2.0","id":1,"error":"no"}"#, "1 false"),
            (r#"{"jsonrpc":"2.0","id":1,"method":7}"#, "1 -32600"),
            (r#"{"jsonrpc":"2.0","id":[],"method":"a"}"#, "null -32600"),
            (r#"{"id":1,"method":"a"}"#, "1 -32600"),
            ("[]", "null -32600"),
            ("{", "null -32700"),
            (&"[".repeat(900), "null -32700"),
        ] {
            for input in [line.into(), format!("\u{feff}{line}\r\n\r\n")] {
                assert_eq!(kinds(&input, 1000), [expected], "{input}");
            }
        }
    }

    #[test]
    fn a_long_line_costs_only_itself() {
        let line = r#"{"jsonrpc":"2.0","method":"a"}"#;
        assert_eq!(kinds(&format!("\u{feff}{line}\r\n"), line.len()), ["a"]);
        for extra in 1..10 {
            let input = format!("{}\n{line}\n", "x".repeat(line.len() + extra));
            assert_eq!(kinds(&input, line.len()), ["null -32600", "a"]);
        }
    }
}
