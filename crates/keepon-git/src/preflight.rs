//! What the host asks before any model call.

use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Project;
use crate::status::Status;

const OLDEST_GIT: (u32, u32) = (2, 34);

/// Checks that tasks can land on `branch` (default: the one checked out), and returns its name.
pub fn preflight(project: &Project, branch: Option<&str>) -> Result<String> {
    if project.git_dir.is_none() {
        return Err(Error::NoRepository(project.root.clone()));
    }
    let git = Git::at(&project.checkout);
    check_version(&git.text(&["version"])?)?;
    let current = project.branch();
    let name = branch.map(str::to_owned).or_else(|| current.clone()).ok_or(Error::Detached)?;
    let [found, reserved] = git.branches([&name, "keepon"])?;
    match (found, reserved) {
        (None, _) if current.as_ref() == Some(&name) => Err(Error::NoCommit(name)),
        (None, _) => Err(Error::NoBranch(name)),
        (_, Some(_)) => Err(Error::ReservedBranch("keepon".into())),
        _ if name.starts_with("keepon/") => Err(Error::ReservedBranch(name)),
        _ => Ok(name),
    }
}

pub(crate) fn check_version(said: &str) -> Result<()> {
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version >= OLDEST_GIT => Ok(()),
        _ => Err(Error::OldGit(said.to_owned())),
    }
}

/// The changed, staged and untracked paths of the checkout, which worktrees do not see. Takes none of git's locks.
pub fn uncommitted(project: &Project) -> Result<Vec<String>> {
    if project.git_dir.is_none() {
        return Ok(Vec::new());
    }
    Ok(Status::read(&Git::at(&project.checkout), "normal")?.changed)
}
