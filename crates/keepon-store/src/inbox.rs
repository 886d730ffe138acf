//! Inboxes. `deliver` moves news into the transcript in one transaction, which is why each arrives exactly once.

use rusqlite::Row;

use crate::column::json;
use crate::{Agent, AgentId, Db, EntryKind, Event, Kind, Millis, News, Phase, Result, Session, Tx, refuse};

/// The most that a person can say at once: more than any model's window holds.
const MAX_PROMPT_BYTES: usize = 8 << 20;

word_enum! {
    Urgency {
        /// It goes with the next request, whenever that is.
        Quiet = "quiet",
        Wakes = "wakes",
        /// It wakes the agent, and waits for its turn to end.
        WhenIdle = "when_idle",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Letter {
    pub id: i64,
    pub agent: AgentId,
    pub time: Millis,
    pub news: News,
}

fn read(row: &Row) -> rusqlite::Result<Letter> {
    Ok(Letter { id: row.get("id")?, agent: row.get("agent")?, time: row.get("time")?, news: json(row, "news")? })
}

fn urgency(news: &News, agent: &Agent, hears_of_the_team: bool) -> Urgency {
    match news {
        News::Prompt { .. } | News::Message { .. } => Urgency::Wakes,
        _ if agent.dismissed || agent.dismiss_at.is_some() => Urgency::Quiet,
        News::Notice { .. } => Urgency::Quiet,
        News::TeamUpdate { .. } | News::PlanRequest { .. } | News::ShutdownAck { .. } if !hears_of_the_team => {
            Urgency::Quiet
        }
        News::ScheduledPrompt { .. } => Urgency::WhenIdle,
        _ => Urgency::Wakes,
    }
}

impl Db {
    /// Whether the team's doings wake the agent. They do not wake a lead that was given only a board to have worked,
    /// nor that of a `serve` which no person has spoken to.
    pub fn hears_of_the_team(&self, agent: &Agent) -> Result<bool> {
        if agent.kind != Kind::Lead {
            return Ok(true);
        }
        let Session { flags, title, .. } = self.session(&agent.session)?;
        Ok(flags.led || !(flags.team || flags.workers.is_some() || title.is_empty()))
    }

    /// What waits for the agent, oldest first.
    pub fn unread(&self, agent: AgentId) -> Result<Vec<Letter>> {
        self.rows("SELECT * FROM inbox WHERE agent = ? AND delivered = 0 ORDER BY id", [agent], read)
    }

    pub fn has_waking_news(&self, agent: AgentId) -> Result<bool> {
        self.any("SELECT 1 FROM inbox WHERE agent = ? AND delivered = 0 AND urgency <> 'quiet'", [agent])
    }

    /// The id of the newest item in any inbox, or 0.
    pub fn last_letter(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM inbox", [])?.unwrap_or(0))
    }

    /// All that was posted in the session after item `after`, delivered or not.
    pub fn letters(&self, session: &str, after: i64) -> Result<Vec<Letter>> {
        let sql = "SELECT inbox.* FROM inbox CROSS JOIN agents ON agents.id = agent
                   WHERE inbox.id > ? AND session = ? ORDER BY inbox.id";
        self.rows(sql, (after, session), read)
    }

    pub(crate) fn unread_about(&self, topic: &str) -> Result<Option<Letter>> {
        self.row("SELECT * FROM inbox WHERE topic = ? AND NOT delivered", [topic], read)
    }
}

impl Tx<'_> {
    /// Puts news into an agent's inbox, and wakes the agent if news of that kind does. Returns the item's id.
    pub fn post(&self, to: AgentId, news: &News) -> Result<i64> {
        let agent = self.agent(to)?;
        if agent.kind == Kind::StandIn {
            let id = self.file(to, news, Urgency::Quiet)?;
            return self.forward(&agent, id, news).map(|()| id);
        }
        let urgency = urgency(news, &agent, self.hears_of_the_team(&agent)?);
        if let News::Prompt { text, .. } = news {
            self.admit_prompt(&agent, text)?;
        }
        let id = self.file(to, news, urgency)?;
        if urgency != Urgency::Quiet {
            self.run("UPDATE agents SET dismissed = 0 WHERE id = ? AND dismissed", [to])?;
            // With a call parked it could only go back to sleep; whatever answers the call wakes it.
            if !self.any("SELECT 1 FROM calls WHERE agent = ?", [to])? {
                self.wake(to)?;
            }
        }
        Ok(id)
    }

    /// Posts news that must not cost a request of its own.
    pub fn post_quietly(&self, to: AgentId, news: &News) -> Result<()> {
        self.file(to, news, Urgency::Quiet).map(drop)
    }

    fn file(&self, to: AgentId, news: &News, urgency: Urgency) -> Result<i64> {
        self.wake_hosts();
        let values = (to, self.now, self.scrubbed(news)?, news.topic(), urgency);
        self.insert("INSERT INTO inbox (agent, time, news, topic, urgency) VALUES (?, ?, ?, ?, ?)", values)
    }

    fn admit_prompt(&self, agent: &Agent, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            refuse!("the prompt is empty: say what to do");
        }
        if text.len() > MAX_PROMPT_BYTES {
            refuse!("the prompt is larger than {} MiB. Put the text in a file, and name that", MAX_PROMPT_BYTES >> 20);
        }
        if agent.kind == Kind::Lead {
            let title: String =
                self.scrub(text.trim().lines().next().unwrap_or_default().into()).chars().take(80).collect();
            self.run("UPDATE sessions SET title = ? WHERE id = ? AND title = ''", (title, &agent.session))?;
        }
        Ok(())
    }

    /// Moves what is due, up to item `horizon`, into the transcript, and opens a turn. Returns what it moved.
    pub fn deliver(&self, agent: &Agent, horizon: i64) -> Result<Vec<Letter>> {
        let idle = agent.phase == Phase::Idle;
        let due = self.rows(
            "SELECT * FROM inbox WHERE agent = ? AND delivered = 0 AND id <= ? AND (? OR urgency <> 'when_idle') ORDER BY id",
            (agent.id, horizon, idle),
            read,
        )?;
        for letter in &due {
            self.run("UPDATE inbox SET delivered = 1 WHERE id = ?", [letter.id])?;
            self.tell_as(agent, &letter.news, letter.id)?;
        }
        if idle {
            self.set_phase(agent.id, Phase::Open)?;
        }
        Ok(due)
    }

    /// Adds a notice straight to the transcript of an agent that has no unanswered call.
    pub fn tell(&self, agent: &Agent, notice: &str) -> Result<()> {
        self.tell_as(agent, &News::notice(notice), 0)
    }

    fn tell_as(&self, agent: &Agent, news: &News, letter: i64) -> Result<()> {
        let message = news.message(letter);
        let kind = if matches!(news, News::Prompt { .. }) { EntryKind::Prompt } else { EntryKind::Event };
        self.append(agent.id, kind, &message)?;
        // A prompt is its text, and its images are in the transcript.
        let typed = (kind == EntryKind::Event).then(|| news.clone());
        self.log(agent, &Event::Event { kind: news.kind().into(), text: message.text(), news: typed })
    }

    /// Drops an item that has not been delivered.
    pub fn discard(&self, letter: i64) -> Result<()> {
        self.run("DELETE FROM inbox WHERE id = ? AND NOT delivered", [letter]).map(drop)
    }

    /// Drops waiting news that has stopped being true. Returns what it dropped.
    pub(crate) fn retract(&self, topic: &str) -> Result<Vec<Letter>> {
        self.rows("DELETE FROM inbox WHERE topic = ? AND NOT delivered RETURNING *", [topic], read)
    }

    /// What waits for the agent no longer wakes it.
    pub fn quieten(&self, agent: AgentId) -> Result<()> {
        self.run("UPDATE inbox SET urgency = 'quiet' WHERE agent = ? AND delivered = 0", [agent]).map(drop)
    }
}
