//! The commits that travel through the git remote: which are there, and what is to be pushed, fetched or cleared.
//!
//! The hub hears of a commit only once it is on the remote, and a machine acts on one only once it has fetched it.

use keepon_git::step::Commit;
use serde::{Deserialize, Serialize};

use super::membership::{Membership, REMOTE};
use super::shared_task::{Effort, SharedTask};
use super::wire::{Record, RecordKind};
use crate::{Db, Result, Status, Tx};

/// A task's id, and a commit of its work or its candidate.
pub type TaskCommit = (String, String);

/// The remote as it was last seen. Stored in this JSON shape.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Remote {
    /// All that the hub had named by this version is here.
    pub fetched_at: i64,
    pub commits: Vec<TaskCommit>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Errands {
    pub push: Vec<TaskCommit>,
    /// Their tasks have landed.
    pub delete: Vec<TaskCommit>,
    pub fetch: bool,
    /// The hub's version that a fetch from now on covers.
    pub version: i64,
}

impl Remote {
    pub fn has(&self, task: &str, commit: &str) -> bool {
        self.commits.iter().any(|known| known.0 == task && known.1 == commit)
    }
}

impl Db {
    pub(super) fn remote(&self) -> Result<Remote> {
        Ok(self.project_fact(REMOTE)?.unwrap_or_default())
    }

    pub(super) fn unshared(&self, task: &str, effort: &Effort, base: Option<&SharedTask>) -> Result<Vec<TaskCommit>> {
        let is_named = |commit: &String| base.is_some_and(|base| base.effort.commits().any(|named| named == commit));
        let mut new: Vec<_> = effort.commits().filter(|commit| !is_named(commit)).collect();
        if !new.is_empty() {
            let remote = self.remote()?;
            new.retain(|commit| !remote.has(task, commit));
        }
        Ok(new.into_iter().map(|commit| (task.into(), commit.clone())).collect())
    }

    /// Whether another machine has landed something on the branch that this one has not fetched.
    pub fn is_behind(&self, branch: &str) -> Result<bool> {
        let record = self.record(RecordKind::Tip, branch)?;
        Ok(record.version > self.remote()?.fetched_at
            && record.content::<Commit>()? != self.tip(branch)?
            && !self.has_draft(RecordKind::Tip, branch)?)
    }

    /// What has landed for tasks that the hub has never heard of, as when a board first moves there.
    pub fn landed_before_the_hub(&self) -> Result<Vec<TaskCommit>> {
        let sql =
            "SELECT id, landed FROM hub_changes CROSS JOIN tasks ON id = key WHERE kind = 'task' AND landed IS NOT NULL
                   AND NOT EXISTS (SELECT 1 FROM hub_records WHERE hub_records.kind = 'task' AND hub_records.key = id)";
        self.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// With `sweeps`, it also clears up after other machines.
    pub fn errands(&self, branch: &str, sweeps: bool) -> Result<Errands> {
        let (hub, remote) = (self.membership()?, self.remote()?);
        let mut errands = Errands { fetch: self.is_behind(branch)?, version: hub.version, ..Errands::default() };
        let leased = self.leased(RecordKind::Task)?;
        for record in leased.iter().filter(|record| record.version > remote.fetched_at) {
            errands.fetch |= self.needs_fetch(&hub, &remote, record)?;
        }
        let sql = "SELECT id FROM hub_changes CROSS JOIN tasks ON id = key WHERE kind = 'task' AND saved IS NOT NULL";
        let mut ids = self.values::<String>(sql, [])?;
        ids.extend(leased.into_iter().filter(|record| record.is_leased_to(&hub.machine.name)).map(|record| record.key));
        ids.sort();
        ids.dedup();
        for id in ids {
            let (task, record) = (self.task(&id)?, self.record(RecordKind::Task, &id)?);
            if self.speaks_for(&hub, &task, &record) {
                let (effort, base) = (self.shared_task(&hub, &task, None)?.effort, record.content()?);
                errands.push.extend(self.unshared(&id, &effort, base.as_ref())?);
            }
        }
        for (id, commit) in remote.commits {
            let record = self.record(RecordKind::Task, &id)?;
            if record.holder.is_none() && (sweeps || record.machine.as_ref() == Some(&hub.machine.name)) {
                let is_spent = |task: SharedTask| {
                    task.progress.status == Status::Completed && task.effort.saved.as_ref() != Some(&commit)
                };
                if record.content()?.is_some_and(is_spent) {
                    errands.delete.push((id, commit));
                }
            }
        }
        Ok(errands)
    }

    fn needs_fetch(&self, hub: &Membership, remote: &Remote, record: &Record) -> Result<bool> {
        if record.is_leased_to(&hub.machine.name) {
            let task = self.task(&record.key)?;
            return Ok(task.ready || task.status == Status::InProgress && task.session.is_none());
        }
        let entry = record.content::<SharedTask>()?.and_then(|task| task.effort.entry);
        Ok(entry.is_some_and(|entry| {
            entry.is_in_line() && entry.new_commit().is_some_and(|commit| !remote.has(&record.key, commit))
        }))
    }
}

impl Tx<'_> {
    /// The `errands` are done, and these are the remote's `commits`. One that git no longer has was not pushed.
    pub fn finish_errands(&self, errands: &Errands, commits: Vec<TaskCommit>, gone: &[TaskCommit]) -> Result<()> {
        for (task, commit) in gone {
            self.run("UPDATE tasks SET saved = NULL WHERE id = ? AND saved = ?", [task, commit])?;
            self.run("UPDATE queue SET stacking = NULL WHERE task = ?", [task])?;
        }
        let fetched_at = self.remote()?.fetched_at.max(if errands.fetch { errands.version } else { 0 });
        self.stir();
        self.set_project_fact(REMOTE, &Remote { fetched_at, commits })
    }

    /// Tells the other machines that this one has moved the remote's branch.
    pub fn announce_tip(&self, branch: &str, tip: &Commit) -> Result<()> {
        self.draft(RecordKind::Tip, branch, tip)
    }
}
