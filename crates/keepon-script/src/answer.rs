//! What a brain can answer.

use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Answer {
    Reply(Reply),
    Status(Status),
    /// The first half of a reply's events, and then trouble.
    Broken(Break, Reply),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    /// The connection closes in the middle of the body.
    Cut,
    /// The body ends in good order, but too soon.
    Eof,
    /// An error event comes.
    Error,
    /// Nothing more comes, until the client hangs up.
    Stall,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    /// It is signed, and refused if it comes back changed or after a changed history.
    pub thinking: String,
    /// Names and arguments. The arguments go out as they are, JSON or not; the server makes the ids.
    pub calls: Vec<(String, String)>,
    /// It stops as if the output budget had run out.
    pub truncated: bool,
    /// In Chat Completions it comes with no usage, as from some compatible servers.
    pub uncounted: bool,
}

/// An HTTP error, with a body in the shape of the API.
#[derive(Clone, Debug)]
pub struct Status {
    pub code: u16,
    pub kind: String,
    pub message: String,
    pub headers: Vec<(String, String)>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(name: &str, input: Value) -> Self {
        Self::default().and_call(name, input)
    }

    pub fn and_call(mut self, name: &str, input: Value) -> Self {
        self.calls.push((name.into(), input.to_string()));
        self
    }

    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        Self { thinking: thinking.into(), ..self }
    }

    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }
}

impl Status {
    pub fn new(code: u16, kind: &str, message: &str) -> Self {
        Self { code, kind: kind.into(), message: message.into(), headers: Vec::new() }
    }

    pub fn overloaded() -> Self {
        Self::new(529, "overloaded_error", "Overloaded")
    }

    pub fn rate_limited() -> Self {
        Self::new(429, "rate_limit_error", "Too many requests")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}
