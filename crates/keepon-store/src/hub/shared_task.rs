//! A task as the hub has it, and how two machines' changes to one are merged.

use keepon_git::step::{Stacked, Work};
use serde::{Deserialize, Serialize};

use crate::{Queued, Review, Stacking, Stage, Status};

/// Stored in this JSON shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SharedTask {
    pub plan: Plan,
    pub notes: Vec<String>,
    pub progress: Progress,
    pub effort: Effort,
}

/// Anybody changes these, each by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Plan {
    pub subject: String,
    pub description: String,
    pub blocked_by: Vec<String>,
    pub needs: Vec<String>,
    pub check: Option<String>,
    pub priority: i64,
}

/// These change together, and the first change that reaches the hub stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub status: Status,
    pub owner: Option<String>,
    /// The session that worked on it last.
    pub session: Option<String>,
    pub attempts: u32,
    pub result: Option<String>,
    pub commit: Option<String>,
    pub checked: bool,
    pub checked_with: Option<String>,
    pub flaky: Option<String>,
    pub review: Option<Review>,
    /// In millionths of a US dollar.
    pub spent: i64,
}

/// Only the holder of the lease changes these. Each commit that they name is on the remote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Effort {
    pub saved: Option<String>,
    pub bases: Vec<String>,
    pub entry: Option<Entry>,
}

/// Its row in the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Its place on its holder's machine, and among all: the version of the write that put it in line.
    pub place: i64,
    pub turn: Option<i64>,
    pub branch: String,
    pub result: Option<String>,
    pub stage: Stage,
    pub work: Work,
    pub stacking: Option<Stacking>,
}

impl Entry {
    pub fn is_in_line(&self) -> bool {
        matches!(self.stage, Stage::InLine | Stage::Landing { .. })
    }

    /// The commit that stacking has made, if it made one.
    pub fn new_commit(&self) -> Option<&String> {
        match self.stacking.as_ref()? {
            Stacking { onto, stacked: Stacked::Candidate(commit) } if commit != onto => Some(&commit.id),
            _ => None,
        }
    }

    /// It has no author on this machine.
    pub fn into_row(self, task: &str, session: &str) -> Queued {
        let Self { turn, branch, result, stage, work, stacking, .. } = self;
        let (task, session, left_out) = (task.into(), session.into(), Vec::new());
        let (place, work) = (turn.unwrap_or_default(), Some(work));
        Queued {
            place,
            task,
            session,
            author: 0,
            branch,
            result,
            stage,
            work,
            left_out,
            stacking,
            moves: 0,
            withdrawn: false,
        }
    }
}

impl Effort {
    pub fn commits(&self) -> impl Iterator<Item = &String> {
        self.saved.iter().chain(self.entry.iter().filter_map(Entry::new_commit))
    }
}

impl SharedTask {
    /// Whether the hub need not hear of the difference. What a task in progress has cost changes with each step.
    pub fn is_like(&self, other: &Self) -> bool {
        let mut this = self.clone();
        if this.progress.status == Status::InProgress {
            this.progress.spent = other.progress.spent;
        }
        this == *other
    }

    /// Whether two tasks that were made apart under one id are one, as when two machines import the same list.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let (this, other) = (&self.plan, &other.plan);
        (&this.subject, &this.description, &this.check) == (&other.subject, &other.description, &other.check)
    }

    /// What twins are taken to have begun as.
    pub fn origin(&self, twin: &Self) -> Self {
        let shared = self.notes.iter().zip(&twin.notes).take_while(|(own, other)| own == other);
        let notes = shared.map(|(note, _)| note.clone()).collect();
        // So that of the two, the one that has got past pending stands.
        let is_ahead = twin.progress.status == Status::Pending && self.progress.status != Status::Pending;
        let progress = if is_ahead { twin.progress.clone() } else { Progress::default() };
        Self { plan: self.plan.clone(), notes, progress, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lease {
    /// This machine had it, and has.
    Kept,
    Lost,
    /// This machine has not worked on the task since `base`.
    NotHeld,
}

/// `ours` and `theirs` have both come from `base`, and `theirs` has reached the hub.
pub(super) fn merge(base: &SharedTask, ours: &SharedTask, theirs: &SharedTask, lease: Lease) -> SharedTask {
    macro_rules! latest {
        ($($field:ident),+) => {
            Plan { $($field: if ours.plan.$field == base.plan.$field { &theirs.plan } else { &ours.plan }.$field.clone()),+ }
        };
    }
    // Its commit is on the branch, whatever was said of it in the same moment.
    let has_landed =
        ours.progress.commit.is_some() && base.progress.commit.is_none() && theirs.progress.commit.is_none();
    let stands = lease != Lease::Lost && (has_landed || theirs.progress == base.progress);
    SharedTask {
        plan: latest!(subject, description, blocked_by, needs, check, priority),
        notes: theirs.notes.iter().chain(ours.notes.iter().skip(base.notes.len())).cloned().collect(),
        progress: if stands { ours } else { theirs }.progress.clone(),
        effort: if lease == Lease::Kept { ours } else { theirs }.effort.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(change: impl FnOnce(&mut SharedTask)) -> SharedTask {
        let progress = Progress { status: Status::InProgress, ..Progress::default() };
        let mut task = SharedTask { progress, notes: vec!["old".into()], ..SharedTask::default() };
        change(&mut task);
        task
    }

    #[test]
    fn edits_of_different_fields_and_all_notes_are_kept() {
        let ours = task(|task| (task.plan.priority, task.notes) = (5, vec!["old".into(), "ours".into()]));
        let theirs = task(|task| (task.plan.subject, task.notes) = ("New".into(), vec!["old".into(), "theirs".into()]));
        let merged = merge(&task(|_| ()), &ours, &theirs, Lease::NotHeld);
        assert_eq!((merged.plan.priority, &*merged.plan.subject), (5, "New"));
        assert_eq!(merged.notes, ["old", "theirs", "ours"]);
    }

    #[test]
    fn the_first_change_of_status_stands_unless_the_work_has_landed() {
        let (base, cancelled) = (task(|_| ()), task(|task| task.progress.status = Status::Cancelled));
        let failed = task(|task| task.progress.status = Status::Failed);
        let landed = task(|task| (task.progress.status, task.progress.commit) = (Status::Completed, Some("c".into())));
        let status = |ours, theirs, lease| merge(&base, ours, theirs, lease).progress.status;
        assert_eq!(status(&failed, &base, Lease::Kept), Status::Failed);
        assert_eq!(status(&failed, &cancelled, Lease::Kept), Status::Cancelled);
        assert_eq!(status(&landed, &cancelled, Lease::Kept), Status::Completed);
    }

    #[test]
    fn a_machine_that_has_lost_the_lease_changes_neither_status_nor_work() {
        let ours = task(|task| (task.progress.status, task.effort.saved) = (Status::Failed, Some("stale".into())));
        assert_eq!(merge(&task(|_| ()), &ours, &task(|_| ()), Lease::Lost), task(|_| ()));
    }
}
