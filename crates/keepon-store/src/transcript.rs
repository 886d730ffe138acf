//! Transcripts. They only grow: a compaction adds entries and moves the start of what the model sees.

use keepon_model::{Block, Message};
use rusqlite::Row;

use crate::column::{Json, json};
use crate::{Agent, AgentId, Db, Event, Millis, Result, Tx};

word_enum! {
    EntryKind {
        /// A person's words, or a subagent's instructions.
        Prompt = "prompt",
        Event = "event",
        Reply = "reply",
        Result = "result",
        /// What stands for the history before it.
        Summary = "summary",
        /// An earlier entry, as the model sees it after a summary.
        Copy = "copy",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: i64,
    pub time: Millis,
    pub kind: EntryKind,
    pub message: Message,
}

fn read(row: &Row) -> rusqlite::Result<Entry> {
    Ok(Entry { id: row.get("id")?, time: row.get("time")?, kind: row.get("kind")?, message: json(row, "message")? })
}

impl Db {
    /// The entries with ids from `first` on.
    pub fn entries(&self, agent: AgentId, first: i64) -> Result<Vec<Entry>> {
        self.rows("SELECT * FROM entries WHERE agent = ? AND id >= ? ORDER BY id", (agent, first), read)
    }

    /// All that the agent was ever told and said, each thing once.
    pub fn transcript(&self, agent: AgentId) -> Result<Vec<Entry>> {
        self.rows("SELECT * FROM entries WHERE agent = ? AND kind <> 'copy' ORDER BY id", [agent], read)
    }

    pub fn prompts(&self, agent: AgentId) -> Result<Vec<String>> {
        let sql = "SELECT message FROM entries WHERE agent = ? AND kind = 'prompt' ORDER BY id";
        Ok(self.values::<Json<Message>>(sql, [agent])?.iter().map(|message| message.0.text()).collect())
    }

    /// The agent's newest prompt, if its id is above `after`.
    pub fn last_prompt(&self, agent: AgentId, after: i64) -> Result<Option<Entry>> {
        let sql = "SELECT * FROM entries WHERE agent = ? AND id > ? AND kind = 'prompt' ORDER BY id DESC LIMIT 1";
        self.row(sql, (agent, after), read)
    }

    /// Whether the agent has had a prompt or given a reply after the entry `after`.
    pub fn has_gone_on(&self, agent: AgentId, after: i64) -> Result<bool> {
        self.any("SELECT 1 FROM entries WHERE agent = ? AND id > ? AND kind IN ('prompt', 'reply')", (agent, after))
    }

    /// The id of the agent's newest entry, or 0.
    pub fn last_entry(&self, agent: AgentId) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM entries WHERE agent = ?", [agent])?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub(crate) fn append(&self, agent: AgentId, kind: EntryKind, message: &Message) -> Result<i64> {
        let values = (agent, self.now, kind, self.scrubbed(message)?);
        self.insert("INSERT INTO entries (agent, time, kind, message) VALUES (?, ?, ?, ?)", values)
    }

    /// Stores a whole reply, and its calls as unanswered.
    pub fn record_reply(&self, agent: &Agent, reply: &Message) -> Result<()> {
        self.append(agent.id, EntryKind::Reply, reply)?;
        let text = reply.text();
        if !text.trim().is_empty() {
            self.log(agent, &Event::Text { text })?;
        }
        for call in reply.calls() {
            self.run("INSERT INTO calls (agent, call) VALUES (?, ?)", (agent.id, self.scrubbed(call)?))?;
            self.log(
                agent,
                &Event::ToolCall { id: call.id.clone(), name: call.name.clone(), input: call.input.clone() },
            )?;
        }
        Ok(())
    }

    /// From now on the model sees only `summary` and `kept`. One of the two must be there.
    pub fn rewrite_history(&self, agent: AgentId, summary: Option<&str>, kept: &[Message]) -> Result<()> {
        let start = self.last_entry(agent)? + 1;
        if let Some(summary) = summary {
            self.append(agent, EntryKind::Summary, &Message::user(vec![Block::text(summary)]))?;
        }
        for message in kept {
            self.append(agent, EntryKind::Copy, message)?;
        }
        self.run("UPDATE agents SET window_start = ?, context_tokens = 0 WHERE id = ?", (start, agent)).map(drop)
    }

    /// Stands for the size of a rewritten history until the provider has counted it.
    pub fn estimate_context(&self, agent: AgentId, tokens: u64) -> Result<()> {
        let tokens = u32::try_from(tokens).unwrap_or(u32::MAX);
        self.run("UPDATE agents SET context_tokens = ? WHERE id = ?", (tokens, agent)).map(drop)
    }
}
