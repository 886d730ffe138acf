//! What an undo did, and the words for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use keepon_text::some_of;
use serde::{Deserialize, Serialize};

use crate::journal::Turn;
use crate::snapshot::MAX_FILE_MIB;

const MOST_NAMED: usize = 50;

/// Why a file that changed during the turn was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ChangedSince,
    NotSaved,
    Ignored,
    Landed,
    InTheWay,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ChangedSince => f.write_str("changed since"),
            Self::NotSaved => write!(f, "in no snapshot, being over {MAX_FILE_MIB} MiB or unreadable"),
            Self::Ignored => f.write_str("git ignores it, or did"),
            Self::Landed => f.write_str("landed by the queue, which `keepon task reject` takes back"),
            Self::InTheWay => f.write_str("something else is in its place"),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Undone {
    pub turn: Turn,
    /// From the top of the project.
    pub restored: BTreeSet<String>,
    pub left: BTreeMap<String, Reason>,
}

impl Undone {
    /// A line for the files that were restored, and one for each reason that others were not.
    pub fn lines(&self) -> Vec<String> {
        let named = |names: Vec<&String>| some_of(&names, MOST_NAMED).replace(char::is_control, " ");
        let restored = match self.restored.len() {
            0 => "No file was changed.".to_owned(),
            _ => format!("Restored: {}", named(self.restored.iter().collect())),
        };
        let left = BTreeSet::from_iter(self.left.values()).into_iter().map(|reason| {
            let names = self.left.iter().filter(|(_, why)| *why == reason).map(|(name, _)| name);
            format!("Left as it is ({reason}): {}", named(names.collect()))
        });
        [restored].into_iter().chain(left).collect()
    }
}
