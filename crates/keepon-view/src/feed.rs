//! One agent's events, folded into the items of its transcript.

use std::collections::HashMap;

use keepon_store::{ApprovalKind, Event, Exit, Logged, Millis, News, State, Status, Verdict};
use keepon_text::tokens;
use ratatui::style::Style;
use serde_json::Value;

use crate::shell::NOTICE_START;
use crate::slash;
use crate::theme::{ACCENT, BAD, FAINT, GOOD, WARN};

/// What the host notes when a turn is interrupted, and what it tells the model.
const INTERRUPTED: &str = "interrupted";
const INTERRUPTED_NOTICE: &str = "The person interrupted your turn.";

#[derive(Default)]
pub struct Feed {
    pub items: Vec<Item>,
    /// The items of the calls that have no result yet.
    running: HashMap<String, usize>,
    pub todos: Vec<Todo>,
    pub retry: Option<Retry>,
    /// When the last request came to an end.
    pub answered: Millis,
    /// When the last turn was interrupted. A queued prompt begins the next with no change of state.
    pub interrupted: Millis,
    /// Commands of the person that are shown already, and whose notices are yet to be delivered.
    pub echoes: usize,
}

pub struct Item {
    pub entry: Entry,
    /// A click has folded or unfolded it, against the rest.
    pub flipped: bool,
    /// Grows with each change, so that rows laid out earlier are known to be stale.
    pub revision: usize,
}

pub enum Entry {
    Welcome {
        folder: String,
        watching: bool,
    },
    Prompt(String),
    Reply(String),
    Call {
        name: String,
        input: Value,
        outcome: Option<CallResult>,
    },
    /// What reached the agent in a tag.
    News {
        title: String,
        body: String,
        quiet: bool,
    },
    Assignment {
        title: String,
        body: String,
    },
    Shell {
        command: String,
        output: String,
        ending: Option<String>,
    },
    Line(Style, String),
    /// One line for all the tries at a request.
    Retry(String),
}

pub struct CallResult {
    pub text: String,
    pub is_error: bool,
    pub diff: Option<String>,
}

pub struct Todo {
    pub content: String,
    pub status: Status,
}

pub struct Retry {
    pub attempt: u32,
    pub until: Millis,
}

impl Feed {
    /// Returns the item's index.
    pub fn push(&mut self, entry: Entry) -> usize {
        self.items.push(Item { entry, flipped: false, revision: 0 });
        self.items.len() - 1
    }

    pub fn change(&mut self, index: usize) -> Option<&mut Item> {
        let item = self.items.get_mut(index)?;
        item.revision += 1;
        Some(item)
    }

