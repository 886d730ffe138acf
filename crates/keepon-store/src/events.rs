//! The event log, which feeds `--json`, the view, `log` and `report`.

use keepon_model::Usage;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::column::json;
use crate::{Agent, ApprovalKind, Db, Exit, Millis, News, Result, State, Status, Tx, Verdict};

/// Stored in this JSON shape, and printed in it by `--json`: fields may be added, never changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Text {
        text: String,
    },
    ToolCall {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult {
        id: String,
        name: String,
        text: String,
        is_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
    },
    /// A fault that the loop recovers from. `attempt` counts the failures of this request.
    Retry {
        cause: String,
        attempt: u32,
        wait_ms: u64,
    },
    Compaction {
        tokens_before: u64,
        tokens_after: u64,
        summarised: bool,
    },
    /// Something reached the model from its inbox. `kind` is the tag, or `prompt` for a person's words.
    Event {
        kind: String,
        text: String,
        /// For keepon's own displays; `--json` leaves it out. Format 1 did not keep it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        news: Option<News>,
    },
    Task {
        id: String,
        subject: String,
        status: Status,
        owner: Option<String>,
        detail: Option<String>,
    },
    AgentState {
        state: State,
        waiting_for: Option<String>,
    },
    Approval {
        id: i64,
        kind: ApprovalKind,
        summary: String,
        verdict: Verdict,
    },
    Result {
        status: Exit,
        exit_code: u8,
        reason: String,
        text: String,
        session: String,
        cost_usd: f64,
        usage: Usage,
        #[serde(default)]
        files: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<Value>,
    },
    /// One answered request.
    Usage {
        model: String,
        task: Option<String>,
        usage: Usage,
        cost_usd: f64,
        total_usd: f64,
    },
    /// A line for the person, which no model sees.
    Note {
        text: String,
    },
    /// `serve` has reached a limit for the day.
    Paused {
        reason: String,
    },
    /// A host began on a session whose last host was killed.
    Recovered,
}

impl Event {
    /// Whether `--json` prints it. The rest serve keepon's own displays.
    pub fn is_public(&self) -> bool {
        !matches!(self, Self::Usage { .. } | Self::Note { .. } | Self::Paused { .. } | Self::Recovered)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub id: i64,
    pub time: Millis,
    pub agent: String,
    pub event: Event,
}

fn read(row: &Row) -> rusqlite::Result<Logged> {
    Ok(Logged { id: row.get("id")?, time: row.get("time")?, agent: row.get("agent")?, event: json(row, "event")? })
}

impl Db {
    /// Up to `most` of the session's events after the one with id `after`, oldest first.
    pub fn events(&self, session: &str, after: i64, most: u32) -> Result<Vec<Logged>> {
        self.rows("SELECT * FROM events WHERE session = ? AND id > ? ORDER BY id LIMIT ?", (session, after, most), read)
    }

    /// The id of the newest event of any session, or 0.
    pub fn last_event(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM events", [])?.unwrap_or(0))
    }

    /// Whether, after event `after`, a person spoke or any agent called a tool other than `except`.
    pub fn worked_since(&self, session: &str, after: i64, except: &str) -> Result<bool> {
        self.any(
            "SELECT 1 FROM events WHERE session = ? AND id > ? AND (event ->> 'kind' = 'prompt'
             OR event ->> 'type' = 'tool_call' AND event ->> 'name' <> ?)",
            (session, after, except),
        )
    }

    /// Whether anything from its inbox has reached the agent after event `after`.
    pub fn heard_since(&self, agent: &Agent, after: i64) -> Result<bool> {
        self.any(
            "SELECT 1 FROM events WHERE session = ? AND id > ? AND agent = ? AND event ->> 'type' = 'event'",
            (&agent.session, after, &agent.name),
        )
    }
}

impl Tx<'_> {
    pub fn log(&self, agent: &Agent, event: &Event) -> Result<()> {
        self.log_as(Some(&agent.session), &agent.name, event)
    }

    /// Tells the person.
    pub fn note(&self, agent: &Agent, text: impl Into<String>) -> Result<()> {
        self.log(agent, &Event::Note { text: text.into() })
    }

    pub(crate) fn log_as(&self, session: Option<&str>, agent: &str, event: &Event) -> Result<()> {
        self.mark_logged();
        let values = (session, self.now, agent, self.scrubbed(event)?);
        self.run("INSERT INTO events (session, time, agent, event) VALUES (?, ?, ?, ?)", values).map(drop)
    }
}
