//! Task Master's `tasks.json`: one list under `tasks`, or one for each tag. Subtasks become steps of their task.

use std::collections::HashSet;

use keepon_store::{NewTask, Status};
use keepon_text::some_of;
use serde_json::value::RawValue;

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, name, other_fields, paragraphs, urgency};
use crate::entry::{Entry, brief, fold, is_array};
use crate::list::List;

/// Those that are read, and then those that say nothing of the work. Any other goes into the description.
const KNOWN: &str = "id title description details teststrategy status priority dependencies subtasks createdat \
    updatedat parentid parenttaskid complexity complexityscore recommendedsubtasks expansionprompt previousstatus";
const USUAL_TAG: &str = "master";

pub fn has_tags(entry: &Entry) -> bool {
    !entry.has("title") && tags(entry).next().is_some()
}

fn tags<'a, 'b>(entry: &'b Entry<'a>) -> impl Iterator<Item = (&'b str, Entry<'a>)> {
    let objects = entry.others("").filter_map(|(name, value)| Some((name, Entry::of(value).ok()?)));
    objects.filter(|(_, tag)| tag.all("tasks").any(is_array))
}

pub fn read(list: &List, tag: Option<&str>) -> Result<Backlog, String> {
    let mut draft = Draft::default();
    let tagged = match &list.sample()[..] {
        [top] if has_tags(top) => Some(list.with(pick(top, tag, &mut draft)?)),
        _ if tag.is_some_and(|tag| tag != USUAL_TAG) => return Err("it has no tags; leave --tag out".into()),
        _ => None,
    };
    let tasks = tagged.as_ref().unwrap_or(list).map(|entry| task(entry, &mut draft))?;
    let is_open = |task: &&NewTask| task.status != Status::Completed;
    let open: HashSet<_> = tasks.iter().map(|(task, _)| task).filter(is_open).map(name).collect();
    for (mut task, is_marked_blocked) in tasks {
        if is_marked_blocked && !task.blocked_by.iter().any(|blocker| open.contains(blocker)) {
            draft.put_off(&mut task, "blocked");
        }
        let id = name(&task);
        draft.add(task).map_err(|problem| format!("task {}: {problem}", brief(&id, 40)))?;
    }
    Ok(draft.finish(Format::TaskMaster))
}

/// Each tag is a list of its own, whose ids start again at 1.
fn pick<'a>(top: &Entry<'a>, wanted: Option<&str>, draft: &mut Draft) -> Result<Vec<&'a RawValue>, String> {
    let mut all = tags(top).map(|(name, tag)| Ok((name, tag.values("tasks")?))).collect::<Result<Vec<_>, String>>()?;
    all.retain(|(name, tasks)| !tasks.is_empty() || Some(*name) == wanted);
    let names = some_of(&Vec::from_iter(all.iter().map(|(name, _)| brief(name, 40))), 20);
    let place = match (all.iter().position(|(name, _)| *name == wanted.unwrap_or(USUAL_TAG)), wanted) {
        (Some(place), _) => place,
        (None, Some(wanted)) => return Err(format!("it has no tag `{wanted}`; those with tasks are: {names}")),
        (None, None) if all.is_empty() => return Ok(Vec::new()),
        (None, None) if all.len() == 1 => 0,
        (None, None) => return Err(format!("it has several tags; pick one with --tag: {names}")),
    };
    let (_, tasks) = all.remove(place);
    all.iter().for_each(|(name, _)| draft.remarks.add("Left out, as other tags, which --tag picks", brief(name, 40)));
    Ok(tasks)
}

/// With whether its status is `blocked`.
fn task(entry: &Entry, draft: &mut Draft) -> Result<(NewTask, bool), String> {
    let id = entry.word("id")?.ok_or("a task needs an `id`")?;
    let status = entry.word("status")?.unwrap_or("pending".into());
    let priority = |word: String| {
        urgency(&word).ok_or_else(|| format!("`priority` must be high, medium or low, not {}", brief(&word, 40)))
    };
    let mut task = NewTask {
        id: Some(id.clone()),
        subject: entry.word("title")?.ok_or("a task needs a `title`")?,
        priority: entry.word("priority")?.map_or(Ok(0), priority)?,
        ..NewTask::default()
    };
    match fold(&status).as_str() {
        "pending" | "todo" | "open" | "blocked" => {}
        "done" | "completed" | "complete" => task.status = Status::Completed,
        "inprogress" | "review" => task.status = Status::InProgress,
        "cancelled" | "canceled" => task.status = Status::Cancelled,
        // `deferred`, and the statuses that a project has made up.
        _ => draft.put_off(&mut task, &status),
    }
    // `2.3` is a subtask of task 2. Among subtasks, a plain number is one of the same task.
    let mut links = entry.words("dependencies")?;
    let mut texts = vec![text(entry)?];
    for subtask in entry.entries("subtasks")? {
        let after = subtask.words("dependencies")?;
        texts.push(step(&subtask, &id, &after)?);
        links.extend(after.into_iter().filter(|other| other.contains('.')));
    }
    for other in links {
        match other.split_once('.') {
            Some((whole, _)) => draft.derive_link(&id, whole)?,
            None => task.blocked_by.push(other),
        }
    }
    task.description = paragraphs(texts);
    Ok((task, fold(&status) == "blocked"))
}

fn text(entry: &Entry) -> Result<String, String> {
    Ok(paragraphs([
        entry.prose("description")?,
        labelled("Details", &entry.prose("details")?),
        labelled("Test strategy", &entry.prose("testStrategy")?),
        other_fields(entry, KNOWN)?,
    ]))
}

fn step(subtask: &Entry, parent: &str, after: &[String]) -> Result<String, String> {
    let in_full = |id: &String| if id.contains('.') { id.clone() } else { format!("{parent}.{id}") };
    let id = subtask.word("id")?.as_ref().map(|id| format!(" {}", in_full(id))).unwrap_or_default();
    let (title, status) = (subtask.prose("title")?, subtask.word("status")?.unwrap_or("pending".into()));
    let after = Vec::from_iter(after.iter().map(in_full)).join(", ");
    let after = if after.is_empty() { after } else { format!(", after {after}") };
    let parts = labelled("Parts", &subtask.prose("subtasks")?);
    Ok(paragraphs([format!("Subtask{id} ({status}{after}): {title}"), text(subtask)?, parts]))
}
