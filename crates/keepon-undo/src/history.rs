//! The turns of one checkout: recording one, and going back and forth. Any process may, under the store's lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result, at};
use crate::journal::{Journal, Open, Spared, Stretch, Turn};
use crate::repository::Repository;
use crate::restore::restore;
use crate::snapshot::Snapshots;
use crate::undone::Undone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Clone, Debug)]
pub struct History {
    store: PathBuf,
    checkout: PathBuf,
    git_dir: Option<PathBuf>,
    own: Vec<PathBuf>,
}

/// A stretch of a turn that is being recorded. Dropping it is the same as a kill.
#[derive(Debug)]
pub struct Recording {
    history: History,
    session: String,
    /// Locked while the host lives. The time of its last change is when the turn was last known to act.
    pulse: File,
    /// The files that could not be saved.
    pub left_out: Vec<String>,
}

impl History {
    /// `data` is where the project's stores are kept. Nothing in the `own` folders is ever saved or touched.
    pub fn new(data: &Path, checkout: &Path, git_dir: Option<&Path>, own: Vec<PathBuf>) -> Self {
        let store = data.join("undo").join(file_name(checkout.as_os_str().as_encoded_bytes()));
        Self { store, checkout: checkout.into(), git_dir: git_dir.map(Into::into), own }
    }

    fn snapshots(&self) -> Snapshots<'_> {
        let repository = Repository { folder: &self.checkout, git_dir: self.git_dir.as_deref() };
        Snapshots { store: &self.store, repository, own: &self.own }
    }

    fn open_file(&self, name: &str) -> Result<File> {
        let path = self.store.join(name);
        File::options().write(true).create(true).truncate(false).open(&path).map_err(at(&path))
    }

    fn pulse(&self, session: &str) -> Result<File> {
        self.open_file(&pulse_name(session))
    }

    /// The journal, in which the stretches that a kill left open have been ended.
    fn lock(&self) -> Result<(File, Journal)> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.store).map_err(at(&self.store))?;
        let lock = self.open_file("lock")?;
        lock.lock().map_err(at(&self.store))?;
        let mut journal = Journal::load(&self.store)?;
        for session in Vec::from_iter(journal.open.keys().cloned()) {
            let pulse = self.pulse(&session)?;
            if pulse.try_lock().is_ok() {
                let last = pulse.metadata().map_err(at(&self.store))?;
                self.end(&mut journal, &session, Some((last.ctime(), last.ctime_nsec())))?;
            }
        }
        Ok((lock, journal))
    }

    /// Saves the files as they are, before `turn` changes any.
    pub fn record(&self, turn: Turn) -> Result<Recording> {
        let (_lock, mut journal) = self.lock()?;
        let (snapshots, session) = (self.snapshots(), turn.session.clone());
        let open = Open { turn, head: snapshots.repository.head(), before: snapshots.take()? };
        let (pulse, left_out) = (self.pulse(&session)?, open.before.left_out.keys().cloned().collect());
        pulse.try_lock().map_err(|_| Error::Busy)?;
        let recording = Recording { history: self.clone(), session: session.clone(), pulse, left_out };
        recording.beat();
        journal.open.insert(session, open);
        journal.save(&self.store)?;
        Ok(recording)
    }

    /// After a kill, a file that changed later than the turn's `last` sign of life may be the person's work.
    fn end(&self, journal: &mut Journal, session: &str, last: Option<(i64, i64)>) -> Result<()> {
        let Some(Open { turn, before, head }) = journal.open.remove(session) else { return Ok(()) };
        let snapshots = self.snapshots();
        let after = snapshots.take()?;
        let changed = snapshots.difference(&before, &after)?;
        let landed = head.filter(|_| !changed.is_empty()).map(|head| snapshots.repository.landed_since(&head));
        let is_late = |path: &&PathBuf| {
            let file = self.checkout.join(path).symlink_metadata().ok();
            file.zip(last).is_some_and(|(file, last)| (file.ctime(), file.ctime_nsec()) > last)
        };
        let late = changed.keys().filter(is_late).map(|path| (path, Spared::AfterAKill));
        let landed =
            landed.iter().flatten().filter(|path| changed.contains_key(*path)).map(|path| (path, Spared::Landed));
        let spared =
            BTreeMap::from_iter(late.chain(landed).map(|(path, why)| (path.to_string_lossy().into_owned(), why)));
        let changed = changed.keys().map(|path| path.to_string_lossy().into_owned());
        let changed: Vec<_> = changed.filter(|path| spared.get(path) != Some(&Spared::Landed)).collect();
        let has_dropped = (!changed.is_empty() || before.left_out != after.left_out)
            && journal.add(turn, Stretch { before, after, spared, changed });
        journal.save(&self.store)?;
        let _ = fs::remove_file(self.store.join(pulse_name(session)));
        if has_dropped {
            snapshots.git().run(&Vec::from_iter(["prune"].into_iter().chain(journal.trees())))?;
        }
        Ok(())
    }

    /// The files that a session's turns have changed, but for turns that were taken back.
    pub fn changed_by(&self, session: &str) -> Result<BTreeSet<String>> {
        let mut journal = Journal::load(&self.store)?;
        if journal.open.contains_key(session) {
            journal = self.lock()?.1;
        }
        let turns = journal.done.into_iter().filter(|(turn, _)| turn.session == session);
        Ok(turns.flat_map(|(_, stretches)| stretches).flat_map(|stretch| stretch.changed).collect())
    }

    /// Takes back the last turn that changed files, or makes the last one taken back again.
    pub fn go(&self, direction: Direction) -> Result<Undone> {
        let (_lock, mut journal) = self.lock()?;
        if !journal.open.is_empty() {
            return Err(Error::Busy);
        }
        let (turn, stretches) = match direction {
            Direction::Undo => journal.done.pop().ok_or(Error::NothingToUndo)?,
            Direction::Redo => journal.undone.pop().ok_or(Error::NothingToRedo)?,
        };
        let mut outcome = Undone { turn: turn.clone(), restored: Default::default(), left: Default::default() };
        let mut step = |ends, stretch: &Stretch| restore(self.snapshots(), ends, &stretch.spared, &mut outcome);
        match direction {
            Direction::Undo => stretches.iter().rev().try_for_each(|one| step((&one.after, &one.before), one))?,
            Direction::Redo => stretches.iter().try_for_each(|one| step((&one.before, &one.after), one))?,
        }
        if direction == Direction::Undo { &mut journal.undone } else { &mut journal.done }.push((turn, stretches));
        journal.save(&self.store)?;
        Ok(outcome)
    }
}

impl Recording {
    /// Says that all changes up to now are the turn's. If it fails, a kill leaves more files as they are.
    pub fn beat(&self) {
        let _ = self.pulse.write_all_at(b".", 0);
    }

    /// Saves the files as the turn leaves them.
    pub fn finish(self) -> Result<()> {
        self.beat();
        let (_lock, mut journal) = self.history.lock()?;
        self.history.end(&mut journal, &self.session, None)
    }
}

fn pulse_name(session: &str) -> String {
    format!("pulse-{}", file_name(session.as_bytes()))
}

fn file_name(text: &[u8]) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}
