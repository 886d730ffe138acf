//! A submodule in a slot is a worktree of the person's clone of it: nothing is downloaded, and commits made in it
//! outlive the slot. One that the person has not checked out stays empty.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::git::{Git, lossy, path, records};
use crate::project::own_git_dir;
use crate::slot::delete;
use crate::status::Status;

/// Checks out the commits that the index names. `source` is the person's checkout of the same repository.
pub(crate) fn follow(git: &Git, source: &Path) -> Result<()> {
    let mut pending = vec![(git.clone(), source.to_owned())];
    while let Some((outer, source)) = pending.pop() {
        if !outer.dir.join(".gitmodules").exists() {
            continue;
        }
        let index = outer.run(&["ls-files", "-sz"])?;
        for (commit, name) in records(&index).filter_map(link) {
            let (inner, source) = (outer.in_checkout(&outer.dir.join(path(name))), source.join(path(name)));
            let failed = |cause| Error::Submodule { path: path(name), cause: Box::new(cause) };
            if check_out(&inner, &source, &commit).map_err(failed)? {
                pending.push((inner, source));
            }
        }
    }
    Ok(())
}

/// The commit and path of an index entry that is a submodule, and not in conflict.
fn link(entry: &[u8]) -> Option<(String, &[u8])> {
    let mut fields = entry.strip_prefix(b"160000 ")?.splitn(2, |&byte| byte == b' ');
    Some((lossy(fields.next()?), fields.next()?.strip_prefix(b"0\t")?))
}

/// Repositories that the agent made inside the worktree and added as links, though they are no submodules.
pub(crate) fn undeclared(git: &Git) -> Result<Vec<PathBuf>> {
    let declared = lossy(&fs::read(git.dir.join(".gitmodules")).unwrap_or_default());
    let index = git.run(&["ls-files", "-sz"])?;
    let names = records(&index).filter_map(link).map(|(_, name)| name).filter(|name| !declared.contains(&lossy(name)));
    Ok(names.map(path).filter(|name| git.dir.join(name).join(".git").is_dir()).collect())
}

fn check_out(inner: &Git, source: &Path, commit: &str) -> Result<bool> {
    if own_git_dir(&inner.dir).is_some() {
        inner.run(&["checkout", "-qf", "--detach", commit, "--"])?;
        inner.clean()?;
    } else if own_git_dir(source).is_some() {
        if inner.dir.join(".git").exists() {
            // Its repository is gone, and git adds a worktree only to an empty folder.
            delete(&inner.dir)?;
        }
        let add = ["worktree", "add", "-qf", "--detach"].map(OsStr::new);
        inner.in_checkout(source).run(&[&add[..], &[inner.dir.as_os_str(), commit.as_ref()]].concat())?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Commits what was changed inside submodules, innermost first, and keeps it on a branch there.
pub(crate) fn commit_changes(git: &Git, status: &Status, branch: &str, message: &str) -> Result<()> {
    let below = |git: &Git, status: &Status| -> Vec<_> {
        let dirs = status.changed_submodules.iter().map(|name| git.dir.join(name));
        dirs.filter(|dir| !dir.is_symlink() && own_git_dir(dir).is_some()).collect()
    };
    let (mut pending, mut found) = (below(git, status), Vec::new());
    while let Some(dir) = pending.pop() {
        let inner = git.in_checkout(&dir);
        let status = Status::read(&inner, "all")?;
        pending.extend(below(&inner, &status));
        found.push((inner, !status.changed.is_empty()));
    }
    for (inner, changed) in found.into_iter().rev() {
        inner.detach()?;
        if changed {
            inner.commit_all(message)?;
        }
        inner.run(&["branch", "-f", "--no-track", branch, "HEAD"])?;
    }
    Ok(())
}
