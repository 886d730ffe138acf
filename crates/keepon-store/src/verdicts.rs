//! What checks have said of trees, so that the same files are not checked twice.

use serde::{Deserialize, Serialize};

use crate::column::Json;
use crate::{Db, Millis, Result, Tx};

/// All that a verdict depends on.
#[derive(Clone, Copy, Debug)]
pub struct CheckKey<'a> {
    pub tree: &'a str,
    pub command: &'a str,
    /// A digest of how checkouts are prepared.
    pub setup: &'a str,
}

/// Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CheckVerdict {
    /// `flaky` is the output of a first run that failed.
    Passed { flaky: Option<String> },
    /// `is_certain`: a second run could change nothing, or has been made.
    Failed { output: String, is_certain: bool },
}

impl Db {
    pub fn check_verdict(&self, key: CheckKey) -> Result<Option<CheckVerdict>> {
        let sql = "SELECT verdict FROM verdicts WHERE tree = ? AND command = ? AND setup = ?";
        Ok(self.value::<Json<_>>(sql, [key.tree, key.command, key.setup])?.map(|json| json.0))
    }
}

impl Tx<'_> {
    pub fn set_check_verdict(&self, key: CheckKey, verdict: &CheckVerdict) -> Result<()> {
        self.keep_verdict(key, verdict)?;
        self.share_verdict(key, verdict)
    }

    pub(crate) fn keep_verdict(&self, key: CheckKey, verdict: &CheckVerdict) -> Result<()> {
        self.wake_hosts();
        let values = (key.tree, self.scrub(key.command.into()), key.setup, self.now, self.scrubbed(verdict)?);
        self.run("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    /// The person may have mended what no tree shows.
    pub fn forget_failed_checks(&self) -> Result<()> {
        self.wake_hosts();
        self.run("DELETE FROM verdicts WHERE verdict ->> 'type' = 'failed'", []).map(drop)
    }

    pub fn forget_checks_before(&self, time: Millis) -> Result<()> {
        self.run("DELETE FROM verdicts WHERE time < ?", [time]).map(drop)
    }
}
