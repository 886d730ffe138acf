//! ralph's `prd.json`: stories with a flag `passes`, of which the one with the lowest priority goes first.

use keepon_store::{NewTask, Status};

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, other_fields, paragraphs, rank, urgency};
use crate::entry::{Entry, brief, fold};
use crate::list::List;

/// Models write these files and add fields freely, so any other goes into the description.
const OF_A_STORY: &str =
    "id title name description acceptancecriteria notes priority passes status dependson dependencies blockedby";
const OF_THE_FILE: &str = "userstories stories tasks features issues data branchname metadata version $schema";

pub fn read(list: &List) -> Result<Backlog, String> {
    let mut draft = Draft::default();
    let mut around = Vec::new();
    for wrapper in &list.wrappers {
        around.push(other_fields(wrapper, OF_THE_FILE)?);
        if let Some(branch) = wrapper.word("branchName")? {
            draft.remarks.add("Left out, as the branch to work on, which `run --branch` takes", brief(&branch, 100));
        }
    }
    let around = labelled("From the list that this story is part of", &paragraphs(around));
    let are_ranked = list.map(|entry| {
        let priority = entry.word("priority")?.map(|word| urgency(&word).map_or_else(|| rank(&word).map(|n| -n), Ok));
        let priority = priority.transpose()?;
        let mut task = NewTask { priority: priority.unwrap_or(0), ..story(entry, &around)? };
        set_status(entry, &mut task, &mut draft)?;
        draft.add(task).map(|()| priority.is_some())
    })?;
    // A story that nobody has ranked comes after those that are.
    let last = draft.tasks.iter().zip(&are_ranked).filter(|(_, is)| **is).map(|(task, _)| task.priority - 1).min();
    draft
        .tasks
        .iter_mut()
        .zip(are_ranked)
        .filter(|(_, is)| !is)
        .for_each(|(task, _)| task.priority = last.unwrap_or(0));
    Ok(draft.finish(Format::Ralph))
}

fn story(entry: &Entry, around: &str) -> Result<NewTask, String> {
    let (subject, description) = match entry.word("title")?.or(entry.word("name")?) {
        Some(title) => (title, entry.prose("description")?),
        None => (entry.word("description")?.ok_or("a story needs a `title` or a `description`")?, String::new()),
    };
    Ok(NewTask {
        id: entry.word("id")?,
        subject,
        description: paragraphs([
            description,
            labelled("Acceptance criteria", &entry.prose("acceptanceCriteria")?),
            labelled("Notes", &entry.prose("notes")?),
            other_fields(entry, OF_A_STORY)?,
            around.into(),
        ]),
        blocked_by: [entry.words("dependsOn")?, entry.words("dependencies")?, entry.words("blockedBy")?].concat(),
        ..NewTask::default()
    })
}

/// Some loops keep a `status` in place of `passes`, or beside it.
fn set_status(entry: &Entry, task: &mut NewTask, draft: &mut Draft) -> Result<(), String> {
    let status = entry.word("status")?.unwrap_or_default();
    match (entry.flag("passes")?, fold(&status).as_str()) {
        (Some(true), _) | (None, "done" | "completed" | "complete" | "passed") => task.status = Status::Completed,
        (_, "cancelled" | "canceled") => task.status = Status::Cancelled,
        (Some(false), "deferred" | "skipped") => draft.put_off(task, &status),
        (Some(false), _) | (None, "" | "open" | "pending" | "todo" | "inprogress" | "failed") => {}
        (None, _) => draft.put_off(task, &status),
    }
    Ok(())
}
