//! `keepon task`: the board, for people and other programs.

mod diff;
mod done;
mod export;
mod graph;
mod import;
mod reject;
mod show;

use std::rc::Rc;

use keepon_host::Place;
use keepon_store::{Claimant, NewTask, Status, Store, Task, TaskEdit, Tx, refuse};

use crate::cli::{Fields, Format, Noted, TaskCommand};
use crate::failure::Failure;
use crate::hub::Visit;
use crate::out;

pub use self::show::counts_in_words;

pub fn run(place: &Place, store: &Rc<Store>, visit: Option<&mut Visit>, command: TaskCommand) -> Result<(), Failure> {
    match command {
        TaskCommand::Add { subject, id, fields, format } => add(store, subject, id, fields, format),
        TaskCommand::List { ready, status, format } => show::list(store, ready, status, format),
        TaskCommand::Show(one) => show::one(store, &store.task(&one.id)?, one.format),
        TaskCommand::Edit { task, subject, note, fields } => {
            let Fields { description, blocked_by, needs, check, priority } = fields;
            let edit = TaskEdit { subject, description, blocked_by, needs, check, priority, note };
            if edit == TaskEdit::default() {
                return Err(Failure::usage("nothing to change; `keepon task edit --help` lists the fields"));
            }
            show::one(store, &store.write(|tx| tx.edit_task(&task.id, edit, None))?, task.format)
        }
        TaskCommand::Claim { id, owner, format } => show::one(store, &claim_once(store, visit, id, &owner)?, format),
        TaskCommand::Done(args) => done::run(place, store, args),
        TaskCommand::Cancel(Noted { task, note }) => {
            store.write(|tx| tx.give_up(&task.id, Status::Cancelled, None, note.as_deref()))?;
            changed(&store.task(&task.id)?, task.format)
        }
        TaskCommand::Retry(Noted { task, note }) => {
            store.write(|tx| retry(tx, &task.id, note.as_deref()))?;
            changed(&store.task(&task.id)?, task.format)
        }
        TaskCommand::Diff(one) => diff::show(place, store, visit.as_deref(), &one),
        TaskCommand::Reject { noted: Noted { task, note }, drop } => {
            reject::run(place, store, visit.as_deref(), &task.id, note.as_deref(), drop)?;
            changed(&store.task(&task.id)?, task.format)
        }
        TaskCommand::Import(args) => import::run(store, &args),
        TaskCommand::Export { dir } => export::run(store, &dir),
        TaskCommand::Graph { format: Format { json: true }, .. } => out::json(&graph::nodes(&store.tasks()?)),
        TaskCommand::Graph { mermaid: true, .. } => out::lines(graph::mermaid(&store.tasks()?)),
        TaskCommand::Graph { .. } => {
            out::lines(graph::draw(&store.tasks()?))?;
            out::say(counts_in_words(&store.task_counts()?))
        }
    }
}

fn add(store: &Store, subject: String, id: Option<String>, fields: Fields, format: Format) -> Result<(), Failure> {
    let task = NewTask {
        id,
        subject,
        description: fields.description.unwrap_or_default(),
        blocked_by: fields.blocked_by.unwrap_or_default(),
        needs: fields.needs.unwrap_or_default(),
        check: fields.check,
        priority: fields.priority.unwrap_or(0),
        ..NewTask::default()
    };
    let id = store.write(|tx| tx.add_tasks(vec![task], None))?.concat();
    if format.json { out::json(&store.task(&id)?) } else { out::say(id) }
}

/// On a hub a claim counts only once the hub has taken it. Where another was first, the next ready task is tried.
fn claim_once(store: &Store, mut visit: Option<&mut Visit>, id: Option<String>, owner: &str) -> Result<Task, Failure> {
    loop {
        let task = store.write(|tx| claim(tx, id.clone(), owner))?;
        let Some(visit) = &mut visit else { return Ok(task) };
        if let Err(failure) = visit.flush() {
            store
                .write(|tx| tx.release_task(&task, None, &format!("The hub did not confirm the claim by {owner}.")))?;
            return Err(failure);
        }
        let task = store.task(&task.id)?;
        if task.status == Status::InProgress && task.owner.as_deref() == Some(owner) {
            return Ok(task);
        }
    }
}

fn claim(tx: &Tx, id: Option<String>, owner: &str) -> keepon_store::Result<Task> {
    let id = match id {
        Some(id) => id,
        None => match next_ready(tx)? {
            Some(task) => task.id,
            None => refuse!("no task is ready. `keepon task graph` shows what blocks the rest"),
        },
    };
    tx.claim(&id, Claimant::Outside(owner))
}

/// On a hub, the first few may be on their way to other machines' teammates.
fn next_ready(tx: &Tx) -> keepon_store::Result<Option<Task>> {
    for task in tx.ready_tasks(if tx.hub()?.is_some() { 1000 } else { 1 })? {
        if tx.leased_elsewhere(&task.id)?.is_none() {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn retry(tx: &Tx, id: &str, note: Option<&str>) -> keepon_store::Result<()> {
    let task = tx.task(id)?;
    if task.status != Status::InProgress {
        return tx.retry(id, None, note);
    }
    let owner = task.owner.as_deref().unwrap_or("its owner");
    if let Some(session) = &task.session
        && tx.host_of(session)?.is_some()
    {
        refuse!("{owner} is working on task `{id}` in session {session}. To take it away, cancel it first");
    }
    if tx.leased_elsewhere(id)?.is_some() {
        refuse!("{owner} is working on task `{id}`. To take it away, cancel it first");
    }
    tx.release_task(&task, None, note.unwrap_or(&format!("A person took it back from {owner}.")))
}

fn changed(task: &Task, format: Format) -> Result<(), Failure> {
    if format.json { out::json(task) } else { out::say(format!("Task {} is {}.", task.id, task.status)) }
}
