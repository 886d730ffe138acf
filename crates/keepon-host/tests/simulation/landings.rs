//! What is promised of the branch, as a pure function of a run's record.

use keepon_store::{Event, Task, Verdict};

use crate::record::Record;
use crate::repository::{History, Made, PROTECTED, passes};
use crate::scenario::TEAM_CHECK;
use crate::{Outcome, ensure};

pub fn all(record: &Record) -> Outcome {
    let Some(history) = &record.history else { return Ok(()) };
    for task in &record.tasks {
        let (id, commits) = (&task.id, commits_of(history, &task.id));
        ensure!(commits.len() == 1, "task {id} landed {} times", commits.len());
        ensure!(task.commit.as_ref() == Some(&commits[0].id), "task {id} names another commit than its own");
        was_checked(record, history, task, commits[0])?;
        was_approved(record, id)?;
    }
    let (most, lanes) = (history.most_at_once, record.lanes);
    ensure!(most <= lanes, "{most} checks ran at once, and {lanes} may");
    Ok(())
}

/// By the person where it is held, and else by its last reviewer or by the person.
fn was_approved(record: &Record, id: &str) -> Outcome {
    let by_the_person = record.log.iter().any(|logged| {
        matches!(&logged.event, Event::Approval { verdict: Verdict::Approved, summary, .. } if summary.starts_with(&format!("land task {id} ")))
    });
    let last = record.reviewers_of(id).next_back();
    let verdict =
        last.and_then(|story| story.successes("submit_review").first().map(|(call, _)| call.input["approve"] == true));
    ensure!(by_the_person || id != PROTECTED, "task {id} landed unasked");
    ensure!(by_the_person || !record.is_reviewed || verdict == Some(true), "task {id} landed unapproved");
    Ok(())
}

fn commits_of<'a>(history: &'a History, task: &str) -> Vec<&'a Made> {
    history.branch.iter().filter(|made| made.task.as_deref() == Some(task)).collect()
}

fn was_checked(record: &Record, history: &History, task: &Task, commit: &Made) -> Outcome {
    let (id, batch) = (&task.id, record.batch);
    let place = |made: &Made| history.branch.iter().position(|other| other.id == made.id).unwrap_or(0);
    let with = match &task.checked_with {
        Some(other) => {
            *commits_of(history, other).first().ok_or(format!("task {id} was checked with what never landed"))?
        }
        None => commit,
    };
    ensure!((place(commit)..place(commit) + batch).contains(&place(with)), "task {id} was checked outside its batch");
    ensure!(task.checked == task.checked_with.is_none(), "task {id} is wrongly called checked, or not");
    for (command, made) in task.check.iter().map(|own| (own.as_str(), commit)).chain([(TEAM_CHECK, with)]) {
        ensure!(passes(command, &made.files), "task {id} landed, though it fails `{command}`");
        ensure!(
            history.passed.contains(&(command.into(), made.files.clone())),
            "task {id} landed, and `{command}` never saw it"
        );
    }
    Ok(())
}
