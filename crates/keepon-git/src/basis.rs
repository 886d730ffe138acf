//! Which tips a task's branch has taken in, so that what the person has dropped from the tip since does not come back.
//!
//! git's merge base cannot say: after an amend, a reset or a rebase, the old commits look like the task's own work.

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use crate::error::{At, Result};
use crate::git::Branch;
use crate::record::{digest, folder};
use crate::slot::delete;
use crate::step::{Held, is_commit_id};

/// A commit a line: the one that the branch was cut from, then each that was offered to it to merge.
fn file(held: &Held, task: &str) -> PathBuf {
    folder(&held.repo.git_dir).join(digest(task.as_bytes())).with_extension("basis")
}

pub(crate) fn note(held: &Held, task: &str, commit: &str) -> Result<()> {
    let file = file(held, task);
    let append =
        || fs::File::options().append(true).create(true).open(&file)?.write_all(format!("{commit}\n").as_bytes());
    append().at(&file)
}

pub(crate) fn forget(held: &Held, task: &str) -> Result<()> {
    delete(&file(held, task))
}

/// The commit to merge so that `work` differs from `tip` by the task's own changes alone. `base` is their merge base.
pub(crate) fn to_merge(held: &Held, task: &str, tip: &Branch, work: &Branch, base: Option<&str>) -> Result<String> {
    let file = file(held, task);
    let noted = match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.at(&file)?,
    };
    // A power cut can leave part of a line.
    for seen in noted.lines().rev().filter(|line| line.len() == tip.commit.len() && is_commit_id(line)) {
        if Some(seen) == base {
            break;
        }
        // Else that merge was given up, or the agent has gone back.
        if held.is_landed(seen, work)? {
            if held.is_landed(seen, tip)? {
                break;
            }
            // The tip's files as a child of what the branch has seen, which makes that the base of the merge.
            let args = ["commit-tree", &tip.tree, "-p", seen, "-p", &tip.commit, "-m", "Follow the rewritten branch"];
            return held.git.as_keepon().text(&args);
        }
    }
    Ok(tip.commit.clone())
}
