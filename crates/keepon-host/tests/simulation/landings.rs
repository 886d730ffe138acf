//! What is promised of the branch, as a pure function of a run's record.

use keepon_store::Task;

use crate::record::Record;
use crate::repository::{History, Made, passes};
use crate::scenario::TEAM_CHECK;
use crate::{Outcome, ensure};

pub fn all(record: &Record) -> Outcome {
    let Some(history) = &record.history else { return Ok(()) };
    for task in &record.tasks {
        let (id, commits) = (&task.id, commits_of(history, &task.id));
        ensure!(commits.len() == 1, "task {id} landed {} times", commits.len());
        ensure!(task.commit.as_ref() == Some(&commits[0].id), "task {id} names another commit than its own");
        was_checked(record, history, task, commits[0])?;
    }
    let (most, lanes) = (history.most_at_once, record.lanes);
    ensure!(most <= lanes, "{most} checks ran at once, and {lanes} may");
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
