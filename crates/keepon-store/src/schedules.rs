//! Schedules. Firing one moves its next time and posts its prompt in one transaction, so it fires once.

use keepon_cron::Cron;
use rusqlite::Row;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::column::{Json, json};
use crate::{Agent, AgentId, Db, Error, Millis, News, Result, Tx, refuse};

/// The fact of a firing that holds its [`LastAnswer`].
const ANSWER: &str = "answer";
/// The project fact that counts the ids which keepon has given to schedules.
pub(crate) const SCHEDULE_SERIES: &str = "last_schedule";
const MAX_SCHEDULES: usize = 1000;
/// After a smaller step back of the clock, times that have fired must not fire again.
const CLOCK_CORRECTION: Millis = 3 * 3600 * 1000;
const MAX_PROMPT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub id: String,
    /// `None` for a durable one, which belongs to the project.
    pub session: Option<String>,
    pub agent: Option<AgentId>,
    /// `None` for one that fires at a given time.
    pub cron: Option<String>,
    pub prompt: String,
    pub recurring: bool,
    pub timezone: String,
    pub next: Millis,
    pub last_answer: Option<String>,
}

/// How a firing ended. Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastAnswer {
    pub schedule: String,
    pub prompt: String,
    pub time: Millis,
    pub text: String,
    /// It was stopped before it had finished.
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NewSchedule<'a> {
    pub id: Option<&'a str>,
    pub cron: Option<&'a str>,
    pub at: Option<&'a str>,
    pub prompt: &'a str,
    pub recurring: Option<bool>,
    pub timezone: Option<&'a str>,
    /// `None` makes it durable.
    pub owner: Option<&'a Agent>,
}

impl Schedule {
    pub fn next_text(&self) -> String {
        keepon_cron::rfc3339(self.next, &self.timezone)
    }

    /// When it fires, in plain words.
    pub fn in_words(&self) -> String {
        match self.recurrence() {
            Ok(Some(cron)) => format!("{} ({})", cron.describe(), self.timezone),
            Ok(None) => "once".into(),
            Err(cause) => format!("unreadable: {cause}"),
        }
    }

    /// `None` for one that fires once.
    fn recurrence(&self) -> Result<Option<Cron>, keepon_cron::Error> {
        self.cron.as_deref().filter(|_| self.recurring).map(|cron| Cron::parse(cron, &self.timezone)).transpose()
    }
}

/// As `keepon cron list` prints it, and `cron import` reads it.
impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("cron", &self.cron)?;
        map.serialize_entry("at", &self.cron.is_none().then(|| self.next_text()))?;
        map.serialize_entry("prompt", &self.prompt)?;
        map.serialize_entry("recurring", &self.recurring)?;
        map.serialize_entry("durable", &self.session.is_none())?;
        map.serialize_entry("timezone", &self.timezone)?;
        map.serialize_entry("next", &self.next_text())?;
        map.end()
    }
}

fn read(row: &Row) -> rusqlite::Result<Schedule> {
    Ok(Schedule {
        id: row.get("id")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        cron: row.get("cron")?,
        prompt: row.get("prompt")?,
        recurring: row.get("recurring")?,
        timezone: row.get("timezone")?,
        next: row.get("next")?,
        last_answer: row.get("last_answer")?,
    })
}

