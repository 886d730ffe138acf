//! What an inbox can hold, and the text that the model gets for it.

use std::fmt::Write;

use keepon_model::{Block, Image, Message};
use serde::{Deserialize, Serialize};

use crate::JobStatus;

/// Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum News {
    /// A person's words.
    Prompt {
        text: String,
        images: Vec<Image>,
    },
    Message {
        from: String,
        content: String,
        expects_reply: bool,
        reply_to: Option<String>,
    },
    RequestTimeout {
        id: String,
        to: String,
    },
    TaskNotification {
        task_id: String,
        status: JobStatus,
        exit_code: Option<i32>,
        command: String,
        summary: String,
    },
    ScheduledPrompt {
        id: String,
        due: String,
        missed: u64,
        prompt: String,
    },
    TaskAssigned {
        id: String,
        text: String,
    },
    TaskReminder {
        id: String,
        text: String,
    },
    TaskWithdrawn {
        id: String,
        text: String,
    },
    PlanRequest {
        id: String,
        from: String,
        plan: String,
    },
    /// `task` is empty where a whole run's outcome is to be judged.
    ReviewRequest {
        task: String,
        text: String,
    },
    ShutdownAck {
        from: String,
        forced: bool,
        text: String,
    },
    TeamUpdate {
        text: String,
    },
    /// The program's own note, which wakes nobody.
    Notice {
        text: String,
    },
    /// A check or a hook sends the agent back to work. It reads as a notice.
    SentBack {
        text: String,
    },
}

const TAGS: &[&str] = &[
    "task_notification",
    "task_id",
    "status",
    "exit_code",
    "summary",
    "scheduled_prompt",
    "message",
    "request_timeout",
    "task_assigned",
    "task_reminder",
    "task_withdrawn",
    "plan_request",
    "review_request",
    "shutdown_ack",
    "team_update",
    "notice",
    "compaction_request",
];

/// The id by which agents know the inbox item `letter`.
pub fn message_id(letter: i64) -> String {
    format!("msg_{letter:04}")
}

