//! The ignored files that `team.copy` brings into a slot. They are often secrets, and never the task's work.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use crate::error::{At, Result};
use crate::git::{Git, path, records};
use crate::project::own_git_dir;
use crate::slot::{Slot, delete, resolve};

/// Copies those that the slot lacks.
pub(crate) fn bring(slot: &Slot) -> Result<()> {
    let root = &slot.held.repo.root;
    for name in originals(slot)? {
        let (from, to) = (root.join(&name), slot.path().join(&name));
        if to.symlink_metadata().is_ok() {
            continue;
        }
        to.parent().map_or(Ok(()), fs::create_dir_all).at(&to)?;
        match fs::read_link(&from) {
            // A link that leads out of the project is relative to the wrong folder in a slot.
            Ok(target) if resolve(&from).starts_with(root) => std::os::unix::fs::symlink(target, &to).at(&to)?,
            Ok(_) => std::os::unix::fs::symlink(resolve(&from), &to).at(&to)?,
            Err(_) if from.is_file() => fs::copy(&from, &to).map(drop).at(&from)?,
            Err(_) => {}
        }
    }
    Ok(())
}

/// Deletes those that the slot no longer ignores, unless the agent has added them on purpose.
pub(crate) fn drop_exposed(slot: &Slot) -> Result<()> {
    let exposed = untracked(&slot.git, None, &slot.record.copy)?;
    if exposed.is_empty() {
        return Ok(());
    }
    exposed.intersection(&originals(slot)?).try_for_each(|name| delete(&slot.path().join(name)))
}

fn originals(slot: &Slot) -> Result<HashSet<PathBuf>> {
    let root = &slot.held.repo.root;
    match own_git_dir(root) {
        Some(_) => untracked(&slot.git.in_checkout(root), Some("--ignored"), &slot.record.copy),
        None => Ok(HashSet::new()),
    }
}

fn untracked(git: &Git, option: Option<&str>, globs: &[String]) -> Result<HashSet<PathBuf>> {
    let globs = globs.iter().map(|glob| glob.trim_matches('/')).filter(|glob| !glob.is_empty());
    let patterns: Vec<_> = globs.flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]).collect();
    if patterns.is_empty() {
        return Ok(HashSet::new());
    }
    let mut args = vec!["ls-files", "-z", "--others", "--exclude-standard"];
    args.extend(option.into_iter().chain(["--"]).chain(patterns.iter().map(String::as_str)));
    Ok(records(&git.run(&args)?).map(path).collect())
}