impl From<keepon_cron::Error> for Error {
    fn from(error: keepon_cron::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Db {
    /// Those of all sessions and the durable ones, soonest first.
    pub fn all_schedules(&self) -> Result<Vec<Schedule>> {
        self.rows("SELECT * FROM schedules ORDER BY next, id", [], read)
    }

    /// One session's own, or with `None` the durable ones, soonest first.
    pub fn schedules(&self, session: Option<&str>) -> Result<Vec<Schedule>> {
        self.rows("SELECT * FROM schedules WHERE session IS ? ORDER BY next, id", [session], read)
    }

    fn no_such_schedule<T>(&self, id: &str) -> Result<T> {
        let known: Vec<_> = self.all_schedules()?.into_iter().take(20).map(|schedule| schedule.id).collect();
        refuse!(
            "there is no schedule `{id}`. There are: {}",
            if known.is_empty() { "none".into() } else { known.join(", ") }
        )
    }

    /// An unknown id is refused with the known ones.
    pub fn schedule_named(&self, id: &str) -> Result<Schedule> {
        self.schedule(id)?.map_or_else(|| self.no_such_schedule(id), Ok)
    }

    /// How the session's last firing of each schedule ended, also of one that is gone. The newest comes last.
    pub fn last_answers(&self, session: &str) -> Result<Vec<LastAnswer>> {
        let sql = "SELECT value, max(agents.id) AS id FROM agents CROSS JOIN facts ON agent = agents.id AND key = ?
                   WHERE session = ? AND kind = 'firing' GROUP BY schedule ORDER BY 2";
        self.rows(sql, [ANSWER, session], |row| json(row, "value"))
    }

    /// The finished firings whose transcripts nothing needs: older than `cutoff`, and not the last of their schedule.
    pub fn old_firings(&self, session: &str, cutoff: Millis) -> Result<Vec<(AgentId, String)>> {
        let sql =
            "SELECT id, name FROM agents WHERE session = ?1 AND state = 'shutdown' AND kind = 'firing' AND since < ?2
                   AND id NOT IN (SELECT max(id) FROM agents WHERE session = ?1 AND kind = 'firing' GROUP BY schedule)
                   AND id NOT IN (SELECT agent FROM jobs WHERE alive UNION SELECT author FROM queue
                                  UNION SELECT agent FROM slots WHERE agent IS NOT NULL AND task IS NOT NULL)";
        self.rows(sql, (session, cutoff), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn schedule(&self, id: &str) -> Result<Option<Schedule>> {
        self.row("SELECT * FROM schedules WHERE id = ?", [id], read)
    }
}

impl Tx<'_> {
    pub fn add_schedule(&self, new: NewSchedule) -> Result<Schedule> {
        if new.prompt.trim().is_empty() || new.prompt.len() > MAX_PROMPT_BYTES {
            refuse!("a schedule needs a prompt, of at most {MAX_PROMPT_BYTES} bytes");
        }
        if self.count("SELECT count(*) FROM schedules", [])? >= MAX_SCHEDULES {
            refuse!("the project has {MAX_SCHEDULES} schedules, which is the limit. Remove some first");
        }
        let timezone = keepon_cron::zone_name(new.timezone)?;
        let now = self.now_for(new.owner.is_none())?;
        let next = match (new.cron, new.at) {
            (Some(cron), None) => match Cron::parse(cron, &timezone)?.next_after(now) {
                Some(next) => next,
                None => refuse!("`{cron}` never fires again"),
            },
            (None, Some(_)) if new.recurring == Some(true) => {
                refuse!("`at` fires once; a recurring schedule needs `cron`")
            }
            (None, Some(at)) => keepon_cron::parse_at(at, now, &timezone)?,
            _ => refuse!("a schedule needs either `cron` (five fields) or `at` (a time, or a delay such as +90s)"),
        };
        let schedule = Schedule {
            id: self.schedule_id(new.id)?,
            session: new.owner.map(|agent| agent.session.clone()),
            agent: new.owner.map(|agent| agent.id),
            cron: new.cron.map(|cron| cron.trim().into()),
            prompt: self.scrub(new.prompt.into()),
            recurring: new.cron.is_some() && new.recurring.unwrap_or(true),
            timezone,
            next,
            last_answer: None,
        };
        let Schedule { id, session, agent, cron, prompt, recurring, timezone, .. } = &schedule;
        let values = (id, session, agent, cron, prompt, recurring, timezone, next);
        self.run("INSERT INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", values)?;
        self.wake_hosts();
        Ok(schedule)
    }

    /// A durable schedule goes by the clock that all machines share.
    pub fn now_for(&self, is_durable: bool) -> Result<Millis> {
        if is_durable { self.shared_now() } else { Ok(self.now) }
    }

    fn schedule_id(&self, given: Option<&str>) -> Result<String> {
        if let Some(id) = given {
            if id.is_empty() || id.len() > 64 || !id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
                refuse!("`{id}` cannot be a schedule's id: use up to 64 letters, digits, `-`, `_` and `.`");
            }
            if self.schedule(id)?.is_some() {
                refuse!("the schedule id `{id}` is in use");
            }
            return Ok(id.into());
        }
        self.fresh_id(SCHEDULE_SERIES, |n| format!("cron_{n:06}"), |id| Ok(self.schedule(id)?.is_some()))
    }

    /// The next id of a series that is not `taken`. No number is given twice.
    pub(crate) fn fresh_id(
        &self,
        series: &str,
        format: fn(u64) -> String,
        taken: impl Fn(&str) -> Result<bool>,
    ) -> Result<String> {
        let mut number = self.project_fact::<u64>(series)?.unwrap_or(0) + 1;
        while taken(&format(number))? {
            number += 1;
        }
        self.set_project_fact(series, &number)?;
        Ok(format(number))
    }

    /// Removes a schedule, and a firing of it that still waits.
    pub fn remove_schedule(&self, id: &str) -> Result<()> {
        let waiting = self.retract(&format!("schedule {id}"))?;
        if self.run("DELETE FROM schedules WHERE id = ?", [id])? == 0 && waiting.is_empty() {
            return self.no_such_schedule(id);
        }
        self.wake_hosts();
        Ok(())
    }

    /// Posts the schedule's prompt to `to`, if it is due. All the times that have passed make one firing.
    pub fn fire(&self, id: &str, to: AgentId) -> Result<()> {
        let Some(schedule) = self.schedule(id)? else { return Ok(()) };
        let now = self.now_for(schedule.session.is_none())?;
        if schedule.next > now {
            return Ok(());
        }
        let pattern = match schedule.recurrence() {
            Ok(pattern) => pattern,
            Err(cause) => refuse!(
                "the schedule `{id}` is due, and cannot be read: {cause}. It is kept. If this machine has no time \
                 zones, install tzdata; else remove it with `keepon cron rm {id}`, and add it again"
            ),
        };
        let missed = pattern.as_ref().map_or(0, |cron| cron.count_between(schedule.next, now));
        match pattern.and_then(|cron| cron.next_after(now)) {
            Some(next) => self.run("UPDATE schedules SET next = ? WHERE id = ?", (next, id))?,
            None => self.run("DELETE FROM schedules WHERE id = ?", [id])?,
        };
        self.wake_hosts();
        if let Some(mut waiting) = self.unread_about(&format!("schedule {id}"))?.filter(|letter| letter.agent == to)
            && let News::ScheduledPrompt { missed: before, .. } = &mut waiting.news
        {
            *before += missed + 1;
            return self
                .run("UPDATE inbox SET news = ? WHERE id = ?", (self.scrubbed(&waiting.news)?, waiting.id))
                .map(drop);
        }
        let due = schedule.next_text();
        self.post(to, &News::ScheduledPrompt { id: schedule.id, due, missed, prompt: schedule.prompt }).map(drop)
    }

    /// Brings back the recurring schedules that a clock, since set right, has left far in the future.
    pub fn follow_clock_back(&self) -> Result<()> {
        for schedule in
            self.rows("SELECT * FROM schedules WHERE recurring AND next > ?", [self.now + CLOCK_CORRECTION], read)?
        {
            // One that cannot be read keeps its time, and fails only the host that is to fire it.
            let Ok(Some(cron)) = schedule.recurrence() else { continue };
            let now = self.now_for(schedule.session.is_none())?;
            if cron.next_after(now + CLOCK_CORRECTION).is_some_and(|next| next < schedule.next) {
                self.run("UPDATE schedules SET next = ? WHERE id = ?", (cron.next_after(now), &schedule.id))?;
                self.wake_hosts();
            }
        }
        Ok(())
    }

    /// A recurring schedule keeps its regular times, since firing counts from the clock.
    pub fn make_due(&self, id: &str) -> Result<Schedule> {
        self.wake_hosts();
        let now = self.now_for(self.schedule_named(id)?.session.is_none())?;
        self.run("UPDATE schedules SET next = min(next, ?) WHERE id = ?", (now, id))?;
        self.schedule_named(id)
    }

    /// `firing` has ended.
    pub fn set_last_answer(&self, firing: AgentId, answer: &LastAnswer) -> Result<()> {
        self.set_fact(firing, ANSWER, answer)?;
        let values = (self.scrub(answer.text.clone()), &answer.schedule);
        self.run("UPDATE schedules SET last_answer = ? WHERE id = ?", values).map(drop)
    }

    /// Deletes what [`Db::old_firings`] names, with their subagents. The log keeps what they cost.
    pub fn delete_old_firings(&self, session: &str, cutoff: Millis) -> Result<()> {
        let ids = Json(self.old_firings(session, cutoff)?.into_iter().map(|(id, _)| id).collect::<Vec<_>>());
        let sql = "SELECT id FROM agents WHERE coalesce(parent, id) IN (SELECT value FROM json_each(?))";
        let ids = Json(self.values::<AgentId>(sql, [ids])?);
        self.run(
            "DELETE FROM events WHERE session = ? AND event ->> 'type' IN ('text', 'tool_call', 'tool_result', 'event')
             AND agent IN (SELECT name FROM agents WHERE id IN (SELECT value FROM json_each(?)))",
            (session, &ids),
        )?;
        self.run("UPDATE slots SET agent = NULL WHERE agent IN (SELECT value FROM json_each(?))", [&ids])?;
        self.run("DELETE FROM agents WHERE id IN (SELECT value FROM json_each(?))", [&ids]).map(drop)
    }
}
