//! `task done`: the check, then the completion.

use std::path::Path;
use std::time::Duration;

use keepon_jobs::{End, Runner, Sandbox, Spec};
use keepon_settings::{Mode, Settings};
use keepon_store::{Status, Store, Task, Tx, refuse};
use tokio::signal::unix::{SignalKind, signal};

use super::show::some_of;
use crate::cli::Done;
use crate::failure::Failure;
use crate::out;
use crate::place::Place;

const OUTPUT_CHARS: usize = 30_000;

pub fn run(place: &Place, store: &Store, args: Done) -> Result<(), Failure> {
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

fn run_check(place: &Place, store: &Store, id: &str, command: &str) -> Result<(), Failure> {
    let settings = place.settings(store, false)?.settings;
    let spec = Spec {
        timeout: Duration::try_from_secs_f64(settings.jobs.timeout_s).ok(),
        env: vec![("KEEPON_PROJECT_DIR".into(), place.project.root.to_string_lossy().into())],
        sandbox: sandbox(place, &settings),
        ..Spec::bash(command, &place.project.checkout)
    };
    let folder = tempfile::Builder::new().prefix("check-").tempdir_in(store.folder())?;
    out::note(format!("Checking: {}", out::brief(command, 200)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let end = runtime.block_on(wait(&Runner::new(settings.key_variables()), folder.path(), &spec));
    // The supervisor is detached, so neither Ctrl-C nor our end would stop the check or what it left running.
    keepon_jobs::stop(folder.path())?;
    let how = match end? {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("failed with status {code}"),
        End::Signalled(signal) => format!("was ended by signal {signal}"),
        End::TimedOut => "took longer than `jobs.timeout_s`".into(),
        End::Killed | End::Interrupted => "was interrupted".into(),
        End::NotStarted(why) => format!("could not start: {why}"),
    };
    let output = keepon_jobs::tail(folder.path(), OUTPUT_CHARS);
    if !output.trim().is_empty() {
        out::note(output.trim_end());
    }
    Err(Failure::failed(format!("the check of task `{id}` {how}. Mend that, or pass --force to complete it unchecked")))
}

async fn wait(runner: &Runner, folder: &Path, spec: &Spec) -> Result<End, Failure> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let status = tokio::select! {
        exit = runner.run(folder, spec) => return Ok(exit?.end),
        _ = hang_up.recv() => 129,
        _ = interrupt.recv() => 130,
        _ = terminate.recv() => 143,
    };
    Err(Failure { status, message: "the check was stopped, and the task is as it was".into() })
}

/// A model or an imported file may have written the check, so it is confined as an agent's commands are.
fn sandbox(place: &Place, settings: &Settings) -> Option<Sandbox> {
    if settings.permissions.mode == Mode::Bypass || !keepon_jobs::sandbox_support().files {
        return None;
    }
    let mut writable = vec![place.project.checkout.clone()];
    writable.extend(place.project.git_dir.clone());
    writable.extend(settings.permissions.writable.iter().cloned());
    if let Ok(home) = place.env.home() {
        writable.extend(keepon_jobs::default_writable(&home, |name| place.env.get(name).map(Into::into)));
    }
    Some(Sandbox { writable, network: settings.permissions.network })
}
