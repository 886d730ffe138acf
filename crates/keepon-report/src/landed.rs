//! The tasks that a session has completed, with all that the person needs to judge each.

use std::collections::{HashMap, HashSet};

use keepon_review::{FileChange, Flag};
use keepon_store::{Db, Judgement, Result, Review, Status, Task};
use serde::Serialize;

use crate::records::Records;

#[derive(Clone, Debug, Serialize)]
pub struct Landed {
    pub id: String,
    pub subject: String,
    pub owner: Option<String>,
    /// `None` for a task that was completed with nothing to merge.
    pub commit: Option<String>,
    pub checked: bool,
    /// The task on whose commit `team.check` ran for both, in a batch.
    pub checked_with: Option<String>,
    /// The output of a `team.check` that failed, and then passed on the same files.
    pub flaky: Option<String>,
    pub files: Vec<FileChange>,
    /// Lines.
    pub added: usize,
    pub removed: usize,
    pub flags: Vec<Flag>,
    /// The feedback of the reviewer that approved it.
    pub review: Option<String>,
    /// How often a reviewer sent it back.
    pub rejections: usize,
    pub approved_by_person: bool,
    /// In this session, reviews included.
    pub cost_usd: f64,
}

impl Landed {
    pub(crate) fn how_checked(&self) -> String {
        match &self.checked_with {
            _ if self.checked => "checked".into(),
            Some(other) => format!("checked only with {other}"),
            None => "unchecked".into(),
        }
    }

    pub(crate) fn short_commit(&self) -> String {
        self.commit.as_ref().map_or("no commit".into(), |commit| commit.chars().take(8).collect())
    }

    /// Who has judged it, with the reviewer's words.
    pub(crate) fn how_reviewed(&self) -> Option<String> {
        let after = match self.rejections {
            0 => String::new(),
            1 => " after one rejection".into(),
            times => format!(" after {times} rejections"),
        };
        let words = self.review.as_deref().map(|words| {
            if words.is_empty() { format!("Approved{after}.") } else { format!("Approved{after}: {words}") }
        });
        match (words, self.approved_by_person) {
            (Some(words), true) => Some(format!("You let it land. {words}")),
            (None, true) => Some("You let it land.".into()),
            (words, false) => words,
        }
    }
}

/// Those whose commits are on the branch, and the others. Where git cannot be asked, the records stand.
pub(crate) fn read(db: &Db, records: &Records) -> Result<(Vec<Landed>, Vec<Landed>)> {
    let one = |task: &Task| Ok(landed(task, db.review(&task.id)?.unwrap_or_default(), records));
    let all = records.own_tasks(Status::Completed).map(one).collect::<Result<Vec<_>>>()?;
    let mut commits = HashMap::<_, Vec<_>>::new();
    for task in &all {
        let branch = db.destination(&task.id)?.map(|to| to.branch).or(records.session.flags.branch.clone());
        commits.entry(branch).or_default().extend(task.commit.as_deref());
    }
    let (repository, mut dropped) = (records.repository(), HashSet::new());
    for (branch, commits) in commits.into_iter().filter(|(_, commits)| !commits.is_empty()) {
        // On a hub, this machine has yet to fetch the branch as it is.
        if branch.as_ref().map(|branch| db.is_behind(branch)).transpose()? == Some(true) {
            continue;
        }
        // A squash gives merged work other commits, and its branch is deleted.
        let delivery = branch.as_ref().map(|branch| db.delivery(branch)).transpose()?.flatten().unwrap_or_default();
        let off = repository.iter().flat_map(|git| git.off_the_branch(&commits, branch.as_deref()).unwrap_or_default());
        dropped.extend(off.filter(|commit| !delivery.merged.contains(commit)));
    }
    Ok(all.into_iter().partition(|task| task.commit.as_ref().is_none_or(|commit| !dropped.contains(commit))))
}

fn landed(task: &Task, review: Review, records: &Records) -> Landed {
    let Task { id, subject, owner, commit, checked, checked_with, flaky, .. } = task.clone();
    // What a person completed by hand is not what was last handed in.
    let is_as_handed_in = commit.is_some() || review.findings.files.is_empty();
    let Review { findings, judgement, is_cleared, rejections, .. } =
        if is_as_handed_in { review } else { Review::default() };
    Landed {
        cost_usd: records.history.by_task.get(&id).map_or(0.0, |spend| spend.cost_usd),
        added: findings.files.iter().map(|file| file.added).sum(),
        removed: findings.files.iter().map(|file| file.removed).sum(),
        files: findings.files,
        flags: findings.flags,
        review: if let Some(Judgement::Approved { feedback }) = judgement { Some(feedback) } else { None },
        rejections: rejections.len(),
        approved_by_person: is_cleared,
        id,
        subject,
        owner,
        commit,
        checked,
        checked_with,
        flaky,
    }
}