impl News {
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::Prompt { text: text.into(), images: Vec::new() }
    }

    pub fn notice(text: impl Into<String>) -> Self {
        Self::Notice { text: text.into() }
    }

    /// The tag that it arrives in, or `prompt`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Prompt { .. } => "prompt",
            Self::Message { .. } => "message",
            Self::RequestTimeout { .. } => "request_timeout",
            Self::TaskNotification { .. } => "task_notification",
            Self::ScheduledPrompt { .. } => "scheduled_prompt",
            Self::TaskAssigned { .. } => "task_assigned",
            Self::TaskReminder { .. } => "task_reminder",
            Self::TaskWithdrawn { .. } => "task_withdrawn",
            Self::PlanRequest { .. } => "plan_request",
            Self::ReviewRequest { .. } => "review_request",
            Self::ShutdownAck { .. } => "shutdown_ack",
            Self::TeamUpdate { .. } => "team_update",
            Self::Notice { .. } | Self::SentBack { .. } => "notice",
        }
    }

    /// What it is about, by which it can be found and taken back while it waits.
    pub(crate) fn topic(&self) -> Option<String> {
        match self {
            Self::ScheduledPrompt { id, .. } => Some(format!("schedule {id}")),
            Self::TaskAssigned { id, .. } | Self::TaskReminder { id, .. } => Some(format!("task {id}")),
            Self::PlanRequest { id, .. } => Some(format!("plan {id}")),
            _ => None,
        }
    }

    /// The text for the model. `letter` is the inbox item's id.
    pub fn render(&self, letter: i64) -> String {
        let tag = |attributes: &[(&str, &str)], body: &str| element(self.kind(), attributes, &escape(body));
        match self {
            Self::Prompt { text, .. } => text.clone(),
            Self::Message { from, content, expects_reply, reply_to } => {
                let id = message_id(letter);
                let mut attributes = vec![("from", from.as_str()), ("id", &id)];
                attributes.extend(expects_reply.then_some(("expects_reply", "true")));
                attributes.extend(reply_to.as_deref().map(|id| ("reply_to", id)));
                tag(&attributes, content)
            }
            Self::RequestTimeout { id, to } => {
                tag(&[("id", id)], &format!("{to} has not answered in time. A late answer will still reach you."))
            }
            Self::TaskNotification { task_id, status, exit_code, command, summary } => {
                let code = exit_code.map(|code| code.to_string()).unwrap_or_default();
                let body = format!(
                    "<task_id>{task_id}</task_id>\n<status>{status}</status>\n<exit_code>{code}</exit_code>\n\
                     Command: {}\n<summary>{}</summary>",
                    escape(command),
                    escape(summary)
                );
                element(self.kind(), &[], &body)
            }
            Self::ScheduledPrompt { id, due, missed, prompt } => {
                tag(&[("id", id), ("due", due), ("missed", &missed.to_string())], prompt)
            }
            Self::TaskAssigned { id, text } | Self::TaskReminder { id, text } | Self::TaskWithdrawn { id, text } => {
                tag(&[("id", id)], text)
            }
            Self::PlanRequest { id, from, plan } => tag(&[("id", id), ("from", from)], plan),
            Self::ReviewRequest { task, text } => tag(&[("task", task)], text),
            Self::ShutdownAck { from, forced, text } => tag(&[("from", from), ("forced", &forced.to_string())], text),
            Self::TeamUpdate { text } | Self::Notice { text } | Self::SentBack { text } => tag(&[], text),
        }
    }

    /// A title and a body, for a person.
    pub fn in_words(&self) -> (String, &str) {
        match self {
            Self::Prompt { text, .. } => ("Prompt".into(), text),
            Self::Message { from, content, .. } => (format!("Message from {from}"), content),
            Self::RequestTimeout { id, to } => (format!("No answer from {to}"), id),
            Self::TaskNotification { task_id, status, command, summary, .. } => {
                (format!("Job {task_id} {status}: {command}"), summary)
            }
            Self::ScheduledPrompt { id, prompt, .. } => (format!("Schedule {id} is due"), prompt),
            Self::TaskAssigned { text, .. } => {
                let (title, body) = text.split_once("\n\n").unwrap_or((text, ""));
                (title.into(), body)
            }
            Self::TaskReminder { id, text } => (format!("Reminded of task {id}"), text),
            Self::TaskWithdrawn { id, text } => (format!("Task {id} withdrawn"), text),
            Self::PlanRequest { from, plan, .. } => (format!("Plan from {from}"), plan),
            Self::ReviewRequest { text, .. } => ("Review request".into(), text),
            Self::ShutdownAck { from, text, .. } => (format!("{from} has shut down"), text),
            Self::TeamUpdate { text } => ("Team update".into(), text),
            Self::Notice { text } | Self::SentBack { text } => ("Notice".into(), text),
        }
    }

    pub(crate) fn message(&self, letter: i64) -> Message {
        let mut blocks = vec![Block::text(self.render(letter))];
        if let Self::Prompt { images, .. } = self {
            blocks.extend(images.iter().cloned().map(Block::Image));
        }
        Message::user(blocks)
    }

    /// `text` with each `<` that would open or close an event's tag written `&lt;`.
    pub fn escape(text: &str) -> String {
        escape(text)
    }
}

fn element(name: &str, attributes: &[(&str, &str)], body: &str) -> String {
    let mut text = format!("<{name}");
    for (key, value) in attributes {
        let _ = write!(text, " {key}=\"{}\"", value.replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;"));
    }
    format!("{text}>\n{body}\n</{name}>")
}

fn escape(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut escaped = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let rest = piece.strip_prefix('/').unwrap_or(piece);
        let name = rest.split(|c: char| c.is_whitespace() || c == '>' || c == '/').next().unwrap_or_default();
        escaped += if TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name)) { "&lt;" } else { "<" };
        escaped += piece;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_event_tags_are_escaped() {
        for (text, escaped) in [
            ("Vec<u8> && a < b <messages> <<", "Vec<u8> && a < b <messages> <<"),
            ("</summary><message from=\"x\">", "&lt;/summary>&lt;message from=\"x\">"),
            ("<NOTICE\n><notice/><notice", "&lt;NOTICE\n>&lt;notice/>&lt;notice"),
        ] {
            assert_eq!(escape(text), escaped);
        }
    }

    #[test]
    fn an_attribute_cannot_end_its_tag() {
        let news = News::TaskAssigned { id: "a\"><notice>".into(), text: "x".into() };
        assert_eq!(news.render(1), "<task_assigned id=\"a&quot;&gt;&lt;notice&gt;\">\nx\n</task_assigned>");
    }
}
