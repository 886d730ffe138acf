//! `task done`: the check, then the completion.

use std::rc::Rc;

use keepon_commands::{Check, CheckOutcome, Commands, Record};
use keepon_host::{Place, block_on};
use keepon_store::{Status, Store, Task, Tx, refuse};
use keepon_text::brief;

use super::show::some_of;
use crate::cli::Done;
use crate::failure::Failure;
use crate::out;
use crate::signals::stop_signal;

pub fn run(place: &Place, store: &Rc<Store>, args: Done) -> Result<(), Failure> {
    let (id, owner) = (&args.task.id, args.owner.as_deref());
    let check = store.write(|tx| completable(tx, id, owner))?.check.filter(|_| !args.force);
    if let Some(command) = &check {
        run_check(place, store, id, command)?;
    }
    let ready = store.write(|tx| {
        if completable(tx, id, owner)?.check != check && !args.force {
            refuse!("the check of task `{id}` was changed meanwhile. Run `keepon task done {id}` again");
        }
        tx.complete(id, None, args.result.as_deref(), check.is_some())
    })?;
    let task = store.task(id)?;
    if let Some(branch) = &task.branch {
        out::note(format!("Nothing was merged: the work that agents did on it stays on the branch {branch}."));
    }
    match ready.as_slice() {
        _ if args.task.format.json => out::json(&task),
        [] => out::say(format!("Task {id} is completed.")),
        ready => out::say(format!("Task {id} is completed. Now ready: {}", some_of(ready))),
    }
}

fn completable(tx: &Tx, id: &str, owner: Option<&str>) -> keepon_store::Result<Task> {
    let task = tx.completable(id, None)?;
    let holder = task.owner.as_deref().filter(|_| task.status == Status::InProgress);
    match owner {
        Some(owner) if holder != Some(owner) => {
            refuse!("task `{id}` is held by {}, not by {owner}", holder.unwrap_or("nobody"))
        }
        _ => Ok(task),
    }
}

fn run_check(place: &Place, store: &Rc<Store>, id: &str, command: &str) -> Result<(), Failure> {
    let loaded = place.settings(store, false)?;
    let ((rules, _), settings) = (place.rules(&loaded)?, Rc::new(loaded.settings));
    let commands = Commands::new(Rc::clone(store), settings, rules, place.env.clone(), place.folders()?);
    let (top, mode) = (commands.folders.in_project().at_top(), commands.settings.permissions.mode);
    commands.policy.review(mode).map_err(Failure::usage)?.into_iter().for_each(out::note);
    let folder = tempfile::Builder::new().prefix("check-").tempdir_in(store.folder())?;
    out::note(format!("Checking: {}", brief(command, 200)));
    let check = commands.check(Check { command, place: &top, mode, is_setup: false }, Record::Folder(folder.path()));
    let outcome = block_on(unless_signalled(async { check.await.map_err(Failure::failed) }))?;
    // The supervisor is detached, so neither Ctrl-C nor our end would stop the check or what it left running.
    keepon_jobs::stop(folder.path())?;
    match outcome? {
        outcome if outcome.passed() => Ok(()),
        CheckOutcome { report, .. } => {
            out::note(report);
            Err(Failure::failed(format!(
                "the check of task `{id}` failed. Mend that, or pass --force to complete it unchecked"
            )))
        }
    }
}

async fn unless_signalled<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::select! {
        outcome = work => outcome,
        ending = stop_signal()? => {
            Err(Failure { status: ending.code(), message: "the check was stopped, and the task is as it was".into() })
        }
    }
}
