//! The hidden command through which a host runs one of git's steps as a job, so that it outlives a kill.

use crate::failure::Failure;
use crate::out;

/// Reads a request on standard input, and prints the answer as JSON.
pub fn run() -> Result<u8, Failure> {
    match keepon_queue::perform_git_step(std::io::stdin().lock()) {
        Ok(answer) => out::json(&answer).map(|()| 0),
        Err(error) => {
            // Without the program's name, since the host quotes it.
            out::note(error.to_string());
            Ok(1)
        }
    }
}
