//! The hidden command through which a host runs one of git's writes as a job, so that it outlives a kill.

use keepon_git::{Repo, Step};
use serde::Deserialize;

use crate::failure::Failure;
use crate::out;

pub const COMMAND: &str = "git-step";

#[derive(Deserialize)]
struct Request {
    repo: Repo,
    step: Step,
}

/// Reads a request on standard input, and prints the outcome as JSON.
pub fn run() -> Result<u8, Failure> {
    let Request { repo, step } = serde_json::from_reader(std::io::stdin().lock())
        .map_err(|error| Failure::failed(format!("{COMMAND} takes a repo and a step as JSON: {error}")))?;
    match keepon_git::perform(&repo, &step) {
        Ok(outcome) => out::json(&outcome).map(|()| 0),
        Err(error) => {
            // Without the program's name, since the host quotes it.
            out::note(error.to_string());
            Ok(1)
        }
    }
}
