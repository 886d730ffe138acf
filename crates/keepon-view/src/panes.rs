//! The rows of the panes: team, board, jobs, schedules, and the sessions to resume.

use keepon_store::hub::HostSummary;
use keepon_store::{Agent, AgentId, Db, Job, JobStatus, Millis, Result, Schedule, Session, State, Status, Task};
use keepon_text::dollars;
use ratatui::style::Style;

use crate::text::ticking;
use crate::theme::{ACCENT, BAD, FAINT, GOOD, PLAIN, WARN};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Team,
    Board,
    Jobs,
    Schedules,
    Sessions,
}

/// What a pane says besides its rows.
pub struct Frame {
    pub title: &'static str,
    /// Headings and widths. A column of width 0 shares what is left.
    pub columns: &'static [(&'static str, usize)],
    pub empty: &'static str,
    pub keys: &'static str,
}

impl Pane {
    pub const TABS: [Self; 4] = [Self::Team, Self::Board, Self::Jobs, Self::Schedules];

    pub fn beside(self, step: isize) -> Option<Self> {
        let at = Self::TABS.iter().position(|&tab| tab == self)? as isize;
        Some(Self::TABS[(at + step).rem_euclid(Self::TABS.len() as isize) as usize])
    }

    pub fn frame(self) -> Frame {
        match self {
            Self::Team => Frame {
                title: "Team",
                columns: &[("agent", 14), ("state", 8), ("task", 0), ("waits for", 0), ("cost", 7)],
                empty: "",
                keys: "enter transcript · x interrupt · tab next pane · esc back",
            },
            Self::Board => Frame {
                title: "Board",
                columns: &[("task", 12), ("status", 9), ("subject", 0), ("owner or blocker", 18)],
                empty: "The board is empty. Ask the lead to plan some tasks, or use `keepon task add`.",
                keys: "enter details · tab next pane · esc back",
            },
            Self::Jobs => Frame {
                title: "Jobs",
                columns: &[("job", 8), ("status", 11), ("time", 7), ("command", 0)],
                empty: "No background jobs. A command that runs for long becomes one.",
                keys: "enter output · x stop · tab next pane · esc back",
            },
            Self::Schedules => Frame {
                title: "Schedules",
                columns: &[("schedule", 11), ("next", 16), ("repeats", 0), ("prompt", 0)],
                empty: "No schedules. Ask for one, or use `keepon cron add`.",
                keys: "enter details · tab next pane · esc back",
            },
            Self::Sessions => Frame {
                title: "Resume a session",
                columns: &[("last used", 12), ("first prompt", 0), ("status", 11), ("cost", 7)],
                empty: "This project has no earlier session.",
                keys: "enter resume · esc back",
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Agent(AgentId),
    /// An agent of another machine, by its address.
    Elsewhere(String),
    Task(String),
    Job(i64),
    Schedule(String),
    Session(String),
}

pub struct Record {
    pub target: Target,
    pub mark: (&'static str, Style),
    pub cells: Vec<String>,
}

pub struct List {
    pub pane: Pane,
    pub rows: Vec<Record>,
    pub selected: usize,
    pub top: usize,
    /// The board that the rows are of. A board may be long, so it is read only when it has changed.
    board_version: Option<i64>,
}

impl List {
    pub fn new(pane: Pane) -> Self {
        Self { pane, rows: Vec::new(), selected: 0, top: 0, board_version: None }
    }

    pub fn target(&self) -> Option<Target> {
        self.rows.get(self.selected).map(|row| row.target.clone())
    }

    /// Reads the rows again, and keeps the selection on the same thing.
    pub fn load(&mut self, db: &Db, session: &str, now: Millis) -> Result<()> {
        let selected = self.target();
        self.rows = match self.pane {
            Pane::Team => {
                let here = db.present_agents(session)?.into_iter().map(|one| agent(db, one));
                here.chain(db.hosts_elsewhere()?.into_iter().flat_map(agents_elsewhere).map(Ok))
                    .collect::<Result<_>>()?
            }
            Pane::Board => {
                let version = db.board_version()?;
                if self.board_version.replace(version) == Some(version) {
                    return Ok(());
                }
                board(db.tasks()?)
            }
            Pane::Jobs => db.background_jobs(session)?.into_iter().rev().map(|one| job(one, now)).collect(),
            Pane::Schedules => {
                let ours = |schedule: &Schedule| schedule.session.as_ref().is_none_or(|owner| owner == session);
                db.all_schedules()?.into_iter().filter(ours).map(schedule).collect()
            }
            Pane::Sessions => {
                let used = db.sessions()?.into_iter().filter(|one| !one.title.is_empty() || one.meter.steps > 0);
                used.map(|one| past_session(one, session, now)).collect()
            }
        };
        self.selected = self.rows.iter().position(|row| Some(&row.target) == selected.as_ref()).unwrap_or(0);
        Ok(())
    }
}

fn mark(state: State) -> (&'static str, Style) {
    match state {
        State::Working => ("●", GOOD),
        State::Waiting => ("◐", WARN),
        State::Idle => ("○", PLAIN),
        State::Shutdown => ("·", FAINT),
    }
}

fn agents_elsewhere(HostSummary { machine, agents, .. }: HostSummary) -> impl Iterator<Item = Record> {
    agents.into_iter().map(move |agent| {
        let (name, task) = (format!("{}@{machine}", agent.name), agent.task.unwrap_or_default());
        let cells = vec![
            name.clone(),
            agent.state.to_string(),
            task,
            agent.waiting_for.unwrap_or_default(),
            dollars(agent.cost),
        ];
        Record { target: Target::Elsewhere(name), mark: mark(agent.state), cells }
    })
}

fn agent(db: &Db, agent: Agent) -> Result<Record> {
    let task = match db.held_task(agent.id)? {
        Some(task) => format!("{}: {}", task.id, task.subject),
        None if agent.kind.runs_an_errand() => format!("({})", agent.kind),
        None => String::new(),
    };
    let waits = agent.waiting_for.unwrap_or_default();
    let cells = vec![agent.name, agent.state.to_string(), task, waits, dollars(agent.cost)];
    Ok(Record { target: Target::Agent(agent.id), mark: mark(agent.state), cells })
}

/// What needs a look comes first, and what is finished last.
fn board(mut tasks: Vec<Task>) -> Vec<Record> {
    let look = |task: &Task| match task.status {
        Status::InProgress => (0, "working", ("●", ACCENT)),
        Status::Failed => (1, "failed", ("✗", BAD)),
        Status::Pending if task.ready => (2, "ready", ("○", PLAIN)),
        Status::Pending => (3, "blocked", ("○", FAINT)),
        Status::Completed => (4, "done", ("✓", GOOD)),
        Status::Cancelled => (5, "cancelled", ("·", FAINT)),
    };
    tasks.sort_by_key(|task| (look(task).0, task.queue_place.unwrap_or(usize::MAX)));
    let record = |task: Task| {
        let (_, word, mark) = look(&task);
        // What follows the colon is on the task's page.
        let stage = task.landing.as_deref().and_then(|landing| landing.split(':').next()).unwrap_or(word);
        let word = task.queue_place.map_or(stage.into(), |place| format!("{stage} #{place}"));
        let blocked = task.status == Status::Pending && !task.ready;
        let who =
            if blocked { format!("after {}", task.blocked_by.join(", ")) } else { task.owner.unwrap_or_default() };
        Record { target: Target::Task(task.id.clone()), mark, cells: vec![task.id, word, task.subject, who] }
    };
    tasks.into_iter().map(record).collect()
}

fn job(job: Job, now: Millis) -> Record {
    let mark = match job.status {
        JobStatus::Running => ("●", ACCENT),
        JobStatus::Completed => ("✓", GOOD),
        JobStatus::Failed => ("✗", BAD),
        JobStatus::Killed | JobStatus::Interrupted => ("·", FAINT),
    };
    let status = match (job.status, job.exit_code) {
        (JobStatus::Running, _) if job.stop_requested => "stopping".into(),
        (JobStatus::Failed, Some(code)) => format!("exit {code}"),
        (status, _) => status.to_string(),
    };
    let time = ticking(job.ended.unwrap_or(now) - job.started);
    Record { target: Target::Job(job.id), mark, cells: vec![job.name.unwrap_or_default(), status, time, job.command] }
}

fn schedule(schedule: Schedule) -> Record {
    let next: String = schedule.next_text().replace('T', " ").chars().take("2030-01-31 09:00".len()).collect();
    let cells = vec![schedule.id.clone(), next, schedule.in_words(), schedule.prompt];
    Record { target: Target::Schedule(schedule.id), mark: ("○", PLAIN), cells }
}

fn past_session(session: Session, open: &str, now: Millis) -> Record {
    let ending = session.ending.map(|ending| ending.exit.to_string()).unwrap_or_default();
    let (mark, status) =
        if session.id == open { (("●", ACCENT), "this one".into()) } else { (("○", PLAIN), ending) };
    let title = if session.title.is_empty() { session.id.clone() } else { session.title };
    let cells = vec![format!("{} ago", ticking(now - session.updated)), title, status, dollars(session.cost)];
    Record { target: Target::Session(session.id), mark, cells }
}
