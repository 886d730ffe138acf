//! Pages to read and close: help, cost, a diff, and the details of a row in a pane.

use keepon_skills::Library;
use keepon_store::{Agent, Job, Schedule, Session, Task};
use keepon_text::{dollars, tokens};

use crate::slash;
use crate::text::{Row, ticking};

const KEYS: &[(&str, &str)] = &[
    ("enter", "Send. While the agent works, this steers its next step"),
    ("ctrl+j, \\ enter", "New line; also shift+enter or alt+enter"),
    ("esc", "Interrupt; from a teammate, go back to the lead"),
    ("↑ ↓", "Earlier prompts"),
    ("@path", "Name a file, or attach an image"),
    ("!command", "Run a command; the model sees its output"),
    ("ctrl+o, click", "Unfold all calls, or one"),
    ("pgup pgdn, wheel", "Scroll; ctrl+home and ctrl+end jump"),
    ("shift+drag", "Select text to copy"),
    ("ctrl+t", "Team, board, jobs and schedules"),
    ("shift+tab", "Next mode: plan, ask, auto"),
    ("ctrl+z", "Suspend; fg goes on"),
    ("ctrl+c ctrl+c, ctrl+d", "Leave"),
];

pub struct Page {
    pub title: String,
    pub body: Body,
    pub top: usize,
    /// The body's rows, and the width that they were laid out for.
    pub laid_out: Option<(usize, Vec<Row>)>,
    /// The running job whose output it follows.
    pub job: Option<i64>,
    /// Its last row is on the screen.
    pub at_end: bool,
}

pub enum Body {
    /// Names and values. A name with no value is a heading.
    Facts(Vec<(String, String)>),
    Diff(String),
    Plain(String),
}

impl Page {
    pub fn new(title: impl Into<String>, body: Body) -> Self {
        Self { title: title.into(), body, top: 0, laid_out: None, job: None, at_end: false }
    }
}

fn heading(text: &str) -> (String, String) {
    (text.into(), String::new())
}

fn facts<const N: usize>(facts: [(&str, String); N]) -> Vec<(String, String)> {
    facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value)).collect()
}

pub fn help(library: &Library) -> Page {
    let mut rows = vec![heading("Keys")];
    rows.extend(KEYS.iter().map(|&(key, what)| (key.into(), what.into())));
    rows.push(heading("Commands"));
    rows.extend(slash::commands(library, "").into_iter().map(|choice| (choice.text, choice.about + " ")));
    Page::new("Help", Body::Facts(rows))
}

pub fn cost(session: &Session, mut agents: Vec<Agent>) -> Page {
    let usage = session.usage;
    let unpriced =
        if session.cost == 0.0 && usage.output > 0 { " (the model is free, or its price unknown)" } else { "" };
    let mut rows = vec![heading("This session")];
    rows.extend(facts([
        ("cost", dollars(session.cost) + unpriced),
        ("limit", session.flags.max_cost.map(dollars).unwrap_or_default()),
        ("requests", session.meter.steps.to_string()),
        ("input tokens", tokens(usage.input)),
        ("output tokens", tokens(usage.output)),
        ("cache", format!("{} read, {} written", tokens(usage.cache_read), tokens(usage.cache_write))),
    ]));
    rows.push(heading("By agent"));
    agents.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    rows.extend(agents.into_iter().map(|agent| (agent.name, dollars(agent.cost))));
    Page::new("Cost", Body::Facts(rows))
}

pub fn task(task: Task) -> Page {
    let landing = task.landing_in_words();
    let rows = facts([
        ("subject", task.subject),
        ("status", task.status.to_string()),
        ("owner", task.owner.unwrap_or_default()),
        ("blocked by", task.blocked_by.join(", ")),
        ("needs", task.needs.join(", ")),
        ("check", task.check.unwrap_or_default()),
        ("failed attempts", if task.attempts > 0 { task.attempts.to_string() } else { String::new() }),
        ("landing", landing.unwrap_or_default()),
        ("commit", task.commit.unwrap_or_default()),
        ("branch", task.branch.unwrap_or_default()),
        ("description", task.description),
        ("notes", task.notes.join("\n")),
        ("result", task.result.unwrap_or_default()),
    ]);
    Page::new(format!("Task {}", task.id), Body::Facts(rows))
}

pub fn schedule(schedule: Schedule, now: i64) -> Page {
    let rows = facts([
        ("next", format!("{}, in {}", schedule.next_text(), ticking(schedule.next - now))),
        ("repeats", schedule.in_words()),
        ("cron", schedule.cron.unwrap_or_default()),
        ("belongs to", if schedule.session.is_some() { "this session" } else { "the project" }.into()),
        ("prompt", schedule.prompt),
        ("last answer", schedule.last_answer.unwrap_or_default()),
    ]);
    Page::new(format!("Schedule {}", schedule.id), Body::Facts(rows))
}

/// Opens at the end of the output.
pub fn job(job: &Job, output: String) -> Page {
    let title = format!("{} ({}): {}", job.name.as_deref().unwrap_or_default(), job.status, job.command);
    let body = Body::Plain(if output.is_empty() { "No output.".into() } else { output });
    Page { top: usize::MAX, job: job.ended.is_none().then_some(job.id), ..Page::new(title, body) }
}
