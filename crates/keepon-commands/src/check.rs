//! The one way to run a command that judges or prepares work: a task's check, `team.check`, `--check`, `team.setup`.

use std::path::Path;
use std::time::Duration;

use keepon_jobs::{End, Spec};
use keepon_settings::Mode;
use keepon_store::{Halt, JobKind, NewJob, Owner};

use crate::commands::Commands;
use crate::jobs::remark;
use crate::policy::Use;
use crate::refusal::explain;
use crate::workplace::Workplace;

const OUTPUT_CHARS: usize = 12_000;

/// A model or an imported file may have written it, and nobody is asked about it, so it runs in the sandbox.
#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub command: &'a str,
    pub place: &'a Workplace,
    pub mode: Mode,
    /// It installs, and so has the time of any command, whatever `team.check_timeout_s` says.
    pub is_setup: bool,
}

/// Where its run is kept.
#[derive(Clone, Copy)]
pub enum Record<'a> {
    /// As a job, so that after a kill its verdict is collected under the same key.
    Job { owner: Owner<'a>, key: &'a str },
    /// Only in this folder, for a command that has no session.
    Folder(&'a Path),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckOutcome {
    pub end: End,
    /// For one that failed: its output, how it ended, and the sandbox where that may be the cause.
    pub report: String,
}

impl CheckOutcome {
    pub fn passed(&self) -> bool {
        self.end == End::Exited(0)
    }
}

impl Commands {
    pub async fn check(&self, check: Check<'_>, record: Record<'_>) -> Result<CheckOutcome, Halt> {
        let Check { command, place, mode, is_setup } = check;
        let (setting, seconds) = match self.settings.team.check_timeout_s.filter(|_| !is_setup) {
            Some(seconds) => ("team.check_timeout_s", seconds),
            None => ("jobs.timeout_s", self.settings.jobs.timeout_s),
        };
        let timeout = Some(Duration::from_secs_f64(seconds));
        let spec = Spec { sandbox: self.policy.sandbox(mode, place, Use::Check), timeout, ..self.spec(place, command) };
        let (end, folder) = match record {
            Record::Job { owner, key } => {
                let finished =
                    self.jobs.verdict(owner, NewJob { key, kind: JobKind::Check, command, spec: &spec }).await?;
                (finished.end, finished.folder)
            }
            Record::Folder(folder) => {
                (self.jobs.runner.run(folder, &spec).await.map_err(Halt::failed)?.end, folder.into())
            }
        };
        let how = match &end {
            End::TimedOut => {
                Some(format!("[Timed out after {seconds} s (`{setting}`), and was killed with its children]"))
            }
            other => remark(other),
        };
        let report = how.map(|how| {
            let output = explain(keepon_jobs::output(&folder, OUTPUT_CHARS).text, true, spec.sandbox.as_ref(), "");
            format!("{}\n{how}", output.trim_end()).trim_start_matches('\n').into()
        });
        Ok(CheckOutcome { end, report: report.unwrap_or_default() })
    }
}
