//! Sessions: their flags, what they have spent, and how they ended.

use std::path::{Path, PathBuf};

use keepon_model::Usage;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::column::{Json, json, json_or_none};
use crate::{Agent, Db, Ending, Event, Kind, LEAD, Millis, NewAgent, Profile, Result, Tx, refuse};

word_enum! {
    SessionKind { Run = "run", Serve = "serve" }
}

impl SessionKind {
    /// The command that goes on with such a session.
    pub fn way_on(self, session: &str) -> String {
        match self {
            Self::Run => format!("keepon run --resume {session}"),
            Self::Serve => "keepon serve".into(),
        }
    }
}

word_enum! {
    /// What a question does when no person is there.
    OnAsk { Exit = "exit", Wait = "wait", Deny = "deny" }
}

word_enum! {
    /// How many a session opens: one for all its tasks, or one for each set of them.
    PullRequests { One = "one", Each = "each" }
}

/// The flags that a session keeps. `None` leaves the choice to the settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub model: Option<String>,
    pub mode: Option<String>,
    pub tools: Option<Vec<String>>,
    pub check: Option<String>,
    /// The JSON Schema that the lead's result must fit.
    pub result_schema: Option<Value>,
    /// The absolute path of one more settings file.
    pub settings: Option<PathBuf>,
    /// For the end of every agent's system prompt.
    pub appended_prompt: Option<String>,
    pub team: bool,
    pub review: bool,
    pub workers: Option<usize>,
    pub max_cost: Option<f64>,
    pub max_steps: Option<u64>,
    pub max_time_s: Option<f64>,
    pub on_ask: Option<OnAsk>,
    pub trust: bool,
    /// The digest of what `--trust` allowed.
    pub trusted: Option<String>,
    /// The lead was given a prompt, so it hears of the team's doings.
    pub led: bool,
    /// Where tasks land, fixed when the first teammate needs a clone.
    pub branch: Option<String>,
    /// `--branch`, which wins over `team.branch`.
    pub named_branch: Option<String>,
    pub push: bool,
    pub pr: Option<PullRequests>,
}

impl Flags {
    pub fn pushes(&self) -> bool {
        self.push || self.pr.is_some()
    }

    /// Whether any flag says where landed work goes.
    pub fn delivers(&self) -> bool {
        self.pushes() || self.named_branch.is_some()
    }

    /// These flags, with `kept` filling what they leave open.
    pub fn over(self, kept: Self) -> Self {
        Self {
            model: self.model.or(kept.model),
            mode: self.mode.or(kept.mode),
            tools: self.tools.or(kept.tools),
            check: self.check.or(kept.check),
            result_schema: self.result_schema.or(kept.result_schema),
            settings: self.settings.or(kept.settings),
            appended_prompt: self.appended_prompt.or(kept.appended_prompt),
            team: self.team || kept.team,
            review: self.review || kept.review,
            workers: self.workers.or(kept.workers),
            max_cost: self.max_cost.or(kept.max_cost),
            max_steps: self.max_steps.or(kept.max_steps),
            max_time_s: self.max_time_s.or(kept.max_time_s),
            on_ask: self.on_ask.or(kept.on_ask),
            trust: self.trust,
            trusted: self.trusted.or(kept.trusted),
            led: self.led || kept.led,
            branch: self.branch.or(kept.branch),
            named_branch: self.named_branch.or(kept.named_branch),
            push: self.push || kept.push,
            pr: self.pr.or(kept.pr),
        }
    }
}

/// What counts against the limits: the whole session, or in `serve` one day.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub cost: f64,
    pub steps: u64,
    /// Time with a host.
    pub elapsed: Millis,
    /// When `elapsed` was last brought up to date.
    pub read_at: Millis,
    /// When the day that is counted ends.
    pub until: Option<Millis>,
}

impl Meter {
    /// The meter as it stands at `now`, in a running host.
    pub fn at(&self, kind: SessionKind, now: Millis) -> Self {
        if kind == SessionKind::Serve && self.until.is_none_or(|until| until <= now) {
            return Self { read_at: now, until: next_midnight(now), ..Self::default() };
        }
        Self { elapsed: self.elapsed + (now - self.read_at).max(0), read_at: now, ..self.clone() }
    }
}

