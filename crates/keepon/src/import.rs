//! The files that `task import` and `cron import` read, as people and other programs write them. No I/O here.

mod entry;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use keepon_store::{NewTask, Status};

use self::entry::{Entry, each_entry};

/// A task as a file gives it.
#[derive(Debug, PartialEq)]
pub struct ImportedTask {
    pub task: NewTask,
    /// Its place on the board that it was exported from.
    pub position: Option<i64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct ImportedSchedule {
    pub id: Option<String>,
    pub cron: Option<String>,
    pub at: Option<String>,
    pub prompt: String,
    pub recurring: Option<bool>,
    pub timezone: Option<String>,
}

/// Reads one task, an array, JSON Lines or `{"tasks": […]}`. An error names the line.
pub fn tasks(text: &str) -> Result<Vec<ImportedTask>, String> {
    each_entry(text, &["tasks"], |entry| {
        let task = NewTask {
            id: entry.word("id")?,
            subject: (entry.text("subject")?.or(entry.text("title")?).filter(|subject| !subject.trim().is_empty()))
                .ok_or("a task needs a `subject`")?,
            description: entry.text("description")?.unwrap_or_default(),
            blocked_by: [entry.list("blockedBy")?, entry.list("dependencies")?, entry.list("dependsOn")?].concat(),
            needs: entry.list("needs")?,
            check: entry.text("check")?,
            priority: priority(entry)?,
            status: entry.word("status")?.map_or(Ok(Status::Pending), |word| status(&word))?,
            owner: entry.word("owner")?,
            attempts: (entry.number("attempts")?.unwrap_or(0).try_into())
                .map_err(|_| "`attempts` must be a count from 0")?,
            result: entry.text("result")?,
            notes: entry.list("notes")?,
        };
        task.id.as_deref().map_or(Ok(()), keepon_git::check_task_id)?;
        Ok(ImportedTask { task, position: entry.number("position").ok().flatten() })
    })
}

pub fn schedules(text: &str) -> Result<Vec<ImportedSchedule>, String> {
    each_entry(text, &["tasks", "schedules", "jobs"], |entry| {
        Ok(ImportedSchedule {
            id: entry.word("id")?,
            cron: entry.word("cron")?,
            at: entry.word("at")?,
            prompt: entry.text("prompt")?.ok_or("a schedule needs a `prompt`")?,
            recurring: entry.flag("recurring")?,
            timezone: entry.word("timezone")?.or(entry.word("tz")?),
        })
    })
}

fn status(word: &str) -> Result<Status, String> {
    Ok(match entry::fold(word).as_str() {
        "pending" | "todo" | "open" => Status::Pending,
        "inprogress" => Status::InProgress,
        "completed" | "complete" | "done" => Status::Completed,
        "failed" => Status::Failed,
        "cancelled" | "canceled" => Status::Cancelled,
        _ => return crate::out::brief(word, 40).parse().map_err(|problem| format!("the status {problem}")),
    })
}

fn priority(entry: &Entry) -> Result<i64, String> {
    match entry.word("priority")?.map(|word| entry::fold(&word)).as_deref() {
        Some("high") => Ok(1),
        Some("medium" | "normal") => Ok(0),
        Some("low") => Ok(-1),
        _ => Ok(entry.number("priority")?.unwrap_or(0)),
    }
}

/// Orders file names as people count: `task_2` before `task_10`.
pub fn natural_order(left: &str, right: &str) -> Ordering {
    fn parts(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|part| {
            let digits = &part[part.iter().take_while(|&&byte| byte == b'0').count()..];
            if part[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, part) }
        })
    }
    parts(left).cmp(parts(right)).then(left.cmp(right))
}
