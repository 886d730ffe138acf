//! The `keepon` command: reads the command line, and hands it to the module that does the work.

mod cli;
mod demo;
mod failure;
mod git_step;
mod hosting;
mod out;
mod place;
mod progress;
mod report;

use std::process::ExitCode;

use cli::{Cli, Command};
use failure::Failure;
use place::Place;

fn main() -> ExitCode {
    // Hosts start these two for every command and git step, so they do not wait for the parser to be built.
    keepon_jobs::supervise_if_asked();
    let outcome = match std::env::args_os().nth(1) {
        Some(word) if word == git_step::COMMAND => git_step::run(),
        _ => Cli::read().and_then(dispatch),
    };
    ExitCode::from(outcome.unwrap_or_else(Failure::report))
}

fn dispatch(cli: Cli) -> Result<u8, Failure> {
    let Some(command) = cli.command else { return hosting::interactive(Place::find()?, cli.run) };
    match command {
        Command::Run(args) => hosting::run(Place::find()?, args),
        Command::Serve(flags) => hosting::serve(Place::find()?, flags),
        Command::Watch(which) => {
            let place = Place::find()?;
            let session = which.id(&place)?;
            hosting::watch(place, session)
        }
        Command::Report { look, html } => {
            let place = Place::find()?;
            let session = look.which.id(&place)?;
            report::show(place, session, look.json, html)
        }
        Command::Demo(args) => demo::run(args),
    }
}
