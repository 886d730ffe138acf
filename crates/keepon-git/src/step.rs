//! The steps of a task's life in git. Each can be run again after a kill.
//!
//! ```text
//! Open ─> (agent) ─> Prepare ─> (checks) ─> Land ─> Finish
//!            ^          │           │ failed, or cut short
//!            ├─ Conflict┘           v
//!            └─────────────────── Sweep, or ShowTip ─> (check) ─> Open
//! ```

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};
use crate::git::{Branch, Git};
use crate::name::{check_task_id, task_branch};
use crate::{land, open, prepare, release};

/// The repository that steps work on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    /// [`Project::root`](crate::Project::root).
    pub root: PathBuf,
    /// [`Project::git_dir`](crate::Project::git_dir).
    pub git_dir: PathBuf,
    /// The branch that tasks land on.
    pub branch: String,
    /// An existing file, which each step locks. The caller must not hold an flock on it.
    pub lock: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Makes or repairs the worktree and puts it on the task's branch, with the ignored files that the globs of
    /// `copy` name. A slot that is open for this task already is left as it is. Gives `Opened`.
    Open { slot: PathBuf, task: String, copy: Vec<String> },
    /// Commits what is left to the task's branch, and frees the branch. Gives `Saved`.
    Save { slot: PathBuf, task: String },
    /// Commits what is left and merges the tip in. Gives `Conflict`, `Candidate` or `Empty`.
    Prepare { slot: PathBuf, task: String, subject: String },
    /// Undoes what checks have done to the slot since `Prepare`, so that it does not land later. Run it when a check
    /// has failed or was cut short, BEFORE the agent works again or `Prepare` is repeated. It does nothing the second
    /// time, and `Land` and `ShowTip` make it needless. Gives `Swept`.
    Sweep { slot: PathBuf, task: String },
    /// Fast-forwards the branch from `tip` to `commit`. Gives `Landed`, `Moved` or `Blocked`.
    Land { commit: String, tip: String },
    /// Gives `Landed` or `NotLanded`.
    IsLanded { commit: String },
    /// Leaves the slot at the tip, and deletes the task's branch if all of it has landed. `commit` is the candidate,
    /// or `None` after `Empty`. Gives `Finished`.
    Finish { slot: PathBuf, task: String, commit: Option<String> },
    /// After a failed check: shows the tip alone in the slot, until the next `Open`. Gives `Tip`.
    ShowTip { slot: PathBuf, task: String },
    /// Saves what is in the slot, then deletes it. Gives `Removed`.
    Remove { slot: PathBuf },
}

/// `lock_files` is a digest of the dependency lock files that are now in the slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// `fresh`: the worktree was just made. `resumed`: the branch holds earlier work.
    Opened {
        fresh: bool,
        resumed: bool,
        lock_files: String,
    },
    /// `unlanded`: the branch holds work. If not, it is gone.
    Saved {
        unlanded: bool,
    },
    /// A file is mended once it has no markers and was edited, or given to `git add` or `git rm`.
    Conflict {
        files: Vec<String>,
    },
    /// The slot holds the tree of `commit`, whose parent is `tip`.
    Candidate {
        commit: String,
        tip: String,
        lock_files: String,
    },
    /// The task changes nothing.
    Empty {
        tip: String,
        lock_files: String,
    },
    Swept,
    Landed,
    NotLanded,
    /// The branch is no longer at `tip`: prepare and check again.
    Moved,
    /// Something of the person's is in the way: try again later.
    Blocked {
        why: String,
    },
    /// `unlanded`: the branch was kept, since it holds work that has not landed.
    Finished {
        unlanded: bool,
    },
    Tip {
        tip: String,
        lock_files: String,
    },
    Removed,
}

/// Runs one step, once every earlier step on this lock has ended.
pub fn perform(repo: &Repo, step: &Step) -> Result<Outcome> {
    check(step)?;
    let lock = File::open(&repo.lock).at(&repo.lock)?;
    lock.lock().at(&repo.lock)?;
    let held = Held { repo, git: Git::at(&repo.root).holding(&lock).in_git_dir(&repo.git_dir) };
    match step {
        Step::Open { slot, task, copy } => open::open(&held, slot, task, copy),
        Step::Save { slot, task } => release::save(&held, slot, task),
        Step::Prepare { slot, task, subject } => prepare::prepare(&held, slot, task, subject),
        Step::Sweep { slot, task } => prepare::sweep(&held, slot, task),
        Step::Land { commit, tip } => land::land(&held, commit, tip),
        Step::IsLanded { commit } if held.is_landed(commit, &held.tip()?)? => Ok(Outcome::Landed),
        Step::IsLanded { .. } => Ok(Outcome::NotLanded),
        Step::Finish { slot, task, commit } => release::finish(&held, slot, task, commit.as_deref()),
        Step::ShowTip { slot, task } => release::show_tip(&held, slot, task),
        Step::Remove { slot } => release::remove(&held, slot),
    }
}

/// Nothing that git could read as an option or a pattern gets further than this.
fn check(step: &Step) -> Result<()> {
    let (task, commits) = match step {
        Step::Open { task, .. }
        | Step::Save { task, .. }
        | Step::Prepare { task, .. }
        | Step::Sweep { task, .. }
        | Step::ShowTip { task, .. } => (Some(task), vec![]),
        Step::Finish { task, commit, .. } => (Some(task), commit.iter().collect()),
        Step::Land { commit, tip } => (None, vec![commit, tip]),
        Step::IsLanded { commit } => (None, vec![commit]),
        Step::Remove { .. } => (None, vec![]),
    };
    task.map_or(Ok(()), |task| check_task_id(task)).map_err(Error::TaskId)?;
    commits
        .into_iter()
        .find(|commit| !is_commit_id(commit))
        .map_or(Ok(()), |commit| Err(Error::CommitId(commit.clone())))
}

pub(crate) fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The repository while its lock is held.
pub(crate) struct Held<'a> {
    pub repo: &'a Repo,
    pub git: Git<'a>,
}

impl Held<'_> {
    pub fn tip(&self) -> Result<Branch> {
        let [tip] = self.git.branches([&self.repo.branch])?;
        tip.ok_or_else(|| Error::NoBranch(self.repo.branch.clone()))
    }

    /// The tip, and the task's branch if it has one.
    pub fn tip_and_task(&self, task: &str) -> Result<(Branch, Option<Branch>)> {
        let [tip, work] = self.git.branches([&self.repo.branch, &task_branch(task)])?;
        Ok((tip.ok_or_else(|| Error::NoBranch(self.repo.branch.clone()))?, work))
    }

    pub fn is_landed(&self, commit: &str, tip: &Branch) -> Result<bool> {
        // Nothing refers to a candidate until it lands, so the person's `git gc` may have deleted it.
        Ok(commit == tip.commit
            || self.git.has(commit)? && self.git.ask(&["merge-base", "--is-ancestor", commit, &tip.commit])?.is_some())
    }

    /// Whether `work` has commits that the tip lacks.
    pub fn holds_work(&self, work: &Branch, tip: &Branch) -> Result<bool> {
        Ok(!self.is_landed(&work.commit, tip)?)
    }
}