fn next_midnight(now: Millis) -> Option<Millis> {
    let today = jiff::ZonedDateTime::new(jiff::Timestamp::from_millisecond(now).ok()?, jiff::tz::TimeZone::system());
    Some(today.tomorrow().ok()?.start_of_day().ok()?.timestamp().as_millisecond())
}

/// What a session has to show when its host ends.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// The lead's last word.
    pub text: String,
    /// The files that it has changed, from the top of the project.
    pub files: Vec<String>,
    /// The result that fits the session's schema.
    pub output: Option<Value>,
}

impl From<&str> for Results {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Session {
    pub id: String,
    pub kind: SessionKind,
    /// Where it was started.
    pub folder: PathBuf,
    /// The start of the first prompt.
    pub title: String,
    pub flags: Flags,
    pub created: Millis,
    pub updated: Millis,
    pub cost: f64,
    pub usage: Usage,
    pub meter: Meter,
    /// The ending that the host has been asked for.
    pub halt: Option<Ending>,
    /// `None` while a host runs, and after a kill.
    pub ending: Option<Ending>,
    /// The task of each attempt that has failed since the last success.
    pub failed_in_a_row: Vec<String>,
}

fn read(row: &Row) -> rusqlite::Result<Session> {
    Ok(Session {
        id: row.get("id")?,
        kind: row.get("kind")?,
        folder: row.get::<_, String>("folder")?.into(),
        title: row.get("title")?,
        flags: json(row, "flags")?,
        created: row.get("created")?,
        updated: row.get("updated")?,
        cost: row.get("cost")?,
        usage: json(row, "usage")?,
        meter: json(row, "meter")?,
        halt: json_or_none(row, "halt")?,
        ending: json_or_none(row, "ending")?,
        failed_in_a_row: json(row, "failed_in_a_row")?,
    })
}

impl Db {
    pub fn session(&self, id: &str) -> Result<Session> {
        match self.row("SELECT * FROM sessions WHERE id = ?", [id], read)? {
            Some(session) => Ok(session),
            None => refuse!("this project has no session {id}; `keepon sessions` lists those that it has"),
        }
    }

    pub fn flags(&self, session: &str) -> Result<Flags> {
        let flags = self.value::<Json<Flags>>("SELECT flags FROM sessions WHERE id = ?", [session])?;
        Ok(flags.ok_or(rusqlite::Error::QueryReturnedNoRows)?.0)
    }

    /// The one that was started or resumed last comes first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        self.rows("SELECT * FROM sessions ORDER BY opened DESC", [], read)
    }

    pub fn newest_session(&self, kind: SessionKind) -> Result<Option<Session>> {
        self.row("SELECT * FROM sessions WHERE kind = ? ORDER BY opened DESC LIMIT 1", [kind], read)
    }
}

