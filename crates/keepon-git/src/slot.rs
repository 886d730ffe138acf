//! One worktree of keepon's: making it, and repairing whatever a kill, a power cut or a clean-up did to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::error::{At, Error, Result};
use crate::git::{Git, full_ref};
use crate::name::task_branch;
use crate::project::{ROOT_HINT, own_git_dir, pointer};
use crate::record::{Phase, Record, digest, entries};
use crate::step::Held;
use crate::submodule;

/// How long a lock in a slot may belong to a git that the agent left running.
const LOCK_LIFE: Duration = Duration::from_secs(3);

const LOCK_FILES: &[&str] = &[
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.json",
    "*-lock.yaml",
    "*.lock.json",
    "*.lock.hcl",
    "*npm-shrinkwrap.json",
    "*go.sum",
    "*requirements*.txt",
    "*pylock*.toml",
    "*Package.resolved",
];

/// A worktree in working order.
pub(crate) struct Slot<'a> {
    pub held: &'a Held<'a>,
    pub git: Git<'a>,
    /// The worktree's own git folder.
    pub own: PathBuf,
    pub record: Record,
}

impl<'a> Slot<'a> {
    /// The slot at `path`, repaired; None if there is nothing there.
    pub fn find(held: &'a Held, path: &Path) -> Result<Option<Self>> {
        let path = &resolve(path);
        let record = match Record::load(&held.repo.git_dir, path)? {
            Some(record) => record,
            None if entries(path).next().is_none() => return Ok(None),
            // A worktree of a repository that is gone, as when the project was cloned afresh.
            None if path.join(".git").is_file() && own_git_dir(path).is_none() => Record::rescue(path),
            None => return Err(Error::NotOurs(path.clone())),
        };
        Self::repair(held, record).map(Some)
    }

    pub fn find_or_make(held: &'a Held, path: &Path) -> Result<Self> {
        Self::find(held, path)?.map_or_else(|| Self::repair(held, Record::new(&resolve(path), Phase::Making)), Ok)
    }

    /// The slot at `path`, if the files in it are `task`'s.
    pub fn of_task(held: &'a Held, path: &Path, task: &str) -> Result<Option<Self>> {
        let record = Record::load(&held.repo.git_dir, &resolve(path))?;
        record.filter(|record| record.task() == Some(task)).map(|record| Self::repair(held, record)).transpose()
    }

    pub fn repair(held: &'a Held, record: Record) -> Result<Self> {
        let (path, git_dir) = (&record.slot.clone(), &held.repo.git_dir);
        // In a copy of the project, the notes still name the slots of the original.
        if own_git_dir(path).is_some_and(|own| !own.starts_with(git_dir) && !own.starts_with(path)) {
            return Err(Error::NotOurs(path.clone()));
        }
        fs::create_dir_all(path).at(path)?;
        let making = matches!(record.phase, Phase::Making);
        let own = match registration(git_dir, path) {
            Some(own) if !making && fs::metadata(own.join("HEAD")).is_ok_and(|head| head.len() > 0) => own,
            broken => {
                record.store(git_dir)?;
                broken.as_deref().map_or(Ok(()), delete)?;
                register(held, &record)?
            }
        };
        let mut slot = Slot { held, git: held.git.in_checkout(path), own, record };
        slot.clear_stale_locks()?;
        slot.restore_files()?;
        if making {
            slot.enter(Phase::Idle)?;
        }
        Ok(slot)
    }

