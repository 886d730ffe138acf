//! Gives a slot to a task.

use std::path::Path;

use crate::error::{Error, Result};
use crate::name::task_branch;
use crate::record::{Phase, Record, entries};
use crate::slot::{Slot, branch_lock, clear_stale_lock, registration, resolve};
use crate::step::{Held, Outcome};
use crate::{basis, copies, prepare, release};

pub(crate) fn open(held: &Held, path: &Path, task: &str, copy: &[String]) -> Result<Outcome> {
    let mut slot = Slot::find_or_make(held, path)?;
    let fresh = slot.record.fresh;
    let resumed = if slot.record.is_open_for(task) && !fresh {
        prepare::sweep_if_passed(&mut slot)?;
        let (tip, work) = held.tip_and_task(task)?;
        work.map_or(Ok(false), |work| held.holds_work(&work, &tip))?
    } else {
        release::vacate(&mut slot)?;
        take_from_other_slots(&slot, task)?;
        switch(&mut slot, task, copy)?
    };
    Ok(Outcome::Opened { fresh, resumed, lock_files: slot.lock_files()? })
}

/// Puts a slot that holds nobody's work on the task's branch. Returns whether the branch had work.
fn switch(slot: &mut Slot, task: &str, copy: &[String]) -> Result<bool> {
    let (held, branch) = (slot.held, task_branch(task));
    let (tip, work) = held.tip_and_task(task)?;
    if let Some(path) = work.as_ref().and_then(|work| work.checked_out.as_deref()).map(resolve) {
        let ours = Record::load(&held.repo.git_dir, &path)?.and(registration(&held.repo.git_dir, &path));
        let own = ours.ok_or_else(|| Error::CheckedOut { branch: branch.clone(), path })?;
        held.git.in_git_dir(&own).detach()?;
    }
    let kept = match work {
        Some(work) if held.holds_work(&work, &tip)? => Some(work),
        _ => None,
    };
    slot.enter(Phase::Idle)?;
    clear_stale_lock(&branch_lock(&held.repo.git_dir, &branch))?;
    slot.check_out(&["--no-track", "-B", &branch, &kept.as_ref().unwrap_or(&tip).commit])?;
    if kept.is_none() {
        basis::forget(held, task)?;
        basis::note(held, task, &tip.commit)?;
    }
    slot.record.copy = copy.to_vec();
    copies::bring(slot)?;
    // Last, so that a copied secret which the branch does not ignore can never be committed.
    slot.git.clean()?;
    slot.record.fresh = false;
    slot.enter(Phase::Working { task: task.to_owned() })?;
    Ok(kept.is_some())
}

/// After a takeover, the task's newest work is in the slot of its last owner.
fn take_from_other_slots(slot: &Slot, task: &str) -> Result<()> {
    for mut other in Record::all(&slot.held.repo.git_dir).into_iter().filter(|other| other.is_open_for(task)) {
        if entries(&other.slot).next().is_some() {
            release::vacate(&mut Slot::repair(slot.held, other)?)?;
        } else {
            // Nothing is left to save, and a sandbox would not let us make the folder again.
            other.phase = Phase::Making;
            other.fresh = true;
            other.store(&slot.held.repo.git_dir)?;
        }
    }
    Ok(())
}
