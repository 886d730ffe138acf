//! One session's messages. A reply is streamed as it arrives and is in the log afterwards, and must be shown once.

use agent_client_protocol_schema::v1::{ContentChunk, MessageId, SessionUpdate};

#[derive(Default)]
pub struct Speech {
    /// The event after which the current request was sent, and what has been streamed of its reply.
    request: Option<(i64, String)>,
    /// The message that the last chunk belonged to, unless something else has been shown since.
    open: Option<String>,
}

impl Speech {
    pub fn begin(&mut self, after: i64) {
        self.request = Some((after, String::new()));
    }

    /// Something other than a message is shown.
    pub fn pause(&mut self) {
        self.open = None;
    }

    pub fn stream(&mut self, text: String, is_thought: bool) -> Option<SessionUpdate> {
        let (after, streamed) = self.request.as_mut().filter(|_| !text.is_empty())?;
        if is_thought {
            let id = MessageId::new(format!("thought-{after}"));
            self.pause();
            return Some(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into()).message_id(id)));
        }
        *streamed += &text;
        let id = format!("reply-{after}");
        Some(self.chunk(id, &text))
    }

    /// The whole reply has been logged as the event `event`.
    pub fn complete(&mut self, event: i64, text: &str) -> Option<SessionUpdate> {
        let streamed = self.request.take().and_then(|(after, streamed)| Some((after, rest_of(text, &streamed)?)));
        match streamed {
            Some((_, "")) => None,
            Some((after, rest)) => Some(self.chunk(format!("reply-{after}"), rest)),
            None => Some(self.chunk(format!("text-{event}"), text)),
        }
    }

    /// A client that does not go by ids joins all chunks, so a new message begins a paragraph.
    pub fn chunk(&mut self, id: String, text: &str) -> SessionUpdate {
        let gap = if self.open.replace(id.clone()).is_some_and(|open| open != id) { "\n\n" } else { "" };
        SessionUpdate::AgentMessageChunk(
            ContentChunk::new(format!("{gap}{text}").into()).message_id(MessageId::new(id)),
        )
    }
}

/// What `whole` has after `start`. The log has a line break between a reply's blocks, where the stream has none.
fn rest_of<'a>(whole: &'a str, start: &str) -> Option<&'a str> {
    start.chars().try_fold(whole, |rest, letter| {
        rest.strip_prefix(letter).or_else(|| rest.trim_start_matches('\n').strip_prefix(letter))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_not_streamed_is_left() {
        for (whole, start, rest) in [
            ("It is", "It i", Some("s")),
            ("one\ntwo", "onetwo", Some("")),
            ("one\n\ntwo", "one\n", Some("\ntwo")),
            ("one", "", Some("one")),
            ("one", "other", None),
        ] {
            assert_eq!(rest_of(whole, start), rest);
        }
    }
}
