//! All that the queue does outside the store. The simulation puts a repository of its own behind it.

use std::io;
use std::path::PathBuf;

use keepon_commands::{Check, CheckOutcome};
use keepon_git::step::{GitStep, Repo};
use keepon_store::{Halt, Owner};
use serde_json::Value;

/// Why work on a checkout or the branch did not come off.
#[derive(Debug)]
pub enum WorkError {
    /// Git failed, with this message.
    Failed(String),
    /// Git did not finish in its time.
    Hung(String),
    /// `team.setup` failed, with this report.
    SetUp(String),
    Halt(Halt),
}

impl<E: Into<Halt>> From<E> for WorkError {
    fn from(error: E) -> Self {
        Self::Halt(error.into())
    }
}

impl WorkError {
    /// What happened, unless it ends the run.
    pub(crate) fn why(self) -> Result<String, Halt> {
        match self {
            Self::Failed(why) | Self::Hung(why) | Self::SetUp(why) => Ok(why),
            Self::Halt(halt) => Err(halt),
        }
    }
}

/// What a step works on. It begins only once the earlier steps there have ended, also those of a host that was killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It only reads.
    Nothing,
    Branch,
    /// Fetches and pushes, which must not hold the branch up.
    Remote,
    Slot(u32),
}

pub struct GitCall<'a> {
    pub session: &'a str,
    pub repo: &'a Repo,
    pub scope: Scope,
    pub step: GitStep,
}

/// What is in a slot's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    /// Files, but no repository.
    Files,
    Clone,
}

#[async_trait::async_trait(?Send)]
pub trait Executor {
    /// Gives the step's answer. Dropping the future leaves the step to end by itself.
    async fn git(&self, call: GitCall<'_>) -> Result<Value, WorkError>;

    /// Runs a check once for this key, or collects its verdict.
    async fn check(&self, check: Check<'_>, owner: Owner<'_>, key: &str) -> Result<CheckOutcome, Halt>;

    fn contents(&self, slot: u32) -> Contents;

    /// Moves the slot's folder out of the way, with all its files, and says where to.
    fn move_away(&self, slot: u32) -> io::Result<PathBuf>;
}