impl Tx<'_> {
    /// A new session, with its lead.
    pub fn create_session(&self, kind: SessionKind, folder: &Path, flags: &Flags) -> Result<Session> {
        let date = jiff::Timestamp::from_millisecond(self.now).unwrap_or_default().strftime("%Y%m%d");
        let id = format!("{date}-{:08x}", fastrand::u32(..));
        let meter = Meter { read_at: self.now, ..Meter::default() };
        self.run(
            "INSERT INTO sessions (id, kind, folder, flags, created, updated, opened, usage, meter)
             VALUES (?1, ?2, ?3, ?4, ?5, ?5, (SELECT coalesce(max(opened), 0) + 1 FROM sessions), ?6, ?7)",
            (&id, kind, folder.to_string_lossy(), self.scrubbed(flags)?, self.now, Json(Usage::default()), Json(meter)),
        )?;
        self.create_agent(&id, &NewAgent::new(LEAD, Kind::Lead, Profile::default()))?;
        self.session(&id)
    }

    /// A host starts on the session.
    pub fn open_session(&self, id: &str, folder: &Path) -> Result<()> {
        let session = self.session(id)?;
        if session.ending.is_none() && self.any("SELECT 1 FROM events WHERE session = ?", [id])? {
            self.log_as(Some(id), LEAD, &Event::Recovered)?;
        }
        // Only a host that gave up forgets the failures: a kill must not reset the guard.
        let failed = if session.ending.is_some() { Vec::new() } else { session.failed_in_a_row };
        self.run(
            "UPDATE sessions SET halt = NULL, ending = NULL, updated = ?, folder = ?, meter = ?, failed_in_a_row = ?,
             opened = (SELECT max(opened) + 1 FROM sessions) WHERE id = ?",
            (self.now, folder.to_string_lossy(), Json(Meter { read_at: self.now, ..session.meter }), Json(failed), id),
        )?;
        self.wake_hosts();
        Ok(())
    }

    /// A running host takes a new model or mode from its next step.
    pub fn set_flags(&self, id: &str, flags: &Flags) -> Result<()> {
        let old = self.session(id)?.flags;
        if old.tools != flags.tools
            || old.result_schema != flags.result_schema
            || old.appended_prompt != flags.appended_prompt
        {
            self.run("DELETE FROM prompts WHERE agent IN (SELECT id FROM agents WHERE session = ?)", [id])?;
        }
        self.wake_hosts();
        self.run("UPDATE sessions SET flags = ? WHERE id = ?", (self.scrubbed(flags)?, id)).map(drop)
    }

    /// Asks the session's host to end.
    pub fn halt(&self, id: &str, ending: &Ending) -> Result<()> {
        self.wake_hosts();
        self.run("UPDATE sessions SET halt = ? WHERE id = ?", (self.scrubbed(ending)?, id)).map(drop)
    }

    /// Stores the time that the host has run so far.
    pub fn read_meter(&self, id: &str) -> Result<Session> {
        let session = self.session(id)?;
        let meter = session.meter.at(session.kind, self.now);
        self.run("UPDATE sessions SET meter = ?, updated = ? WHERE id = ?", (Json(&meter), self.now, id))?;
        Ok(Session { meter, ..session })
    }

    /// Counts one answered request.
    pub fn charge(&self, agent: &Agent, model: &str, usage: Usage, cost: f64) -> Result<()> {
        let session = self.session(&agent.session)?;
        let meter = session.meter.at(session.kind, self.now);
        let meter = Meter { cost: meter.cost + cost, steps: meter.steps + 1, ..meter };
        let total = Usage {
            input: session.usage.input.saturating_add(usage.input),
            output: session.usage.output.saturating_add(usage.output),
            cache_read: session.usage.cache_read.saturating_add(usage.cache_read),
            cache_write: session.usage.cache_write.saturating_add(usage.cache_write),
        };
        self.run(
            "UPDATE sessions SET cost = cost + ?, usage = ?, meter = ?, updated = ? WHERE id = ?",
            (cost, Json(total), Json(meter), self.now, &agent.session),
        )?;
        let tokens = u32::try_from(usage.prompt().saturating_add(usage.output)).unwrap_or(u32::MAX);
        self.run("UPDATE agents SET cost = cost + ?, context_tokens = ? WHERE id = ?", (cost, tokens, agent.id))?;
        let task = self.task_of(agent)?;
        self.run("UPDATE tasks SET spent = spent + ? WHERE id = ?", (cost, &task))?;
        let total_usd = session.cost + cost;
        self.log(agent, &Event::Usage { model: model.into(), task, usage, cost_usd: cost, total_usd })
    }

    /// The host ends.
    pub fn close_session(&self, id: &str, ending: &Ending, results: impl Into<Results>) -> Result<()> {
        let (session, Results { text, files, output }) = (self.read_meter(id)?, results.into());
        self.run("UPDATE sessions SET halt = NULL, ending = ? WHERE id = ?", (self.scrubbed(ending)?, id))?;
        let result = Event::Result {
            status: ending.exit,
            exit_code: ending.code(),
            reason: ending.why.clone(),
            text,
            files,
            output,
            session: session.id,
            cost_usd: session.cost,
            usage: session.usage,
        };
        self.log_as(Some(id), LEAD, &result)
    }

    /// Forgets a session with all its transcripts and events. The caller removes its jobs' folders.
    pub fn delete_session(&self, id: &str) -> Result<()> {
        if self.host_of(id)?.is_some()
            || self.any("SELECT 1 FROM tasks WHERE status = 'in_progress' AND session = ?", [id])?
            || !self.queue_of(id)?.is_empty()
        {
            refuse!("session {id} still runs or holds a task");
        }
        self.run("UPDATE slots SET session = NULL, agent = NULL, checking = NULL WHERE session = ?", [id])?;
        self.run("DELETE FROM events WHERE session = ?", [id])?;
        self.run("DELETE FROM sessions WHERE id = ?", [id])?;
        let _ = std::fs::remove_file(self.lock_path(id));
        let _ = std::fs::remove_file(self.alive_path(id));
        Ok(())
    }
}
