//! Tool calls that have no result yet. Each is answered exactly once, under keepon's own id.

use keepon_model::{Block, Call, Image, Message, ToolResult};
use rusqlite::Row;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::column::{json, json_or_none};
use crate::{AgentId, CallId, Db, EntryKind, Event, News, Result, Tx, refuse};

const BY_HOST: &str = "by host";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
    /// For people only: what an edit changed.
    pub diff: Option<String>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

#[derive(Clone, Debug)]
pub struct PendingCall {
    pub id: CallId,
    pub agent: AgentId,
    pub call: Call,
    notes: Map<String, Value>,
    /// Why it is parked.
    pub waiting_for: Option<String>,
    /// The result of a held call, which the model has not been given yet.
    pub output: Option<Output>,
}

impl PendingCall {
    /// What an earlier try at this call left with [`Tx::note_call`]. A note that cannot be read may say that the
    /// call has had its effect, so it refuses the call.
    pub fn noted<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        match self.notes.get(key).map(T::deserialize).transpose() {
            Ok(note) => Ok(note),
            Err(cause) => refuse!(
                "The stored note `{key}` on this call cannot be read ({cause}), so its outcome is unknown. It was not \
                 run again: check what it did before you repeat it."
            ),
        }
    }

    /// Whether it was made by [`Tx::call_for`], and not by the model.
    pub fn is_the_hosts(&self) -> bool {
        self.notes.contains_key(BY_HOST)
    }
}

fn read(row: &Row) -> rusqlite::Result<PendingCall> {
    Ok(PendingCall {
        id: row.get("id")?,
        agent: row.get("agent")?,
        call: json(row, "call")?,
        notes: json(row, "notes")?,
        waiting_for: row.get("waiting_for")?,
        output: json_or_none(row, "output")?,
    })
}

impl Db {
    pub fn pending_calls(&self, agent: AgentId) -> Result<Vec<PendingCall>> {
        self.rows("SELECT * FROM calls WHERE agent = ? ORDER BY id", [agent], read)
    }

    pub fn pending_call(&self, id: CallId) -> Result<Option<PendingCall>> {
        self.row("SELECT * FROM calls WHERE id = ?", [id], read)
    }
}

impl Tx<'_> {
    /// Makes a call in an agent's name. The transcript has neither it nor its result, and an error arrives as news.
    pub fn call_for(&self, agent: AgentId, name: &str, input: Value) -> Result<()> {
        let call = Call { id: "keepon".into(), name: name.into(), input, malformed: None, extra: None };
        let id = self.insert("INSERT INTO calls (agent, call) VALUES (?, ?)", (agent, self.scrubbed(&call)?))?;
        self.note_call(id, BY_HOST, &true)?;
        self.wake(agent)
    }

    /// Gives a call its result. A call that has one already keeps it.
    pub fn answer(&self, id: CallId, output: &Output) -> Result<()> {
        if !self.any("SELECT 1 FROM calls WHERE id = ? AND held", [id])? {
            return self.release(id, output);
        }
        self.run("UPDATE calls SET output = coalesce(output, ?) WHERE id = ?", (self.scrubbed(output)?, id))?;
        self.withdraw_question(id)?;
        self.unpark(id)
    }

    /// Makes [`Tx::answer`] keep the result back until [`Tx::release`], so that something can run between the two.
    pub fn hold(&self, id: CallId) -> Result<()> {
        self.run("UPDATE calls SET held = 1 WHERE id = ?", [id]).map(drop)
    }

    /// Puts the result into the transcript.
    pub fn release(&self, id: CallId, output: &Output) -> Result<()> {
        let Some(pending) = self.pending_call(id)? else { return Ok(()) };
        let Output { text, images, is_error, diff } = output.clone();
        self.run("DELETE FROM calls WHERE id = ?", [id])?;
        if pending.waiting_for.is_some() {
            self.withdraw_question(id)?;
            self.wake(pending.agent)?;
        }
        if pending.is_the_hosts() {
            let news = if is_error { News::SentBack { text } } else { News::notice(text) };
            return self.post(pending.agent, &news).map(drop);
        }
        let Call { id, name, .. } = pending.call;
        let result = ToolResult { call_id: id.clone(), text: text.clone(), images, is_error };
        self.append(pending.agent, EntryKind::Result, &Message::user(vec![Block::Result(result)]))?;
        self.log(&self.agent(pending.agent)?, &Event::ToolResult { id, name, text, is_error, diff })
    }

    /// Leaves a note for the try that follows a kill.
    pub fn note_call(&self, id: CallId, key: &str, value: &impl Serialize) -> Result<()> {
        let sql = "UPDATE calls SET notes = json_set(notes, '$.' || json_quote(?), json(?)) WHERE id = ?";
        self.run(sql, (key, self.scrubbed(value)?, id)).map(drop)
    }

    /// The call is not tried again until it is unparked or answered.
    pub fn park(&self, id: CallId, waiting_for: &str) -> Result<()> {
        self.run("UPDATE calls SET waiting_for = ? WHERE id = ?", (waiting_for, id)).map(drop)
    }

    pub fn unpark(&self, id: CallId) -> Result<()> {
        let sql = "UPDATE calls SET waiting_for = NULL WHERE id = ? AND waiting_for IS NOT NULL RETURNING agent";
        self.values(sql, [id])?.into_iter().try_for_each(|agent| self.wake(agent))
    }
}
