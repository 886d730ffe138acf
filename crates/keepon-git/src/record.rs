//! A note in the git folder for each slot, which says whose the files in it are.
//!
//! HEAD cannot say so, since an agent may move it. The note lies outside git's own entry for the worktree, so that it
//! outlives `git worktree prune`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::conflict::Conflict;
use crate::error::{At, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// The worktree may be half made.
    Making,
    /// No file in it is anybody's work.
    Idle,
    Working {
        task: String,
    },
    /// All work is committed as `head`, and checks run on `candidate`.
    Checking {
        task: String,
        head: String,
        candidate: Option<String>,
        /// The candidate went on to land, so the agent has not had the slot since.
        passed: bool,
    },
    /// All work was committed as `head`, and the branch is free.
    Saved {
        task: String,
        head: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub slot: PathBuf,
    pub phase: Phase,
    /// Nobody has been told yet that the worktree is new.
    pub fresh: bool,
    pub conflicts: Vec<Conflict>,
    /// The globs of the ignored files that were copied in.
    pub copy: Vec<String>,
}

impl Record {
    pub fn new(slot: &Path, phase: Phase) -> Record {
        Record { slot: slot.to_owned(), phase, fresh: true, conflicts: Vec::new(), copy: Vec::new() }
    }

    /// Files of an unknown owner are given a task of their own, so that they end up on a branch.
    pub fn rescue(slot: &Path) -> Record {
        Record::new(slot, Phase::Working { task: rescue_task(slot) })
    }

    pub fn load(git_dir: &Path, slot: &Path) -> Result<Option<Record>> {
        let file = file(git_dir, slot);
        match fs::read(&file) {
            // A power cut can leave the file empty.
            Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes).unwrap_or_else(|_| Record::rescue(slot)))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).at(&file),
        }
    }

    pub fn all(git_dir: &Path) -> Vec<Record> {
        let files = entries(&folder(git_dir)).filter(|file| file.extension().is_none());
        files.filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).collect()
    }

    pub fn store(&self, git_dir: &Path) -> Result<()> {
        let file = file(git_dir, &self.slot);
        let draft = file.with_extension("new");
        let write = || {
            fs::create_dir_all(folder(git_dir))?;
            fs::write(&draft, serde_json::to_vec(self)?)?;
            fs::rename(&draft, &file)
        };
        write().at(&file)
    }

    pub fn delete(&self, git_dir: &Path) -> Result<()> {
        let file = file(git_dir, &self.slot);
        fs::remove_file(&file).at(&file)
    }

    pub fn task(&self) -> Option<&str> {
        match &self.phase {
            Phase::Making | Phase::Idle => None,
            Phase::Working { task } | Phase::Checking { task, .. } | Phase::Saved { task, .. } => Some(task),
        }
    }

    /// Whether the slot is in use for `task`.
    pub fn is_open_for(&self, task: &str) -> bool {
        self.task() == Some(task) && !matches!(self.phase, Phase::Saved { .. })
    }
}

pub(crate) fn rescue_task(slot: &Path) -> String {
    format!("rescued-{}", digest(slot.as_os_str().as_bytes()))
}

pub(crate) fn folder(git_dir: &Path) -> PathBuf {
    git_dir.join("keepon-slots")
}

fn file(git_dir: &Path, slot: &Path) -> PathBuf {
    folder(git_dir).join(digest(slot.as_os_str().as_bytes()))
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// What is in a folder; nothing if it is missing.
pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
