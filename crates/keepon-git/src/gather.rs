//! Brings all that an agent left in a slot onto its task's branch, whatever state git was left in.

use std::ffi::OsStr;
use std::path::Path;

use crate::error::Result;
use crate::git::{Git, full_ref};
use crate::name::task_branch;
use crate::slot::Slot;
use crate::status::Status;
use crate::{conflict, copies, submodule};

/// A file that shows an operation under way, and the command that ends it without touching HEAD or the files.
const OPERATIONS: &[(&str, &[&str])] = &[
    ("rebase-apply/applying", &["am", "--quit"]),
    ("rebase-apply", &["rebase", "--quit"]),
    ("rebase-merge", &["rebase", "--quit"]),
    ("sequencer", &["cherry-pick", "--quit"]),
    ("BISECT_START", &["bisect", "reset", "HEAD"]),
];

/// Afterwards the slot is on the task's branch, with nothing uncommitted.
pub(crate) fn gather(slot: &Slot, task: &str, status: &Status) -> Result<()> {
    let (git, branch, message) = (&slot.git, task_branch(task), format!("Work on {task}"));
    let astray = status.branch.as_ref() != Some(&branch);
    if astray && status.branch.is_some() && status.head.is_some() {
        // The other branch may be the person's, so nothing is committed to it.
        git.detach()?;
    }
    if conflict::would_be_hidden(slot, &status.unmerged) {
        // With the merge unrecorded, the next one meets the conflict again.
        git.run(&["merge", "--quit"])?;
    }
    let linked = submodule::undeclared(git)?;
    let changed = !status.changed.is_empty() || !linked.is_empty();
    if changed || status.head.is_none() || slot.own.join("MERGE_HEAD").exists() {
        copies::drop_exposed(slot)?;
        submodule::commit_changes(git, status, &branch, &message)?;
        linked.iter().chain(&status.untracked_folders).try_for_each(|folder| open_inner_repository(git, folder))?;
        git.commit_all(&message)?;
    }
    for (sign, command) in OPERATIONS {
        if slot.own.join(sign).exists() {
            git.as_keepon().run(command)?;
        }
    }
    if astray {
        // The branch may have commits that HEAD lacks, as in the middle of a rebase.
        if let [Some(work)] = git.branches([&branch])?
            && !merge(slot, "HEAD", &work.commit)?.is_empty()
        {
            git.commit_all(&message)?;
        }
        git.run(&["update-ref", &full_ref(&branch), "HEAD"])?;
        git.run(&["symbolic-ref", "HEAD", &full_ref(&branch)])?;
    }
    Ok(())
}

/// git adds a repository inside the worktree as a mere link, and its files would be lost with the slot. It adds the
/// files of a folder that the index has an entry in, and drops that entry since it has no file.
fn open_inner_repository(git: &Git, folder: &Path) -> Result<()> {
    let (empty, entry) = (git.text(&["hash-object", "-w", "/dev/null"])?, folder.join(".keepon-entry"));
    let add = ["update-index", "--add", "--replace", "--cacheinfo", "100644", &empty].map(OsStr::new);
    git.run(&[&add[..], &[entry.as_os_str()]].concat()).map(drop)
}

/// Merges `commit` into HEAD, which is called `into`, and returns the files in conflict.
pub(crate) fn merge(slot: &Slot, into: &str, commit: &str) -> Result<Vec<String>> {
    let args = ["--allow-unrelated-histories", "--cleanup=verbatim", "-m", "Merge", commit];
    let mut unmerged = Vec::new();
    if let Err(error) = slot.git.as_keepon().merge(into, &args) {
        unmerged = Status::read(&slot.git, "normal")?.unmerged;
        if unmerged.is_empty() {
            return Err(error);
        }
    }
    slot.follow_submodules()?;
    Ok(unmerged)
}
