//! Tasks as text.

use std::collections::{BTreeMap, HashSet};

use keepon_store::{Status, Store, Task};
use keepon_text::count;

use crate::cli::Format;
use crate::failure::Failure;
use crate::out;

pub fn list(store: &Store, ready: bool, status: Option<Status>, format: Format) -> Result<(), Failure> {
    let tasks = match status {
        _ if ready => store.ready_tasks(u32::MAX)?,
        Some(status) => store.tasks_with(status, u32::MAX)?,
        None => store.tasks()?,
    };
    if format.json {
        return out::json(&tasks);
    }
    if !tasks.is_empty() {
        // Tasks that are filtered out can be prerequisites too.
        let others =
            if status == Some(Status::Pending) { store.tasks_with(Status::Completed, u32::MAX)? } else { vec![] };
        table(&tasks, &others)?;
    }
    out::say(counts_in_words(&store.task_counts()?))
}

/// `others` are not shown, but may be prerequisites.
pub fn table(tasks: &[Task], others: &[Task]) -> Result<(), Failure> {
    let completed = completed(tasks.iter().chain(others));
    let row = |task: &Task| {
        let (word, detail) = standing(task, &completed);
        [task.id.clone(), word.into(), detail, task.subject.clone()]
    };
    out::table(["ID", "STATUS", "DETAIL", "SUBJECT"], tasks.iter().map(row))
}

pub fn completed<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> HashSet<&'a str> {
    tasks.into_iter().filter(|task| task.status == Status::Completed).map(|task| task.id.as_str()).collect()
}

/// Where a task stands in a word, and what explains it.
pub fn standing(task: &Task, completed: &HashSet<&str>) -> (&'static str, String) {
    let owner = task.owner.as_ref().map(|owner| format!("by {owner}")).unwrap_or_default();
    match task.status {
        Status::Pending if task.ready && task.needs.is_empty() => ("ready", String::new()),
        Status::Pending if task.ready => ("ready", format!("(needs {})", some_of(&task.needs))),
        Status::Pending => {
            let unmet: Vec<_> = task.blocked_by.iter().filter(|id| !completed.contains(id.as_str())).collect();
            ("blocked", format!("by {}", some_of(&unmet)))
        }
        status => match task.landing_in_words() {
            Some(landing) => (status.as_str(), format!("{owner}: {landing}")),
            None => (status.as_str(), owner),
        },
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    keepon_text::some_of(names, 5)
}

pub fn counts_in_words(counts: &BTreeMap<Status, usize>) -> String {
    let some = counts.iter().filter(|(_, count)| **count > 0);
    let parts: Vec<_> = some.map(|(status, count)| format!("{count} {}", status.as_str().replace('_', " "))).collect();
    match parts.is_empty() {
        true => "The board is empty. Add to it with `keepon task add SUBJECT`.".into(),
        false => format!("{}: {}", count(counts.values().sum(), "task"), parts.join(", ")),
    }
}

pub fn one(store: &Store, task: &Task, format: Format) -> Result<(), Failure> {
    if format.json {
        return out::json(task);
    }
    let prerequisite = |id: &String| Ok(format!("{id} ({})", store.task(id)?.status));
    let prerequisites = task.blocked_by.iter().map(prerequisite).collect::<Result<Vec<_>, Failure>>()?;
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let number = |number: i64| if number == 0 { String::new() } else { number.to_string() };
    let remark = match task.status {
        Status::Pending if task.ready => ", ready",
        Status::Completed if task.checked => ", checked",
        _ => "",
    };
    let fields = [
        ("id", task.id.clone()),
        ("subject", task.subject.clone()),
        ("status", format!("{}{remark}", task.status)),
        ("owner", text(&task.owner)),
        ("blocked by", prerequisites.join(", ")),
        ("needs", task.needs.join(", ")),
        ("check", text(&task.check)),
        ("priority", number(task.priority)),
        ("attempts", number(task.attempts.into())),
        ("landing", text(&task.landing_in_words())),
        ("checked with", text(&task.checked_with)),
        ("flaky check", text(&task.flaky)),
        ("commit", text(&task.commit)),
        ("unlanded on", text(&task.branch)),
        ("description", task.description.clone()),
        ("result", text(&task.result)),
    ];
    let notes = task.notes.iter().map(|note| ("note", note.clone()));
    let given = fields.into_iter().chain(notes).filter(|(_, value)| !value.is_empty());
    out::lines(given.map(|(name, value)| {
        format!("{name:<12} {}", keepon_text::printable(value.trim_end()).replace('\n', "\n             "))
    }))
}
