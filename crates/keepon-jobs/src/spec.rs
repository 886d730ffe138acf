//! What a job runs, and how it ended.

use std::path::PathBuf;
use std::time::Duration;

use keepon_sandbox::Sandbox;
use serde::{Deserialize, Serialize};

/// Linux takes 128 KiB in one argument, but far more in all of them together.
const MAX_ARGUMENT: usize = 120 * 1024;

/// A command, and how to run it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub argv: Vec<String>,
    /// Empty means the host's own.
    pub cwd: PathBuf,
    /// Set on top of the host's environment.
    pub env: Vec<(String, String)>,
    /// Taken out of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unset: Vec<String>,
    pub stdin: Option<String>,
    pub timeout: Option<Duration>,
    /// Keeps standard error apart, for [`crate::streams`].
    pub split_stderr: bool,
    pub sandbox: Option<Sandbox>,
}

impl Spec {
    /// Runs `command` in `bash -c`.
    pub fn bash(command: impl AsRef<str>, cwd: impl Into<PathBuf>) -> Spec {
        let command = command.as_ref();
        let mut argv = Vec::from(["bash", "-c", "--"].map(String::from));
        if command.len() <= MAX_ARGUMENT {
            argv.push(command.into());
        } else {
            let parts = split(command);
            let joined: String = (1..=parts.len()).map(|n| format!("${{{n}}}")).collect();
            argv.extend([format!("eval \"set --; {joined}\""), "bash".into()]);
            argv.extend(parts);
        }
        Spec { argv, cwd: cwd.into(), ..Spec::default() }
    }
}

fn split(mut text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(MAX_ARGUMENT));
        parts.push(part.into());
        text = rest;
    }
    parts
}

/// The outcome of a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub end: End,
    /// Children outlived the command. [`crate::stop`] ends them.
    pub strays: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// By [`crate::stop`].
    Killed,
    /// Its supervisor died, so the outcome is unknown.
    Interrupted,
    /// It never ran, for this reason.
    NotStarted(String),
}

impl From<End> for Exit {
    fn from(end: End) -> Exit {
        Exit { end, strays: false }
    }
}
