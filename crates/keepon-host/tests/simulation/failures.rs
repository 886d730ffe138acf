//! No attempt fails and no work is refused without a cause that the simulation has planted.
//!
//! The person retries every failed task, so the board ends finished however many sound attempts were failed on the way.

use keepon_store::{Event, Logged, Status, Task};

use crate::record::Record;
use crate::{Outcome, ensure};

const REMINDERS: usize = 2;
const REFUSALS: usize = 5;
const REPEATS: usize = 10;

pub fn have_planted_causes(record: &Record) -> Outcome {
    record.tasks.iter().try_for_each(|task| attempts_fail_for_a_cause(record, task))
}

fn attempts_fail_for_a_cause(record: &Record, task: &Task) -> Outcome {
    let (id, mut began, mut failed) = (&task.id, None, 0);
    for (place, logged) in record.log.iter().enumerate() {
        if is_refusal(&logged.event, id) && !moves_the_lead(logged) {
            ensure!(was_flawed(record, id), "task {id} was refused, though nothing was wrong with it");
        }
        let Event::Task { id: which, status, detail, .. } = &logged.event else { continue };
        if which != id {
            continue;
        }
        let since = std::mem::replace(&mut began, (*status == Status::InProgress).then_some(place));
        if *status == Status::Failed || *status == Status::Pending && is_counted(task, detail.as_deref()) {
            let own = record.log[since.unwrap_or(place)..place].iter().filter(|other| other.agent == logged.agent);
            let attempt: Vec<_> = own.map(|other| &other.event).collect();
            let gave_up = attempt.iter().any(|event| gives_up(event, id) && !was_turned_down(event, &attempt));
            let has_cause = gave_up || ran_out_of_tries(&attempt, id) || was_stopped_by_a_fault(record, logged);
            ensure!(has_cause, "an attempt at task {id} failed with no planted cause: {detail:?}");
            failed += 1;
            let is_last = gave_up || failed >= record.max_attempts;
            ensure!(is_last == (*status == Status::Failed), "task {id} is {status} after {failed} failed attempts");
        }
        if matches!(status, Status::Failed | Status::Cancelled) {
            failed = 0;
        }
    }
    Ok(())
}

/// Whether the task became pending at the cost of an attempt, which only its notes tell.
fn is_counted(task: &Task, detail: Option<&str>) -> bool {
    let failures = task.notes.iter().filter_map(|note| note.strip_prefix("Attempt ")?.split_once(" failed: "));
    failures.map(|(_, why)| Some(why)).any(|why| why == detail)
}

pub fn gives_up(event: &Event, id: &str) -> bool {
    matches!(event, Event::ToolCall { name, input, .. } if name == "update_task" && input["id"] == id)
}

/// As a call is that comes before the agent's plan is approved.
fn was_turned_down(call: &Event, attempt: &[&Event]) -> bool {
    let Event::ToolCall { id: own, .. } = call else { return false };
    attempt.iter().any(|event| matches!(event, Event::ToolResult { id, is_error: true, .. } if id == own))
}

fn is_refusal(event: &Event, id: &str) -> bool {
    matches!(event, Event::ToolResult { text, .. } if text.contains(&format!("Task {id} is not completed.")))
}

/// A lead that took its task before it had teammates is sent to a clone first, which is no verdict on its work.
fn moves_the_lead(logged: &Logged) -> bool {
    let says_so = matches!(&logged.event, Event::ToolResult { text, .. } if text.contains("From now on you work"));
    logged.agent == keepon_store::LEAD && says_so
}

/// The repository has found a conflict or a failing check with the task's work in it, or a reviewer has rejected it.
fn was_flawed(record: &Record, id: &str) -> bool {
    let reviews = record.reviewers_of(id).flat_map(|story| story.successes("submit_review"));
    record.history.iter().any(|history| history.flawed.contains(id))
        || reviews.into_iter().any(|(call, _)| call.input["approve"] == false)
}

/// The model ignored its reminders, kept handing in flawed work, or went round in a circle.
fn ran_out_of_tries(attempt: &[&Event], id: &str) -> bool {
    let reminders =
        attempt.iter().filter(|event| matches!(event, Event::Event { kind, .. } if kind == "task_reminder"));
    let calls = attempt.iter().filter_map(|event| match event {
        Event::ToolCall { name, input, .. } => Some((name, input)),
        _ => None,
    });
    let repeats = calls.clone().filter(|call| Some(*call) == calls.clone().next_back());
    reminders.count() >= REMINDERS
        || attempt.iter().filter(|event| is_refusal(event, id)).count() >= REFUSALS
        || repeats.count() >= REPEATS
}

fn was_stopped_by_a_fault(record: &Record, failure: &Logged) -> bool {
    let agent = record.agents.iter().find(|story| story.agent.name == failure.agent).map(|story| story.agent.id);
    let mut steps = record.asked.iter().filter(|asked| Some(asked.agent) == agent && !asked.is_compaction);
    steps.rfind(|asked| asked.last_event < failure.id).is_some_and(|last| last.is_over_window || last.may_end_a_turn())
}
