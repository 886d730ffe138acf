//! The ways in which a task leaves a slot. None deletes work that has not landed.

use std::fs;
use std::path::Path;

use crate::basis;
use crate::error::{Error, Result};
use crate::gather::gather;
use crate::git::{Branch, full_ref};
use crate::name::task_branch;
use crate::prepare::undo_checks;
use crate::record::{Phase, entries, rescue_task};
use crate::slot::{Slot, delete};
use crate::status::Status;
use crate::step::{Held, Outcome};

pub(crate) fn save(held: &Held, path: &Path, task: &str) -> Result<Outcome> {
    if let Some(mut slot) = Slot::of_task(held, path, task)? {
        vacate(&mut slot)?;
    }
    Ok(Outcome::Saved { unlanded: drop_if_empty(held, task)? })
}

/// Saves the work of whichever task was in the slot, and frees its branch. In the ordinary case this writes only to
/// the git folder, since a step's sandbox has no other slot than its own.
pub(crate) fn vacate(slot: &mut Slot) -> Result<()> {
    let (task, status) = match slot.record.phase.clone() {
        Phase::Making | Phase::Idle => return Ok(()),
        Phase::Checking { passed: true, .. } => {
            slot.git.detach()?;
            return slot.enter(Phase::Idle);
        }
        Phase::Working { task } | Phase::Checking { task, .. } => (task, Status::read(&slot.git, "all")?),
        Phase::Saved { task, head } => {
            let status = Status::read(&slot.git, "all")?;
            if status.changed.is_empty() && status.head == Some(head) {
                return Ok(());
            }
            // Something wrote after the save. The branch must not move under whoever has it now.
            let [work] = slot.git.branches([&task_branch(&task)])?;
            let taken = work.is_some_and(|work| work.checked_out.is_some_and(|dir| dir != slot.path()));
            (if taken { rescue_task(slot.path()) } else { task }, status)
        }
    };
    gather(slot, &task, &status)?;
    slot.git.detach()?;
    let head = slot.git.text(&["rev-parse", "HEAD"])?;
    slot.enter(Phase::Saved { task: task.clone(), head })?;
    drop_if_empty(slot.held, &task).map(drop)
}

/// Returns whether the task's branch holds unlanded work.
fn drop_if_empty(held: &Held, task: &str) -> Result<bool> {
    let (tip, Some(work)) = held.tip_and_task(task)? else { return Ok(false) };
    let unlanded = held.holds_work(&work, &tip)?;
    if !unlanded && work.checked_out.is_none() {
        drop_branch(held, task, &work)?;
    }
    Ok(unlanded)
}

fn drop_branch(held: &Held, task: &str, work: &Branch) -> Result<()> {
    held.git.run(&["update-ref", "-d", &full_ref(&task_branch(task)), &work.commit])?;
    basis::forget(held, task)
}

pub(crate) fn finish(held: &Held, path: &Path, task: &str, commit: Option<&str>) -> Result<Outcome> {
    let mut slot = Slot::of_task(held, path, task)?;
    let (mut tip, mut work) = held.tip_and_task(task)?;
    let landed = commit.map_or(Ok(true), |commit| held.is_landed(commit, &tip))?;
    let mut as_checked = false;
    if let Some(slot) = &mut slot {
        as_checked = landed && is_as_checked(slot, work.as_ref(), commit);
        if !as_checked {
            vacate(slot)?;
            slot.enter(Phase::Idle)?;
            (tip, work) = held.tip_and_task(task)?;
        }
        slot.check_out(&["--detach", &tip.commit])?;
        slot.enter(Phase::Idle)?;
        work.iter_mut().for_each(|work| drop(work.checked_out.take_if(|dir| dir == slot.path())));
    }
    let Some(work) = work else { return Ok(Outcome::Finished { unlanded: false }) };
    let unlanded = !(as_checked || landed && adds_nothing(held, &work, &tip, commit)?);
    if !unlanded && work.checked_out.is_none() {
        drop_branch(held, task, &work)?;
    }
    Ok(Outcome::Finished { unlanded })
}

/// Whether the branch is what `commit` was made from, so that anything else in the slot is the checks' doing.
fn is_as_checked(slot: &Slot, work: Option<&Branch>, commit: Option<&str>) -> bool {
    matches!(&slot.record.phase, Phase::Checking { head, candidate, .. }
        if candidate.as_deref() == commit && work.is_some_and(|work| work.commit == *head))
}

/// Whether the branch has the files of the landed `commit`, or those of the tip as it last saw it.
fn adds_nothing(held: &Held, work: &Branch, tip: &Branch, commit: Option<&str>) -> Result<bool> {
    let base = held.git.ask(&["merge-base", &tip.commit, &work.commit])?;
    for landed in commit.into_iter().chain(base.as_deref()) {
        if held.git.text(&["rev-parse", &format!("{landed}^{{tree}}")])? == work.tree {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn show_tip(held: &Held, path: &Path, task: &str) -> Result<Outcome> {
    let mut slot = Slot::find_or_make(held, path)?;
    if slot.record.is_open_for(task) {
        undo_checks(&mut slot)?;
    }
    vacate(&mut slot)?;
    slot.enter(Phase::Idle)?;
    let tip = held.tip()?.commit;
    slot.check_out(&["--detach", &tip])?;
    slot.git.clean()?;
    Ok(Outcome::Tip { tip, lock_files: slot.lock_files()? })
}

pub(crate) fn remove(held: &Held, path: &Path) -> Result<Outcome> {
    if let Some(mut slot) = Slot::find(held, path)? {
        vacate(&mut slot)?;
        if slot.own.join("modules").exists() {
            return Err(Error::OwnSubmodules(path.to_owned()));
        }
        // From here on, missing files are not changes to save.
        slot.record.fresh = true;
        slot.enter(Phase::Making)?;
        entries(slot.path()).try_for_each(|entry| delete(&entry))?;
        delete(&slot.own)?;
        slot.record.delete(&held.repo.git_dir)?;
    }
    // A sandbox can empty the slot but not delete it, and an empty folder does no harm.
    let _ = fs::remove_dir(path);
    Ok(Outcome::Removed)
}
