//! keepon's own format, which is also that of `.tasks/` folders and `taskboard.json`.

use std::cmp::Ordering;

use keepon_store::{NewTask, Status};

use crate::backlog::{Backlog, Format, Item, Remarks};
use crate::draft::UNREAD_FIELDS;
use crate::entry::{Entry, brief, fold};
use crate::list::List;

/// Those that are read, and then those that an export has for people to look at.
const KNOWN: &str = "id subject title description blockedby dependencies dependson needs check priority status owner \
    attempts result notes position ready landing queueplace commit branch checked checkedwith flaky";

pub fn read(list: &List) -> Result<Backlog, String> {
    let mut remarks = Remarks::default();
    let items = list.map(|entry| {
        entry.others(KNOWN).for_each(|(name, _)| remarks.add(UNREAD_FIELDS, brief(name, 40)));
        Ok(Item { task: task(entry)?, position: entry.number("position").ok().flatten() })
    })?;
    Ok(Backlog { format: Format::Keepon, items, remarks })
}

fn task(entry: &Entry) -> Result<NewTask, String> {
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
    Ok(task)
}

fn status(word: &str) -> Result<Status, String> {
    Ok(match fold(word).as_str() {
        "pending" | "todo" | "open" => Status::Pending,
        "inprogress" => Status::InProgress,
        "completed" | "complete" | "done" => Status::Completed,
        "failed" => Status::Failed,
        "cancelled" | "canceled" => Status::Cancelled,
        _ => return brief(word, 40).parse().map_err(|problem| format!("the status {problem}")),
    })
}

fn priority(entry: &Entry) -> Result<i64, String> {
    match entry.word("priority")?.map(|word| fold(&word)).as_deref() {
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
