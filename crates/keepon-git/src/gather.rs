//! Brings all that an agent left in its clone onto its task's branch, whatever state git was left in.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use crate::command::{Git, full_ref};
use crate::disk::{delete, outlasts};
use crate::error::Result;
use crate::name::task_branch;
use crate::status::Status;
use crate::{conflict, submodule};

/// How long a lock in a clone may belong to a git that the agent left running.
const LOCK_LIFE: Duration = Duration::from_secs(3);

/// A file that shows an operation under way, and the command that ends it without touching HEAD or the files.
const OPERATIONS: &[(&str, &[&str])] = &[
    ("rebase-apply/applying", &["am", "--quit"]),
    ("rebase-apply", &["rebase", "--quit"]),
    ("rebase-merge", &["rebase", "--quit"]),
    ("sequencer", &["cherry-pick", "--quit"]),
    ("BISECT_START", &["bisect", "reset", "HEAD"]),
];

pub(crate) fn clear_stale_locks(git: &Git, task: &str) -> Result<()> {
    for name in ["index", "HEAD", "ORIG_HEAD", &full_ref(&task_branch(task))] {
        let lock = git.dir.join(format!(".git/{name}.lock"));
        let Ok(made) = lock.metadata().and_then(|lock| lock.modified()) else { continue };
        if outlasts(&lock, LOCK_LIFE.saturating_sub(made.elapsed().unwrap_or_default())) {
            delete(&lock)?;
        }
    }
    Ok(())
}

pub(crate) fn message(task: &str) -> String {
    format!("Work on {task}")
}

/// Afterwards the clone is on the task's branch, with nothing uncommitted.
pub(crate) fn gather(git: &Git, task: &str, status: &Status) -> Result<()> {
    let (branch, message, own) = (task_branch(task), message(task), git.dir.join(".git"));
    if conflict::would_be_hidden(git, &status.unmerged) {
        // With the merge unrecorded, the next one meets the conflict again.
        git.run(&["merge", "--quit"])?;
    }
    if !status.changed.is_empty() || status.head.is_none() || own.join("MERGE_HEAD").exists() {
        submodule::commit_changes(git, status, &message)?;
        status.untracked_folders.iter().try_for_each(|folder| open_inner_repository(git, folder))?;
        git.commit_all(&message)?;
    }
    for (sign, command) in OPERATIONS {
        if own.join(sign).exists() {
            git.as_keepon().run(command)?;
        }
    }
    if status.branch.as_ref() != Some(&branch) {
        // The branch may have commits that HEAD lacks, as in the middle of a rebase.
        if let Some(work) = git.ask(&["rev-parse", "-q", "--verify", &full_ref(&branch)])?
            && !merge(git, status.branch.as_deref().unwrap_or("HEAD"), &work)?.is_empty()
        {
            git.commit_all(&message)?;
        }
        git.run(&["update-ref", &full_ref(&branch), "HEAD"])?;
        git.run(&["symbolic-ref", "HEAD", &full_ref(&branch)])?;
    }
    Ok(())
}

/// git adds a repository inside the clone as a mere link, and its files would be lost with the clone. It adds the
/// files of a folder that the index has an entry in, and drops that entry since it has no file.
pub(crate) fn open_inner_repository(git: &Git, folder: &Path) -> Result<()> {
    let (empty, entry) = (git.text(&["hash-object", "-w", "/dev/null"])?, folder.join(".keepon-entry"));
    let add = ["update-index", "--add", "--replace", "--cacheinfo", "100644", &empty].map(OsStr::new);
    git.run(&[&add[..], &[entry.as_os_str()]].concat()).map(drop)
}

/// Merges `commit` into HEAD, which is called `into`, and returns the files in conflict.
pub(crate) fn merge(git: &Git, into: &str, commit: &str) -> Result<Vec<String>> {
    let args = ["--allow-unrelated-histories", "--cleanup=verbatim", "-m", "Merge", commit];
    let Err(error) = git.as_keepon().merge(into, &args) else { return Ok(Vec::new()) };
    Some(Status::read(git, "normal")?.unmerged).filter(|unmerged| !unmerged.is_empty()).ok_or(error)
}
