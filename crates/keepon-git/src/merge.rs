//! Gives refused work back to its clone, with the tip in it.

use crate::clone::Source;
use crate::command::{Git, full_ref};
use crate::error::Result;
use crate::name::task_branch;
use crate::repository::Repository;
use crate::status::Status;
use crate::step::{MergeTip, Merged};
use crate::{checkout, conflict, gather, submodule};

pub(crate) fn merge_tip(person: &Repository, step: &MergeTip) -> Result<Merged> {
    let (git, tip) = (&Git::in_clone(&step.dir), &step.tip);
    gather::clear_stale_locks(git, &step.task)?;
    let status = Status::read(git, "all")?;
    let mut unmerged = status.unmerged.clone();
    // Else this is a second try, and the first has left its markers. A clean merge is the same when made twice.
    if unmerged.is_empty() {
        gather::gather(git, &step.task, &status)?;
        let theirs = match git.is_ancestor(&step.base, &tip.id)? {
            true => tip.id.clone(),
            false => {
                // The tip's files as a child of the base, which makes that the base of the merge.
                let args =
                    ["commit-tree", &tip.tree, "-p", &step.base, "-p", &tip.id, "-m", "Follow the rewritten branch"];
                git.as_keepon().text(&args)?
            }
        };
        unmerged = gather::merge(git, &task_branch(&step.task), &theirs)?;
        submodule::follow(git, &Source::project(person))?;
    }
    git.run(&["update-ref", &full_ref(&person.repo.branch), &tip.id])?;
    let mut ignored = checkout::untracked(git, true)?;
    ignored.retain(|path| {
        !keepon_toolchains::is_cache(path) && !step.provided.iter().any(|given| path.starts_with(given))
    });
    Ok(Merged { conflicts: conflict::unmended(git, &unmerged)?, ignored, lock_files: checkout::lock_files(git)? })
}
