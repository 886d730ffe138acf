//! Commands as jobs: where they run, in which sandbox, and the one way to run a check. The tools and the queue both
//! stand on it.

mod check;
mod commands;
mod git_settings;
mod jobs;
mod policy;
mod refusal;
mod workplace;

pub use check::{Check, CheckOutcome, Record};
pub use commands::{Commands, mode_of};
pub use jobs::{Finished, Jobs};
pub use policy::{Policy, Use, unenforceable};
pub use refusal::explain_refusal;
pub use workplace::{Folders, Workplace};

/// Runs work that waits for the disk off the thread that all agents share.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.try_into_panic().unwrap_or_else(|cancelled| Box::new(cancelled))),
    }
}
