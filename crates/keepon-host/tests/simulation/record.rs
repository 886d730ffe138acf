//! What a run leaves for the checks: plain data, so that a test can spoil a copy of it.

use std::collections::BTreeMap;

use keepon_model::{Block, Call, ToolResult, Usage};
use keepon_store::{Agent, AgentId, Entry, EntryKind, Event, Exit, Kind, Letter, Logged, Status, Store, Task};

use crate::Outcome;
use crate::provider::Mishap;
use crate::repository::History;

#[derive(Clone)]
pub struct Record {
    /// How each host ended; `None` is a kill.
    pub lives: Vec<Option<Exit>>,
    pub agents: Vec<Story>,
    pub tasks: Vec<Task>,
    pub log: Vec<Logged>,
    pub asked: Vec<Asked>,
    pub billed: Vec<Billed>,
    /// The session's meter at the end.
    pub cost: f64,
    pub is_reviewed: bool,
    pub sent_from_outside: Vec<i64>,
    pub max_requests: usize,
    pub max_attempts: u64,
    pub commits: u64,
    /// `None` where all worked in the project folder.
    pub history: Option<History>,
    pub lanes: usize,
    pub batch: usize,
}

#[derive(Clone)]
pub struct Story {
    pub agent: Agent,
    pub delivered: Vec<Letter>,
    pub unread: Vec<Letter>,
    pub transcript: Vec<Entry>,
}

/// A request, as the server saw it.
#[derive(Clone, PartialEq)]
pub struct Asked {
    pub agent: AgentId,
    /// The newest entry of the agent's transcript at that time.
    pub last_entry: i64,
    /// The newest event of the log at that time.
    pub last_event: i64,
    /// The place of its host in [`Record::lives`].
    pub life: usize,
    /// It truly had more tokens than the server takes.
    pub is_over_window: bool,
    /// The text of each user's message that has any.
    pub shown: Vec<String>,
    pub is_compaction: bool,
    /// With this one.
    pub in_flight: usize,
    pub mishap: Option<Mishap>,
}

/// What the server charged for one request.
#[derive(Clone)]
pub struct Billed {
    pub usage: Usage,
    pub cost: f64,
    /// The place of its host in [`Record::lives`].
    pub life: usize,
    /// That host had just been killed.
    pub is_to_the_dead: bool,
}

impl Asked {
    /// Whether the answer was one that makes an agent shorten its history.
    pub fn was_too_long(&self) -> bool {
        use Mishap::*;
        self.is_over_window || matches!(self.mishap, Some(Overflow | OutputCap | OverMinute | WindowFull))
    }

    /// Whether it met a planted fault at which, or at one too many of which, an agent rightly gives its turn up.
    pub fn may_end_a_turn(&self) -> bool {
        use Mishap::*;
        self.mishap.is_some_and(|mishap| match mishap {
            Overflow | OutputCap | OverMinute | WindowFull | Thinking | Image | Fatal | Filtered | Invalid => true,
            Cut | Refusal | Empty | Garbled => true,
            RateLimit | Overload | Broken | Stall | Billed | StaleKey | Amended | Lazy | Malformed | SameIds => false,
        })
    }

    /// The same for the whole run: the provider is away, or takes no request at all.
    pub fn may_end_the_run(&self) -> bool {
        use Mishap::*;
        let is_outage = matches!(self.mishap, Some(RateLimit | Overload | Broken | Stall | Billed));
        is_outage || matches!(self.mishap, Some(StaleKey | Fatal | Invalid))
    }
}

impl Story {
    pub fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.delivered.iter().chain(&self.unread)
    }

    /// The prompts and events in its transcript.
    pub fn told(&self) -> impl Iterator<Item = &Entry> {
        self.transcript.iter().filter(|entry| matches!(entry.kind, EntryKind::Prompt | EntryKind::Event))
    }

    /// The calls of `tool` that went well.
    pub fn successes(&self, tool: &str) -> Vec<(&Call, &ToolResult)> {
        let (mut open, mut all) = (Vec::new(), Vec::new());
        for block in self.transcript.iter().flat_map(|entry| &entry.message.blocks) {
            match block {
                Block::Call(call) => open.push(call),
                Block::Result(result) if !result.is_error => {
                    let call = open.iter().rfind(|call| call.id == result.call_id).filter(|call| call.name == tool);
                    all.extend(call.map(|&call| (call, result)));
                }
                _ => {}
            }
        }
        all
    }
}

