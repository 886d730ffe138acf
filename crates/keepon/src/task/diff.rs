//! `task diff`.

use keepon_git::History;
use keepon_git::step::Work;
use keepon_host::Place;
use keepon_store::{Store, Task};
use keepon_text::visible;
use serde_json::json;

use crate::cli::OneTask;
use crate::failure::Failure;
use crate::hub::Visit;
use crate::out;

pub fn show(
    place: &Place,
    store: &Store,
    visit: Option<&Visit>,
    OneTask { id, format }: &OneTask,
) -> Result<(), Failure> {
    let (task, history) =
        (store.task(id)?, History::of(&place.project).map(|history| history.on_a_hub(visit.is_some())));
    let mut onto = store.branch_of(&task)?;
    if let Some(visit) = visit {
        visit.fetch(onto.as_deref())?.into_iter().for_each(out::note);
        onto = Some(visit.repo(onto.as_deref())?.branch);
    }
    let work = history.as_ref().map(|history| work(store, history, &task, onto.as_deref())).transpose()?.flatten();
    let diff = history.zip(work).map(|(history, work)| history.patch(&work)).transpose()?.unwrap_or_default();
    if format.json {
        return out::json(&json!({"id": id, "commit": task.commit, "diff": diff}));
    }
    if let Some(slot) = store.slot_with(id)?.filter(|_| task.holder.is_some() && task.landing.is_none()) {
        out::note(format!("What has not been handed in yet is in {}.", place.folders()?.slot(slot.number).display()));
    }
    if diff.is_empty() {
        out::note(format!("Task {id} is {}, and has no changes to show.", task.status));
    }
    // A CRLF is kept, so that the output still applies.
    let shown = |line: &str| {
        let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        visible(text) + &line[text.len()..]
    };
    out::verbatim(&diff.split_inclusive('\n').map(shown).collect::<String>())
}

fn work(store: &Store, history: &History, task: &Task, onto: Option<&str>) -> Result<Option<Work>, Failure> {
    if let Some(commit) = &task.commit {
        let gone = || Failure::failed(format!("task `{}` landed as {commit:.10}, which git no longer has", task.id));
        return history.work_of(commit)?.ok_or_else(gone).map(Some);
    }
    match (store.queued(&task.id)?.and_then(|row| row.work), &task.branch) {
        (None, Some(branch)) => Ok(history.work_on(branch, task.saved.as_deref(), onto, &task.bases)?),
        (work, _) => Ok(work),
    }
}
