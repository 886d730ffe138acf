//! One pass over a session's event log.
//!
//! Times here count from the session's start and stand still while it has no host, so that a night between two runs
//! does not flatten both, and a clock that is set back cannot reorder anything.

use std::collections::{BTreeSet, HashMap};

use keepon_store::{Db, Event, Logged, Millis, Result, Session, State, Status};
use keepon_text::tokens;
use serde::Serialize;

const PAGE: u32 = 1000;

/// What one task or one agent has used.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Spend {
    pub name: String,
    pub cost_usd: f64,
    pub requests: usize,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Kill,
    Retry,
    Compaction,
}

/// A fault that the session came through, and how often.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    pub count: usize,
}

/// One try at a task.
pub(crate) struct Attempt {
    pub task: String,
    pub start: Millis,
    /// When it ended, and the status that it left.
    pub end: Option<(Millis, Status)>,
}

#[derive(Default)]
pub(crate) struct Lane {
    pub states: Vec<(Millis, State)>,
    pub attempts: Vec<Attempt>,
    pub faults: Vec<(Millis, FaultKind, String)>,
    /// Retries that no answer has followed yet, so they do not count as survived.
    retried: Vec<String>,
}

/// A task as this session last saw it.
#[derive(Default)]
pub(crate) struct Seen {
    status: Status,
    /// The lane and the place in it of the attempt in progress.
    attempt: Option<(String, usize)>,
    pub failure: Option<String>,
}

#[derive(Default)]
pub(crate) struct History {
    pub elapsed: Millis,
    pub lanes: HashMap<String, Lane>,
    pub tasks: HashMap<String, Seen>,
    pub by_task: HashMap<String, Spend>,
    pub by_agent: HashMap<String, Spend>,
    /// The total after each request.
    pub costs: Vec<(Millis, f64)>,
    pub survived: HashMap<(FaultKind, String), usize>,
    /// When a new host took over, and whether the last was killed.
    pub restarts: Vec<(Millis, bool)>,
    pub models: BTreeSet<String>,
    pub last_word: String,
    last_time: Millis,
    ended: bool,
}

impl History {
    pub fn read(db: &Db, session: &Session) -> Result<Self> {
        let (mut history, mut after) = (Self { last_time: session.created, ..Self::default() }, 0);
        loop {
            let page = db.events(&session.id, after, PAGE)?;
            let Some(last) = page.last() else { return Ok(history) };
            after = last.id;
            page.into_iter().for_each(|logged| history.take(logged));
        }
    }

    fn take(&mut self, Logged { time, agent, event, .. }: Logged) {
        self.advance(time, &event);
        let now = self.elapsed;
        match event {
            Event::AgentState { state, .. } => self.lane(agent).states.push((now, state)),
            Event::Task { id, status, owner, detail, .. } => self.move_task(id, status, owner, detail),
            Event::Retry { cause, .. } => {
                let lane = self.lane(agent);
                lane.faults.push((now, FaultKind::Retry, cause.clone()));
                lane.retried.push(cause);
            }
            Event::Compaction { tokens_before, tokens_after, .. } => {
                let sizes = format!("compacted from {} to {} tokens", tokens(tokens_before), tokens(tokens_after));
                self.lane(agent).faults.push((now, FaultKind::Compaction, sizes));
                self.survive(FaultKind::Compaction, "a history was compacted".into());
            }
            Event::Recovered => self.survive(FaultKind::Kill, "the host was killed".into()),
            Event::Usage { model, task, usage, cost_usd, total_usd } => {
                self.models.insert(model);
                self.costs.push((now, total_usd));
                let used = usage.prompt().saturating_add(usage.output);
                task.into_iter().for_each(|task| charge(&mut self.by_task, task, cost_usd, used));
                charge(&mut self.by_agent, agent.clone(), cost_usd, used);
                for cause in std::mem::take(&mut self.lane(agent).retried) {
                    self.survive(FaultKind::Retry, cause);
                }
            }
            Event::Result { text, .. } => (self.last_word, self.ended) = (text, true),
            _ => {}
        }
    }

    fn advance(&mut self, time: Millis, event: &Event) {
        let killed = matches!(event, Event::Recovered);
        // A person's commands log these with no host.
        let needs_host = !matches!(event, Event::AgentState { .. } | Event::Task { .. } | Event::Approval { .. });
        if killed || (self.ended && needs_host) {
            self.restarts.push((self.elapsed, killed));
            self.ended = false;
        } else if !self.ended {
            self.elapsed += (time - self.last_time).max(0);
        }
        self.last_time = time;
    }

    fn move_task(&mut self, id: String, status: Status, owner: Option<String>, detail: Option<String>) {
        let seen = self.tasks.entry(id.clone()).or_default();
        // An edit logs the status again.
        if std::mem::replace(&mut seen.status, status) == status {
            return;
        }
        seen.failure = detail.filter(|_| status == Status::Failed);
        if let Some((agent, place)) = seen.attempt.take() {
            self.lanes.entry(agent).or_default().attempts[place].end = Some((self.elapsed, status));
        }
        if let (Status::InProgress, Some(owner)) = (status, owner) {
            let attempts = &mut self.lanes.entry(owner.clone()).or_default().attempts;
            seen.attempt = Some((owner, attempts.len()));
            attempts.push(Attempt { task: id, start: self.elapsed, end: None });
        }
    }

    fn lane(&mut self, agent: String) -> &mut Lane {
        self.lanes.entry(agent).or_default()
    }

    fn survive(&mut self, kind: FaultKind, cause: String) {
        *self.survived.entry((kind, cause)).or_default() += 1;
    }
}

fn charge(spends: &mut HashMap<String, Spend>, name: String, cost: f64, tokens: u64) {
    let spend = spends.entry(name).or_insert_with_key(|name| Spend { name: name.clone(), ..Spend::default() });
    spend.cost_usd += cost;
    spend.requests += 1;
    spend.tokens = spend.tokens.saturating_add(tokens);
}