impl Record {
    pub fn reviewers_of(&self, task: &str) -> impl DoubleEndedIterator<Item = &Story> {
        let reviewers = self.agents.iter().filter(|story| story.agent.kind == Kind::Reviewer);
        reviewers.filter(move |story| story.agent.name.split('.').nth(1) == Some(task))
    }

    pub fn read_agents(store: &Store, session: &str) -> Outcome<Vec<Story>> {
        let letters = store.letters(session, 0)?;
        let story = |agent: Agent| {
            let unread = store.unread(agent.id)?;
            let delivered = letters.iter().filter(|letter| letter.agent == agent.id && !unread.contains(letter));
            Ok(Story {
                delivered: delivered.cloned().collect(),
                transcript: store.transcript(agent.id)?,
                unread,
                agent,
            })
        };
        store.agents(session)?.into_iter().map(story).collect()
    }

    /// How often each kind of thing happened.
    pub fn totals(&self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::from([("commits".into(), self.commits), ("tasks".into(), self.tasks.len() as u64)]);
        let mut count = |what: String| *totals.entry(what).or_default() += 1;
        self.lives.iter().for_each(|exit| count(exit.map_or("kills".into(), |exit| format!("exit {exit}"))));
        for asked in &self.asked {
            count("requests".into());
            asked.mishap.iter().flat_map(|mishap| ["faults".into(), format!("fault {mishap:?}")]).for_each(&mut count);
        }
        self.history.iter().flat_map(|history| &history.seen).for_each(|what| count((*what).into()));
        for task in &self.tasks {
            let kinds = [("landings", &task.commit), ("flakes", &task.flaky), ("batches", &task.checked_with)];
            kinds.into_iter().filter(|(_, sign)| sign.is_some()).for_each(|(what, _)| count(what.into()));
        }
        for logged in &self.log {
            match &logged.event {
                Event::Compaction { .. } => count("compactions".into()),
                Event::Task { status: Status::Failed, .. } => count("failed-tasks".into()),
                Event::Approval { kind, verdict, .. } => count(format!("question {kind} {verdict}")),
                Event::Event { kind, .. } => count(format!("event {kind}")),
                Event::ToolResult { name, is_error: false, .. } => count(format!("tool {name}")),
                _ => {}
            }
        }
        for entry in self.agents.iter().flat_map(|story| &story.transcript) {
            if entry.kind == EntryKind::Summary && entry.message.text().starts_with("<notice>") {
                count("fresh-starts".into());
            }
        }
        totals
    }
}

/// The totals that must not be zero.
pub fn expected_totals() -> impl Iterator<Item = String> {
    let each =
        |kind: &'static str, names: &'static str| names.split_whitespace().map(move |name| format!("{kind}{name}"));
    let events = "prompt message request_timeout scheduled_prompt task_assigned task_reminder task_withdrawn \
                  plan_request review_request shutdown_ack team_update notice";
    let in_the_queue = [
        "a conflict",
        "a failed check",
        "a broken checkout",
        "a task that waits",
        "a tip that has moved",
        "a landing that a kill hid",
        "a landing that a kill forestalled",
    ];
    each("", "kills failed-tasks compactions fresh-starts landings flakes batches")
        .chain(in_the_queue.map(String::from))
        .chain(each("exit ", "done failed blocked stopped"))
        .chain(each("event ", events))
        .chain(each("question landing ", "pending approved"))
        .chain(each("tool ", "subagent create_tasks claim_task spawn_teammate review_plan update_task submit_review"))
        .chain(Mishap::ALL.map(|mishap| format!("fault {mishap:?}")))
}
