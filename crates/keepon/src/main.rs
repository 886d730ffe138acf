//! The `keepon` command: reads the command line, and hands it to the module that does the work.

mod approvals;
mod cli;
mod cron;
mod demo;
mod doctor;
mod failed_start;
mod failure;
mod gc;
mod git_step;
mod history;
mod hosting;
mod hub;
mod init;
mod input;
mod job;
mod mcp;
mod out;
mod progress;
mod report;
mod signals;
mod status;
mod steer;
mod task;
mod trust;
mod undo;

use std::process::ExitCode;

use cli::{Cli, Command, CronCommand, McpCommand};
use failure::Failure;
use hub::{IfAway, with_hub};
use keepon_host::Place;

fn main() -> ExitCode {
    // Hosts start these two for every command and git step, so they do not wait for the parser to be built.
    keepon_jobs::supervise_if_asked();
    let outcome = match std::env::args_os().nth(1) {
        Some(word) if word == keepon_queue::GIT_STEP => git_step::run(),
        _ => Cli::read().and_then(dispatch).inspect_err(failed_start::announce),
    };
    ExitCode::from(outcome.unwrap_or_else(out::failure))
}

fn dispatch(cli: Cli) -> Result<u8, Failure> {
    let Some(command) = cli.command else { return hosting::interactive(Place::find()?, cli.run) };
    match command {
        Command::Run(args) => hosting::run(Place::find()?, args),
        Command::Serve(flags) => hosting::serve(Place::find()?, flags),
        Command::Acp(flags) => hosting::acp(flags.flags()),
        Command::Watch(which) => {
            let place = Place::find()?;
            let session = which.id(&place)?;
            hosting::watch(place, session)
        }
        Command::Report { look, html } => {
            with_hub(IfAway::GoOn, |place, store, visit| report::show(place, store, visit, &look, html))
        }
        Command::Demo(args) => demo::run(args),
        Command::Send(args) => with_hub(IfAway::GoOn, |place, store, _| steer::send(place, store, args)).map(|()| 0),
        Command::Stop(which) => steer::stop(&Place::find()?, &which).map(|()| 0),
        Command::Status(look) => {
            with_hub(IfAway::GoOn, |place, store, _| status::status(place, store, &look)).map(|()| 0)
        }
        Command::Sessions(format) => history::sessions(&Place::find()?, format).map(|()| 0),
        Command::Log { follow, look } => history::log(&Place::find()?, &look, follow).map(|()| 0),
        Command::Transcript { task: Some(task), look, .. } => {
            history::task_transcript(&Place::find()?, &task, look.json).map(|()| 0)
        }
        Command::Transcript { name, look, .. } => history::transcript(&Place::find()?, &look, &name).map(|()| 0),
        Command::Task(command) => {
            with_hub(IfAway::Refuse, |place, store, visit| task::run(place, store, visit, command)).map(|()| 0)
        }
        Command::Job(command) => job::run(&Place::find()?, command).map(|()| 0),
        Command::Cron(command @ CronCommand::Next { .. }) => cron::run(&Place::find()?, command),
        Command::Cron(command) => with_hub(IfAway::Refuse, |place, _, _| cron::run(place, command)),
        Command::Approvals { forget: true, .. } => approvals::forget(&Place::find()?).map(|()| 0),
        Command::Approvals { session, format, .. } => {
            with_hub(IfAway::GoOn, |place, store, _| approvals::list(place, store, session, format)).map(|()| 0)
        }
        Command::Approve { id, always } => {
            with_hub(IfAway::GoOn, |_, store, _| approvals::approve(store, id, always)).map(|()| 0)
        }
        Command::Deny { id, reason } => {
            with_hub(IfAway::GoOn, |_, store, _| approvals::deny(store, id, reason)).map(|()| 0)
        }
        Command::Trust { revoke: true } => trust::revoke(&Place::find()?).map(|()| 0),
        Command::Trust { revoke: false } => trust::grant(&Place::find()?).map(|()| 0),
        Command::Mcp(McpCommand::List { trust, format }) => mcp::list(&Place::find()?, trust, format),
        Command::Undo { redo, format } => undo::run(&Place::find()?, redo, format).map(|()| 0),
        Command::Init => init::run(&Place::find()?).map(|()| 0),
        Command::Doctor(format) => doctor::run(&Place::find()?, format),
        Command::Gc { dry_run, older_than, format } => gc::run(&Place::find()?, older_than, dry_run, format),
        Command::Completions { shell } => cli::completions(shell).map(|()| 0),
    }
}