    /// The tool of the oldest call that has no result.
    pub fn running_tool(&self) -> Option<&str> {
        match &self.items.get(*self.running.values().min()?)?.entry {
            Entry::Call { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn take(&mut self, Logged { time, event, .. }: Logged) {
        match &event {
            Event::Text { .. } | Event::ToolCall { .. } | Event::Compaction { .. } | Event::Usage { .. } => {
                (self.answered, self.retry) = (time, None);
            }
            Event::Retry { attempt, wait_ms, .. } => {
                let retry = Retry { attempt: *attempt, until: time.saturating_add_unsigned(*wait_ms) };
                (self.answered, self.retry) = (time, Some(retry));
            }
            event if is_interruption(event) => (self.answered, self.interrupted) = (time, time),
            Event::AgentState { state: State::Working, .. } => {}
            Event::AgentState { .. } | Event::Result { .. } => self.retry = None,
            _ => {}
        }
        match event {
            Event::Text { text } => drop(self.push(Entry::Reply(text))),
            Event::ToolCall { id, name, input } => {
                let index = self.push(Entry::Call { name, input, outcome: None });
                self.running.insert(id, index);
            }
            Event::ToolResult { id, text, is_error, diff, .. } => self.answer(&id, CallResult { text, is_error, diff }),
            Event::Event { kind, text, .. } if kind == "prompt" => drop(self.push(Entry::Prompt(slash::typed(text)))),
            Event::Event { kind, text, news } => match heard(kind, text, news) {
                Entry::News { body, quiet: true, .. } if self.echoes > 0 && body.starts_with(NOTICE_START) => {
                    self.echoes -= 1;
                }
                Entry::News { body, quiet: true, .. } if body == INTERRUPTED_NOTICE || self.has_said(&body) => {}
                entry => drop(self.push(entry)),
            },
            Event::Retry { cause, attempt, .. } => self.retried(attempt, &cause),
            other => drop(remark(other).map(|(style, text)| self.push(Entry::Line(style, text)))),
        }
    }

    /// Some notices for the model are noted for the person too, shortly before.
    fn has_said(&self, text: &str) -> bool {
        self.items.iter().rev().take(8).any(|item| matches!(&item.entry, Entry::Line(_, said) if said == text))
    }

    fn retried(&mut self, attempt: u32, cause: &str) {
        let entry = Entry::Retry(format!("Retry {attempt}: {cause}"));
        match self.items.last_mut() {
            Some(last) if attempt > 1 && matches!(last.entry, Entry::Retry(_)) => {
                (last.entry, last.revision) = (entry, last.revision + 1);
            }
            _ => drop(self.push(entry)),
        }
    }

    fn answer(&mut self, id: &str, result: CallResult) {
        let Some(item) = self.running.remove(id).and_then(|index| self.change(index)) else { return };
        let Entry::Call { name, input, outcome } = &mut item.entry else { return };
        let list = (name == "todo_write" && !result.is_error).then(|| todos(input));
        *outcome = Some(result);
        if let Some(list) = list {
            self.todos = list;
        }
    }
}

pub fn is_interruption(event: &Event) -> bool {
    matches!(event, Event::Note { text } if text == INTERRUPTED)
}

pub fn todos(input: &Value) -> Vec<Todo> {
    let todo = |todo: &Value| Todo {
        content: todo["content"].as_str().unwrap_or_default().into(),
        status: todo["status"].as_str().and_then(|status| status.parse().ok()).unwrap_or_default(),
    };
    input["todos"].as_array().into_iter().flatten().map(todo).collect()
}

/// The events that are one line, if they are worth one.
fn remark(event: Event) -> Option<(Style, String)> {
    Some(match event {
        event if is_interruption(&event) => (WARN, "Interrupted".into()),
        Event::Note { text } | Event::Paused { reason: text } => (WARN, text),
        Event::Recovered => (WARN, "The last host was killed. Going on from the same step".into()),
        Event::Compaction { tokens_before, tokens_after, .. } => {
            (ACCENT, format!("Compacted the history from {} to {} tokens", tokens(tokens_before), tokens(tokens_after)))
        }
        Event::Task { id, subject, status, owner, detail } => {
            let (style, what) = match status {
                _ if matches!(detail.as_deref(), Some("created" | "edited")) => return None,
                Status::Pending => (WARN, "is pending"),
                Status::InProgress => (FAINT, "is in progress"),
                Status::Completed => (GOOD, "is done"),
                Status::Failed => (BAD, "failed"),
                Status::Cancelled => (FAINT, "is cancelled"),
            };
            let owner = owner.map(|owner| format!(" ({owner})")).unwrap_or_default();
            let why = detail.filter(|_| status != Status::Completed).map(|why| format!(". {why}")).unwrap_or_default();
            (style, format!("Task {id} {what}{owner}: {subject}{why}"))
        }
        Event::Approval { kind: ApprovalKind::Plan, verdict: Verdict::Approved, .. } => (GOOD, "Plan approved".into()),
        Event::Approval { kind: ApprovalKind::Plan, verdict: Verdict::Denied, .. } => (WARN, "Plan sent back".into()),
        Event::Result { status: Exit::Failed | Exit::Limit | Exit::Blocked, reason, .. } => (BAD, reason),
        _ => return None,
    })
}

/// An event that format 1 stored has only the text that the model got.
fn heard(kind: String, text: String, news: Option<News>) -> Entry {
    let (title, body) = news.as_ref().map_or((kind.replace('_', " "), &*text), News::in_words);
    match news {
        Some(News::TaskAssigned { .. }) => Entry::Assignment { title, body: body.into() },
        _ => Entry::News { title, body: body.into(), quiet: kind == "notice" },
    }
}
