//! The list of turns that changed files.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, at};
use crate::snapshot::Snapshot;

const FILE: &str = "journal.json";
/// So many turns are always kept. The older ones go when there are twice as many.
const KEPT_TURNS: usize = 50;

/// A prompt of the person's, and all that followed from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub session: String,
    /// Tells the turns of a session apart.
    pub id: i64,
    pub title: String,
}

/// A stretch of a turn in which agents worked. What the person does between two, while a question waits, is in neither.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub before: Snapshot,
    pub after: Snapshot,
    /// What changed meanwhile, but not by the turn.
    pub spared: BTreeMap<String, Spared>,
    /// The files that differ between the two, but for those that landed.
    #[serde(default)]
    pub changed: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spared {
    Landed,
    AfterAKill,
}

/// A stretch that has not ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub turn: Turn,
    pub before: Snapshot,
    /// The person's commit at its start.
    pub head: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    pub done: Vec<(Turn, Vec<Stretch>)>,
    pub undone: Vec<(Turn, Vec<Stretch>)>,
    /// By session.
    pub open: BTreeMap<String, Open>,
}

impl Journal {
    pub fn load(store: &Path) -> Result<Self> {
        let path = store.join(FILE);
        match fs::read(&path) {
            Ok(text) => serde_json::from_slice(&text).map_err(|cause| Error::Journal { path, cause }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }

    pub fn save(&self, store: &Path) -> Result<()> {
        let (draft, path) = (store.join("journal.new"), store.join(FILE));
        let text = serde_json::to_vec(self).map_err(|cause| Error::Journal { path: path.clone(), cause })?;
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path)).map_err(at(&path))
    }

    /// Returns whether old turns were dropped to make room.
    pub fn add(&mut self, turn: Turn, stretch: Stretch) -> bool {
        self.undone.clear();
        match self.done.last_mut().filter(|(last, _)| *last == turn) {
            Some((_, stretches)) => stretches.push(stretch),
            None => self.done.push((turn, vec![stretch])),
        }
        let is_full = self.done.len() >= 2 * KEPT_TURNS;
        if is_full {
            self.done.drain(..KEPT_TURNS);
        }
        is_full
    }

    pub fn trees(&self) -> impl Iterator<Item = &str> {
        let stretches = self.done.iter().chain(&self.undone).flat_map(|(_, stretches)| stretches);
        let ended = stretches.flat_map(|stretch| [&stretch.before, &stretch.after]);
        ended.chain(self.open.values().map(|open| &open.before)).map(|snapshot| snapshot.tree.as_str())
    }
}
