//! What can go wrong, each with its cause and the way out.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git could not be started ({0}); install git, or set team.worktrees to false")]
    NoGit(io::Error),
    #[error("teammates need git 2.34 or newer, and this is {0}; update git, or set team.worktrees to false")]
    OldGit(String),
    #[error("{0} is not in a git repository; run `git init` and commit, or set team.worktrees to false")]
    NoRepository(PathBuf),
    #[error(
        "the branch {0} has no commit yet, so tasks have nothing to start from; \
         run `git commit --allow-empty -m Start`, or set team.worktrees to false"
    )]
    NoCommit(String),
    #[error("HEAD is detached, so tasks have no branch to land on; run `git switch BRANCH`, or set team.branch")]
    Detached,
    #[error("there is no local branch {0:?} for tasks to land on; make it with `git branch`, or change team.branch")]
    NoBranch(String),
    #[error("the branch {0} clashes with the task branches keepon/<id>; rename it with `git branch -m {0} NEW_NAME`")]
    ReservedBranch(String),
    #[error("this repository has no remote {0:?}; add it with `git remote add`, or change team.remote")]
    NoRemote(String),
    #[error("the project is on no hub")]
    NoHub,
    #[error("{0}")]
    RefName(String),
    #[error("{0}")]
    TaskId(String),
    #[error("{0:?} is not the full id of a commit")]
    CommitId(String),
    #[error("the repository in {0} is damaged, and the commit that it was made from is gone")]
    BeyondRepair(PathBuf),
    #[error("the submodule {0} has commits that are nowhere else; run `git submodule update --init` in the project")]
    NoPlaceFor(PathBuf),
    #[error(transparent)]
    Unredirectable(#[from] keepon_toolchains::Unredirectable),
    #[error("a git step's request or answer cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the submodule {path} could not be checked out; run `git submodule update` in the project ({cause})")]
    Submodule { path: PathBuf, cause: Box<Error> },
    #[error("`git {command}` failed in {dir}: {message}")]
    Git { command: String, dir: PathBuf, message: String },
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}
