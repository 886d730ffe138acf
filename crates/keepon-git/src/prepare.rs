//! Turns a task's work into the one commit that may land.

use std::path::Path;

use crate::error::{Error, Result};
use crate::gather::{gather, merge};
use crate::git::Branch;
use crate::name::{commit_message, task_branch};
use crate::record::Phase;
use crate::slot::Slot;
use crate::status::Status;
use crate::step::{Held, Outcome};
use crate::{basis, conflict};

pub(crate) fn prepare(held: &Held, path: &Path, task: &str, subject: &str) -> Result<Outcome> {
    let slot = Slot::of_task(held, path, task)?.filter(|slot| slot.record.is_open_for(task));
    let mut slot = slot.ok_or_else(|| Error::NotOpen { slot: path.to_owned(), task: task.to_owned() })?;
    sweep_if_passed(&mut slot)?;
    if matches!(slot.record.phase, Phase::Checking { .. }) {
        slot.enter(Phase::Working { task: task.to_owned() })?;
    }
    let status = Status::read(&slot.git, "all")?;
    let files = conflict::unmended(&mut slot, &status.unmerged)?;
    if !files.is_empty() {
        return Ok(Outcome::Conflict { files });
    }
    gather(&slot, task, &status)?;
    slot.record.conflicts.clear();

    let (tip, mut work) = tip_and_work(held, task)?;
    let base = held.git.ask(&["merge-base", &tip.commit, &work.commit])?;
    // Looked for before the merge, which would put markers around the markers.
    let files = conflict::committed(&slot.git, base.as_ref().unwrap_or(&tip.commit), &work.commit)?;
    if !files.is_empty() {
        return Ok(Outcome::Conflict { files });
    }
    let theirs = basis::to_merge(held, task, &tip, &work, base.as_deref())?;
    if base.as_ref() != Some(&theirs) {
        basis::note(held, task, &theirs)?;
        let unmerged = merge(&slot, &task_branch(task), &theirs)?;
        if !unmerged.is_empty() {
            return Ok(Outcome::Conflict { files: conflict::unmended(&mut slot, &unmerged)? });
        }
        // What the tip no longer ignores, or no longer has as a submodule, is not the task's work.
        slot.git.clean()?;
        work = tip_and_work(held, task)?.1;
    }

    let message = commit_message(subject, task);
    let candidate = (work.tree != tip.tree).then(|| commit_tree(held, &work, &tip, &message)).transpose()?;
    let task = task.to_owned();
    slot.enter(Phase::Checking { task, head: work.commit, candidate: candidate.clone(), passed: false })?;
    let (tip, lock_files) = (tip.commit, slot.lock_files()?);
    Ok(match candidate {
        Some(commit) => Outcome::Candidate { commit, tip, lock_files },
        None => Outcome::Empty { tip, lock_files },
    })
}

fn tip_and_work(held: &Held, task: &str) -> Result<(Branch, Branch)> {
    let (tip, work) = held.tip_and_task(task)?;
    Ok((tip, work.ok_or_else(|| Error::NoBranch(task_branch(task)))?))
}

fn commit_tree(held: &Held, work: &Branch, tip: &Branch, message: &str) -> Result<String> {
    let args = ["commit-tree", &work.tree, "-p", &tip.commit, "-m", message];
    // Trying costs less than asking first whether the person has an identity.
    held.git.text(&args).or_else(|_| held.git.as_keepon().text(&args))
}

pub(crate) fn sweep(held: &Held, path: &Path, task: &str) -> Result<Outcome> {
    if let Some(mut slot) = Slot::of_task(held, path, task)? {
        undo_checks(&mut slot)?;
    }
    Ok(Outcome::Swept)
}

pub(crate) fn sweep_if_passed(slot: &mut Slot) -> Result<()> {
    if matches!(slot.record.phase, Phase::Checking { passed: true, .. }) { undo_checks(slot) } else { Ok(()) }
}

pub(crate) fn undo_checks(slot: &mut Slot) -> Result<()> {
    let Phase::Checking { task, .. } = slot.record.phase.clone() else { return Ok(()) };
    slot.check_out(&[&task_branch(&task)])?;
    slot.git.clean()?;
    slot.enter(Phase::Working { task })
}
