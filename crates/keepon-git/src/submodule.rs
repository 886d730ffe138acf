//! A submodule in a checkout is a clone of the person's own checkout of it, so nothing is downloaded. One that the
//! person has not checked out stays empty.

use std::fs;
use std::path::{Path, PathBuf};

use crate::clone::{self, Head, Source};
use crate::command::{Git, lossy, path, records};
use crate::disk::{delete, entries, is_real_folder};
use crate::error::{Error, Result};
use crate::project::own_git_dir;
use crate::status::Status;

pub(crate) const MODE: &str = "160000";

/// The submodules in the index that are not in conflict, each with its commit.
pub(crate) fn links(git: &Git) -> Result<Vec<(PathBuf, String)>> {
    fn link(entry: &[u8]) -> Option<(PathBuf, String)> {
        let mut fields = entry.strip_prefix(MODE.as_bytes())?.trim_ascii_start().splitn(2, |&byte| byte == b' ');
        let commit = lossy(fields.next()?);
        Some((path(fields.next()?.strip_prefix(b"0\t")?), commit))
    }
    if !git.dir.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    Ok(records(&git.run(&["ls-files", "-sz"])?).filter_map(link).collect())
}

/// Checks out the commits that the index names. All work in them must have been received.
pub(crate) fn follow(git: &Git, source: &Source) -> Result<()> {
    for (name, commit) in links(git)? {
        let dir = git.dir.join(&name);
        match source.submodule(&name).filter(|_| is_real_folder(&dir)) {
            Some(inner) => check_out(&dir, &inner, &commit)
                .map_err(|cause| Error::Submodule { path: name, cause: Box::new(cause) })?,
            None if own_git_dir(&dir).is_none() && !dir.is_symlink() => {
                entries(&dir).try_for_each(|entry| delete(&entry))?
            }
            None => {}
        }
    }
    Ok(())
}

fn check_out(dir: &Path, source: &Source, commit: &str) -> Result<()> {
    let git = Git::in_clone(dir);
    clone::make(&dir.join(".git"), source, &source.refs()?, Head { branch: None, commit }, &[])?;
    git.run(&["reset", "-q", "--hard"])?;
    git.clean()?;
    follow(&git, source)
}

/// Whether a link in the index is a submodule, and not a repository that the agent happened to make.
pub(crate) fn is_declared(git: &Git, name: &Path) -> bool {
    lossy(&fs::read(git.dir.join(".gitmodules")).unwrap_or_default()).contains(&*name.to_string_lossy())
}

/// Commits what was changed inside submodules, innermost first.
pub(crate) fn commit_changes(git: &Git, status: &Status, message: &str) -> Result<()> {
    let dirs = status.changed_submodules.iter().map(|name| git.dir.join(name));
    for dir in dirs.filter(|dir| !dir.is_symlink() && own_git_dir(dir).is_some()) {
        let inner = Git::in_clone(&dir);
        let status = Status::read(&inner, "all")?;
        commit_changes(&inner, &status, message)?;
        if !status.changed.is_empty() {
            inner.commit_all(message)?;
        }
    }
    Ok(())
}
