//! A request in one shape, whichever API it came by.

use serde_json::Value;

use crate::Dialect;

#[derive(Clone, Debug)]
pub struct Request {
    pub dialect: Dialect,
    pub model: String,
    pub max_tokens: Option<u64>,
    pub system: String,
    /// The names of the tools.
    pub tools: Vec<String>,
    /// They alternate, and the last is the user's.
    pub turns: Vec<Turn>,
    /// The size of the prompt, at four bytes of the body a token.
    pub tokens: u64,
    pub body: Value,
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    /// A digest of all of the prompt, which thinking is signed with.
    pub(crate) digest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    User,
    Assistant,
}

/// Neighbouring messages of one role.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Turn {
    pub role: Role,
    /// The text blocks, joined by line breaks.
    pub text: String,
    pub thinking: String,
    pub calls: Vec<Call>,
    pub results: Vec<ToolResult>,
    /// How many there are, in results too.
    pub images: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub input: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    /// By the flag, or where the API has none, by a text that starts with "Error".
    pub is_error: bool,
}

/// Something that keepon delivered in a tag, such as `<message from="lead">…</message>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    attributes: &'a str,
    pub body: &'a str,
}

impl<'a> Event<'a> {
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        let (_, rest) = self.attributes.split_once(&format!(" {name}=\""))?;
        Some(rest.split_once('"')?.0)
    }

    /// The text of an inner tag, such as `status`.
    pub fn field(&self, tag: &str) -> Option<&'a str> {
        events_in(self.body, tag).first().map(|inner| inner.body)
    }
}

fn events_in<'a>(mut text: &'a str, tag: &str) -> Vec<Event<'a>> {
    let (open, close) = (format!("<{tag}"), format!("</{tag}>"));
    let mut events = Vec::new();
    while let Some((_, rest)) = text.split_once(&open) {
        text = rest;
        if rest.starts_with([' ', '>', '/']) {
            let Some((attributes, rest)) = rest.split_once('>') else { break };
            let inside = if attributes.ends_with('/') { Some(("", rest)) } else { rest.split_once(&close) };
            let Some((body, rest)) = inside else { break };
            events.push(Event { attributes, body: body.trim() });
            text = rest;
        }
    }
    events
}

impl Request {
    /// The NAME of the system prompt's "Your name is NAME.", or nothing.
    pub fn agent(&self) -> &str {
        let name = self.system.split_once("Your name is ").and_then(|(_, rest)| rest.split_whitespace().next());
        name.unwrap_or_default().trim_end_matches('.')
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The text of the last turn, without its tool results.
    pub fn news(&self) -> &str {
        self.turns.last().map_or("", |turn| &turn.text)
    }

    /// All prompts and events, without tool results.
    pub fn heard(&self) -> String {
        self.texts(Role::User).collect::<Vec<_>>().join("\n")
    }

    /// All that the model wrote, without its calls.
    pub fn said(&self) -> String {
        self.texts(Role::Assistant).collect::<Vec<_>>().join("\n")
    }

    /// How many replies the history holds. A brain that goes by this gives a repeated request the same answer.
    pub fn step(&self) -> usize {
        self.texts(Role::Assistant).count()
    }

    pub fn calls(&self) -> Vec<&Call> {
        self.turns.iter().flat_map(|turn| &turn.calls).collect()
    }

    pub fn results(&self) -> Vec<&ToolResult> {
        self.turns.iter().flat_map(|turn| &turn.results).collect()
    }

    /// The results of the last turn.
    pub fn new_results(&self) -> &[ToolResult] {
        self.turns.last().map_or(&[], |turn| &turn.results)
    }

    /// All events with this tag, oldest first.
    pub fn events(&self, tag: &str) -> Vec<Event<'_>> {
        self.texts(Role::User).flat_map(|text| events_in(text, tag)).collect()
    }

    /// The events with this tag in the last turn.
    pub fn new_events(&self, tag: &str) -> Vec<Event<'_>> {
        events_in(self.news(), tag)
    }

    /// The id of the task that was assigned last, and the turns from the one that assigned it.
    pub fn assignment(&self) -> Option<(&str, &[Turn])> {
        self.turns.iter().enumerate().rev().filter(|(_, turn)| turn.role == Role::User).find_map(|(index, turn)| {
            Some((events_in(&turn.text, "task_assigned").last()?.attribute("id")?, &self.turns[index..]))
        })
    }

    /// Whether it asks for a summary of the history.
    pub fn is_compaction(&self) -> bool {
        self.news().contains("<compaction_request>")
    }

    fn texts(&self, role: Role) -> impl Iterator<Item = &str> {
        self.turns.iter().filter(move |turn| turn.role == role).map(|turn| turn.text.as_str())
    }
}
