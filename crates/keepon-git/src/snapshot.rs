//! The project folder as a commit that no ref leads to, for a reviewer. The person's index and refs stay as they are.

use crate::command::Git;
use crate::error::{At, Result};
use crate::repository::Repository;
use crate::step::{Commit, Snapshot, Work};

/// A longer list of new commits is cut to this.
const MOST_COMMITS: &str = "--max-count=100000";

pub(crate) fn snapshot(person: &Repository, step: &Snapshot) -> Result<(Work, Vec<String>)> {
    let folder = tempfile::Builder::new().prefix("index-").tempdir_in(&step.scratch).at(&step.scratch)?;
    let (own, index) = (Git::at(person.folder()), folder.path().join("index"));
    let real = person.folder().join(own.text(&["rev-parse", "--git-path", "index"])?);
    // It knows which files are unchanged. Without it, all are read.
    if real.exists() {
        std::fs::copy(&real, &index).at(&real)?;
    }
    let git = own.with("GIT_INDEX_FILE", index).as_keepon();
    git.run(&["-c", "core.splitIndex=false", "add", "-A"])?;
    let (base, tree) = (own.text(&["rev-parse", "HEAD"])?, git.text(&["write-tree"])?);
    let id = git.text(&["commit-tree", "--no-gpg-sign", "-m", "The project folder", "-p", &base, &tree])?;
    let commits = match &step.since {
        Some(since) if own.has(since)? => own.text(&["rev-list", MOST_COMMITS, &format!("{since}..{base}")])?,
        _ => String::new(),
    };
    Ok((Work { base, head: Commit { id, tree } }, commits.lines().map(String::from).collect()))
}
