//! What a report says, apart from how it is shown.

use std::cmp::Reverse;
use std::collections::HashMap;

use keepon_model::Usage;
use keepon_store::{Db, LastAnswer, Result, Status, Task};
use serde::Serialize;

use crate::delivered::Delivered;
use crate::history::{Fault, History, Spend};
use crate::landed::{self, Landed};
use crate::machines::Host;
use crate::outcome::Outcome;
use crate::records::Records;
use crate::waiting::{self, Waiting};

/// In JSON as `keepon report --json` prints it. No list is cut.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub session: String,
    /// The start of the first prompt.
    pub title: String,
    pub status: Outcome,
    /// Why it ended, unless it is done.
    pub reason: String,
    pub started: jiff::Timestamp,
    /// Time with a host.
    pub elapsed_ms: i64,
    pub cost_usd: f64,
    pub usage: Usage,
    pub waiting: Vec<Waiting>,
    pub landed: Vec<Landed>,
    /// They landed, and their commits are no longer on the branch.
    pub dropped: Vec<Landed>,
    /// The branches that are pushed, with their pull requests.
    pub deliveries: Vec<Delivered>,
    pub failed: Vec<Failed>,
    pub open: Vec<Open>,
    /// The last answer of each.
    pub schedules: Vec<Firing>,
    /// The dearest first.
    pub cost_by_task: Vec<Spend>,
    pub cost_by_agent: Vec<Spend>,
    pub faults: Vec<Fault>,
    /// On a hub. `cost_usd` and the tasks are those of all of them; `usage`, agents and faults are this session's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failed {
    pub id: String,
    pub subject: String,
    pub why: String,
    pub attempts: u32,
    /// Where its work is kept.
    pub branch: Option<String>,
    /// The other machine that has that branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Firing {
    pub id: String,
    pub prompt: String,
    pub ended: jiff::Timestamp,
    pub answer: String,
    /// It was stopped before it had finished.
    pub failed: bool,
}

/// A task that is pending or in progress.
#[derive(Clone, Debug, Serialize)]
pub struct Open {
    pub id: String,
    pub subject: String,
    pub status: Status,
    /// Who has it, or what it waits for.
    pub detail: String,
}

impl Report {
    pub fn gather(db: &Db, session: &str) -> Result<Self> {
        Self::of(db, &Records::read(db, session)?)
    }

    pub(crate) fn of(db: &Db, records: &Records) -> Result<Self> {
        let Records { session, history, tasks, hosts, machine, .. } = records;
        let (own, others): (Vec<_>, Vec<_>) = hosts.iter().partition(|host| host.session == session.id);
        let status = match &session.ending {
            Some(ending) => Outcome::Ended(ending.exit),
            None if machine.is_some() => own.first().map_or(Outcome::Killed, |host| host.status),
            None if db.host_of(&session.id)?.is_some() => Outcome::Running,
            None => Outcome::Killed,
        };
        let (landed, dropped) = landed::read(db, records)?;
        Ok(Self {
            session: session.id.clone(),
            title: session.title.clone(),
            status,
            reason: session.ending.as_ref().map(|ending| ending.why.clone()).unwrap_or_default(),
            started: jiff::Timestamp::from_millisecond(session.created).unwrap_or_default(),
            elapsed_ms: history.elapsed,
            cost_usd: others.iter().fold(session.cost, |sum, host| sum + host.cost_usd),
            usage: session.usage,
            waiting: waiting::list(db, records, status)?,
            landed,
            dropped,
            deliveries: Delivered::list(db, &session.id)?,
            failed: records.own_tasks(Status::Failed).map(|task| failed(db, task, history)).collect::<Result<_>>()?,
            open: open(tasks),
            schedules: db.last_answers(&session.id)?.into_iter().rev().map(firing).collect(),
            cost_by_task: dearest_first(&history.by_task),
            cost_by_agent: dearest_first(&history.by_agent),
            faults: faults(history),
            hosts: hosts.clone(),
        })
    }
}

impl Firing {
    pub(crate) fn when(&self) -> String {
        jiff::ZonedDateTime::new(self.ended, jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    }
}

fn firing(LastAnswer { schedule, prompt, time, text, is_error }: LastAnswer) -> Firing {
    let ended = jiff::Timestamp::from_millisecond(time).unwrap_or_default();
    Firing { id: schedule, prompt, ended, answer: text, failed: is_error }
}

fn failed(db: &Db, task: &Task, history: &History) -> Result<Failed> {
    let machine = db.last_host_of(&task.id)?.filter(|_| task.session.is_none()).map(|host| host.machine);
    let Task { id, subject, attempts, branch, mut notes, .. } = task.clone();
    let why = history.tasks.get(&id).and_then(|seen| seen.failure.clone()).or(notes.pop());
    Ok(Failed { id, subject, why: why.unwrap_or_else(|| "No reason was given.".into()), attempts, branch, machine })
}

fn open(tasks: &[Task]) -> Vec<Open> {
    let statuses: HashMap<_, _> = tasks.iter().map(|task| (&task.id, task.status)).collect();
    let detail = |task: &Task| match (task.status, task.landing_in_words()) {
        (Status::InProgress, Some(landing)) => format!("landing: {landing}"),
        (Status::InProgress, None) => format!("held by {}", task.owner.as_deref().unwrap_or("nobody")),
        _ if task.ready && task.needs.is_empty() => "ready".into(),
        _ if task.ready => format!("ready, needs {}", task.needs.join(", ")),
        _ => {
            let unmet = |id: &&String| statuses.get(id).is_some_and(|&status| status != Status::Completed);
            format!("blocked by {}", task.blocked_by.iter().filter(unmet).cloned().collect::<Vec<_>>().join(", "))
        }
    };
    let with = |status| tasks.iter().filter(move |task| task.status == status);
    let open = with(Status::InProgress).chain(with(Status::Pending));
    open.map(|task| Open {
        id: task.id.clone(),
        subject: task.subject.clone(),
        status: task.status,
        detail: detail(task),
    })
    .collect()
}

fn dearest_first(spends: &HashMap<String, Spend>) -> Vec<Spend> {
    let mut spends: Vec<_> = spends.values().cloned().collect();
    spends.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd).then((b.tokens, &a.name).cmp(&(a.tokens, &b.name))));
    spends
}

fn faults(history: &History) -> Vec<Fault> {
    let mut faults: Vec<_> = history.survived.iter().collect();
    faults.sort_by_key(|&((kind, cause), count)| (kind, Reverse(count), cause));
    faults.into_iter().map(|((kind, cause), &count)| Fault { kind: *kind, cause: cause.clone(), count }).collect()
}