    fn clear_stale_locks(&self) -> Result<()> {
        let mut locks = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| self.own.join(name)).to_vec();
        locks.extend(self.record.task().map(|task| branch_lock(&self.held.repo.git_dir, &task_branch(task))));
        locks.iter().try_for_each(|lock| clear_stale_lock(lock))
    }

    fn restore_files(&mut self) -> Result<()> {
        let dot_git = self.path().join(".git");
        let linked = own_git_dir(self.path()).as_ref() == Some(&self.own);
        if !linked && dot_git.is_dir() {
            return Err(Error::NotOurs(self.path().to_owned()));
        }
        // A deleted folder, or one that is half restored, is not the task's wish to delete files.
        let restoring = self.own.join("keepon-restoring");
        if entries(self.path()).next().is_none() {
            fs::write(&restoring, "").at(&restoring)?;
        }
        if !linked {
            write_pointer(&dot_git, "gitdir: ", &self.own)?;
        }
        if restoring.exists() {
            self.record.fresh = true;
            self.record.store(&self.held.repo.git_dir)?;
            self.git.run(&["reset", "-q", "--hard"])?;
            delete(&restoring)?;
        }
        let index = self.own.join("index");
        if !fs::metadata(&index).is_ok_and(|index| index.len() > 0) {
            delete(&index)?;
            self.git.run(&["read-tree", "HEAD"])?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.record.slot
    }

    pub fn enter(&mut self, phase: Phase) -> Result<()> {
        if !matches!(phase, Phase::Working { .. }) {
            self.record.conflicts.clear();
        }
        self.record.phase = phase;
        self.record.store(&self.held.repo.git_dir)
    }

    /// Makes the tracked files those of `target` (arguments of `git checkout`). All work must have been saved.
    pub fn check_out(&self, target: &[&str]) -> Result<()> {
        self.git.run(&[&["checkout", "-qf"], target, &["--"]].concat())?;
        self.follow_submodules()
    }

    pub fn follow_submodules(&self) -> Result<()> {
        submodule::follow(&self.git, &self.held.repo.root)
    }

    pub fn lock_files(&self) -> Result<String> {
        Ok(digest(&self.git.run(&[&["ls-files", "-sz", "--"], LOCK_FILES].concat())?))
    }
}

/// The canonical form of a path whose last parts may be missing.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|dir| Some((dir.canonicalize().ok()?, path.strip_prefix(dir).ok()?)));
    found.map_or_else(|| path.to_owned(), |(dir, rest)| dir.components().chain(rest.components()).collect())
}

/// git's entry for the worktree at `path`.
pub(crate) fn registration(git_dir: &Path, path: &Path) -> Option<PathBuf> {
    let dot_git = path.join(".git");
    entries(&git_dir.join("worktrees"))
        .find(|own| pointer(&own.join("gitdir"), "").is_some_and(|named| resolve(&named) == dot_git))
        .map(|own| resolve(&own))
}

/// git adds a worktree only to an empty folder and a slot may hold work, so add one below it and point that here.
fn register(held: &Held, record: &Record) -> Result<PathBuf> {
    let (tip, work) = match record.task() {
        Some(task) => held.tip_and_task(task)?,
        None => (held.tip()?, None),
    };
    let start = match &record.phase {
        Phase::Saved { head, .. } if held.git.has(head)? => head.clone(),
        _ => work.unwrap_or(tip).commit,
    };
    let scaffold = record.slot.join("keepon-slot");
    delete(&scaffold.join(".git"))?;
    let add = ["worktree", "add", "-qff", "--detach", "--no-checkout"].map(OsStr::new);
    held.git.run(&[&add[..], &[scaffold.as_os_str(), start.as_ref()]].concat())?;
    let own = own_git_dir(&scaffold).ok_or_else(|| Error::NotOurs(scaffold.clone()))?;
    delete(&scaffold)?;
    write_pointer(&own.join(ROOT_HINT), "", &held.repo.root)?;
    write_pointer(&own.join("gitdir"), "", &record.slot.join(".git"))?;
    if record.slot.join(".git").is_file() {
        delete(&record.slot.join(".git"))?;
    }
    Ok(own)
}

fn write_pointer(file: &Path, prefix: &str, target: &Path) -> Result<()> {
    fs::write(file, [prefix.as_bytes(), target.as_os_str().as_bytes(), b"\n"].concat()).at(file)
}

pub(crate) fn branch_lock(git_dir: &Path, branch: &str) -> PathBuf {
    git_dir.join(format!("{}.lock", full_ref(branch)))
}

/// Only for locks on what is keepon's own.
pub(crate) fn clear_stale_lock(lock: &Path) -> Result<()> {
    let Ok(made) = fs::metadata(lock).and_then(|lock| lock.modified()) else { return Ok(()) };
    let left = LOCK_LIFE.saturating_sub(made.elapsed().unwrap_or_default());
    if outlasts(lock, left) { delete(lock) } else { Ok(()) }
}

/// Whether a lock file is still there after `patience`.
pub(crate) fn outlasts(lock: &Path, patience: Duration) -> bool {
    let start = Instant::now();
    while lock.exists() {
        if start.elapsed() >= patience {
            return true;
        }
        thread::sleep(Duration::from_millis(10));
    }
    false
}

/// Deletes a file or a folder, if it is there.
pub(crate) fn delete(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
    .at(path)
}
