//! The demo's lines. Each is made from an event of the log, so it tells only what has happened.

use keepon_store::{ApprovalKind, Event, Millis, Status, Verdict};
use keepon_text::{brief, duration};

pub enum Line {
    Work(String),
    /// What the demo is there to show: a name for it, and what happened.
    Sight(&'static str, String),
}

impl Line {
    pub fn text(&self, elapsed: Millis, agent: &str) -> String {
        let time = format!("{:>5.1}s", elapsed as f64 / 1000.0);
        let start = match agent.strip_prefix("review.") {
            Some(task) => format!("{time}        {}:", task.split('.').next().unwrap_or(task)),
            None => format!("{time}  {agent:<4} "),
        };
        match self {
            Self::Work(text) => format!("  {start} {text}"),
            Self::Sight(name, text) => format!("▶ {start} {name}: {text}"),
        }
    }
}

pub fn starts_job(event: &Event) -> bool {
    matches!(event, Event::ToolResult { name, text, is_error: false, .. } if name == "bash" && text.contains("bg_0"))
}

pub fn line(event: &Event) -> Option<Line> {
    use Line::{Sight, Work};
    Some(match event {
        Event::Task { id, subject, status: Status::InProgress, .. } => Work(format!("takes {id}: {subject}")),
        Event::Task { id, status: Status::Completed, .. } => Work(format!("lands {id} on main, checked")),
        Event::Task { id, status: Status::Failed, .. } => Work(format!("gives up on {id}")),
        Event::ToolResult { .. } if starts_job(event) => Sight("BACKGROUND JOB", "a soak test has started".into()),
        Event::ToolResult { name, text, is_error, .. } => return result(name, text, *is_error),
        Event::Retry { cause, wait_ms: 0, .. } if cause.contains("cut") => {
            Sight("CUT REPLY", "dropped, and asked for again with more room".into())
        }
        Event::Retry { cause, wait_ms, .. } => {
            let wait = duration(Millis::try_from(*wait_ms).unwrap_or(Millis::MAX));
            match cause.contains("529") {
                true => Sight("529", format!("the provider is overloaded; new requests wait {wait}")),
                false => Work(format!("retries in {wait}: {}", brief(cause, 50))),
            }
        }
        Event::Approval { kind: ApprovalKind::Plan, verdict, .. } => match verdict {
            Verdict::Pending => Sight("PLAN", "submitted; until it is approved, no edits".into()),
            _ => Work(format!("has its plan {verdict}")),
        },
        Event::Event { kind, .. } if kind == "scheduled_prompt" => {
            Sight("SCHEDULE", "it is due, and wakes the lead".into())
        }
        Event::Event { kind, .. } if kind == "task_notification" => Work("is woken by the end of its job".into()),
        Event::Event { kind, .. } if kind == "team_update" => Work("is woken by news of the team".into()),
        Event::Recovered => Sight("RESUMED", "a new host takes every agent up at its last step".into()),
        Event::Note { text } => Work(brief(text, 200)),
        _ => return None,
    })
}

fn result(tool: &str, text: &str, is_error: bool) -> Option<Line> {
    Some(match (tool, is_error) {
        ("complete_task", true) if text.contains("It conflicts") => {
            Line::Sight("CONFLICT", "nothing lands, and the merge comes back to mend".into())
        }
        ("complete_task", true) if text.contains("A reviewer rejected") => {
            Line::Sight("REVIEW", "a deleted test was caught, and the work comes back".into())
        }
        (_, true) => Line::Work(format!("{tool} failed: {}", brief(text, 200))),
        ("create_tasks", _) => Line::Work("puts the tasks on the board".into()),
        ("spawn_teammate", _) => Line::Work(format!("adds {} to the team", text.split(' ').next()?)),
        ("schedule_cron", _) => Line::Work("schedules a look at the board".into()),
        ("bash", _) if text.contains("passed") => Line::Work(format!("runs the tests: {}", brief(text, 40))),
        _ => return None,
    })
}
