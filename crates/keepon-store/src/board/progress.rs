//! A task's way from pending to its end. Only these operations change its status, and each checks it first.

use super::planning::MAX_TEXT_BYTES;
use super::task::{Ended, Status, Task};
use crate::column::Json;
use crate::{Agent, Db, Kind, News, Proof, Queued, Result, Reverted, Review, Tx, refuse};

/// A task that keeps being refused has taken in one more tip each time.
const MOST_BASES: usize = 64;

/// Who takes a task.
#[derive(Clone, Copy)]
pub enum Claimant<'a> {
    /// An agent, by its own call.
    Agent(&'a Agent),
    /// A teammate that the host chose.
    Assignee(&'a Agent),
    /// A person or another program.
    Outside(&'a str),
}

impl Db {
    fn require_unblocked(&self, task: &Task) -> Result<()> {
        let blockers = self.blockers(task)?;
        if !blockers.is_empty() {
            let named: Vec<_> =
                blockers.iter().take(20).map(|blocker| format!("{} ({})", blocker.id, blocker.status)).collect();
            refuse!("task `{}` is blocked by {}", task.id, named.join(", "));
        }
        Ok(())
    }

    /// The task, if `by` may complete it. `None` is a person, who may complete any that is not blocked or over.
    pub fn completable(&self, id: &str, by: Option<&Agent>) -> Result<Task> {
        let task = self.task(id)?;
        match (task.status, by) {
            (Status::InProgress, Some(agent)) if task.holder != Some(agent.id) => {
                refuse!(
                    "task `{id}` is held by {}, and only its owner completes it",
                    task.owner.as_deref().unwrap_or("another")
                )
            }
            (Status::InProgress, _) => {}
            (Status::Pending, Some(_)) => {
                refuse!("task `{id}` is not yours: it is pending. Take it with claim_task first")
            }
            (Status::Pending | Status::Failed, None) => self.require_unblocked(&task)?,
            (status, _) => refuse!("task `{id}` is {status}"),
        }
        Ok(task)
    }
}

impl Tx<'_> {
    pub fn claim(&self, id: &str, claimant: Claimant) -> Result<Task> {
        let task = self.task(id)?;
        match (task.status, &task.owner) {
            (Status::Pending, _) => self.require_unblocked(&task)?,
            (Status::InProgress, Some(owner)) => refuse!("task `{id}` is in progress, held by {owner}"),
            (status, _) => refuse!("task `{id}` is {status}, and only a pending task can be claimed"),
        }
        if self.queued(id)?.is_some_and(|row| row.withdrawn) {
            refuse!("task `{id}` may just have landed. It can be claimed once its host has found that it did not");
        }
        self.require_lease(id, claimant)?;
        let (name, agent) = match claimant {
            Claimant::Agent(agent) | Claimant::Assignee(agent) => (agent.name.as_str(), Some(agent)),
            Claimant::Outside(name) => (name, None),
        };
        if agent.is_some() && !self.is_put_away(id)? {
            refuse!("the work of an earlier attempt at task `{id}` is still being saved. Claim it again in a moment");
        }
        self.run(
            "UPDATE tasks SET status = 'in_progress', owner = ?, session = ?, holder = ?, assigned = ?, reminders = 0,
             refusals = 0, plan_approved = 0 WHERE id = ?",
            (name, agent.map(|a| &a.session), agent.map(|a| a.id), matches!(claimant, Claimant::Assignee(_)), id),
        )?;
        agent.map_or(Ok(()), |agent| self.begin_stint(id, agent.id))?;
        self.announce(id, agent, None)
    }

    /// Marks a task completed; the caller has run its checks. Returns the tasks that became ready.
    pub fn complete(&self, id: &str, by: Option<&Agent>, result: Option<&str>, checked: bool) -> Result<Vec<String>> {
        self.mark_completed(&self.completable(id, by)?, by, result, checked)
    }

    /// Completes a task whose work is on the branch, and takes it out of the queue. That holds for one that was cancelled
    /// or taken from its holder in the same moment too. One that a person has completed meanwhile only gets its commit.
    pub fn complete_landed(&self, row: &Queued, commit: Option<&str>, proof: &Proof) -> Result<Vec<String>> {
        let (id, author) = (row.task.as_str(), self.agent(row.author)?);
        self.leave_queue(id)?;
        self.deliver_landed(row, commit.is_some())?;
        let sql = "UPDATE tasks SET landed = ?, checked_with = ?, flaky = ?, bases = '[]' WHERE id = ?";
        self.run(sql, (commit, &proof.checked_with, &proof.flaky, id))?;
        // Also where a branch stays, as that of an attempt on this machine from before another one handed the task in.
        let work = row.work.as_ref().map(|work| &work.head.id);
        self.run("UPDATE tasks SET saved = NULL WHERE id = ? AND saved = ?", (id, work))?;
        let task = self.task(id)?;
        if task.status == Status::Completed {
            return Ok(Vec::new());
        }
        if task.status != Status::InProgress {
            let note = format!(
                "Task {id} became {} while it was landing, which was too late. `keepon task reject {id}` takes it back.",
                task.status
            );
            self.add_note(id, Some(&note))?;
            self.note(&author, note)?;
        }
        if task.holder.is_none() {
            let owner = task.owner.clone().unwrap_or_else(|| author.name.clone());
            let text = row.result.clone().unwrap_or_default();
            self.keep_for_lead(&row.session, Ended { id: id.into(), status: Status::Completed, owner, text })?;
        }
        self.mark_completed(&task, Some(&author), row.result.as_deref(), proof.checked)
    }

    fn mark_completed(
        &self,
        task: &Task,
        by: Option<&Agent>,
        result: Option<&str>,
        checked: bool,
    ) -> Result<Vec<String>> {
        let id = task.id.as_str();
        let result = result.map(|result| self.scrub(result[..result.floor_char_boundary(MAX_TEXT_BYTES)].into()));
        self.run("UPDATE tasks SET result = ?, checked = ? WHERE id = ?", (&result, checked, id))?;
        self.leave(task, Status::Completed, by, result.as_deref())?;
        self.run("UPDATE sessions SET failed_in_a_row = '[]' WHERE id = ?", [&task.session])?;
        self.run("UPDATE tasks SET unmet = unmet - 1 WHERE id IN (SELECT task FROM edges WHERE blocker = ?)", [id])?;
        self.values(
            "SELECT id FROM edges CROSS JOIN tasks ON id = task WHERE blocker = ? AND status = 'pending' AND unmet = 0 ORDER BY seq",
            [id],
        )
    }

    /// The holder's attempt has failed. The task is pending again, or failed after `max_attempts`.
    pub fn fail_attempt(&self, task: &Task, holder: &Agent, why: &str, max_attempts: u32) -> Result<Status> {
        // The caller's copy may be from before a person ended the task.
        let task = &self.task(&task.id)?;
        if task.holder != Some(holder.id) {
            refuse!("task `{}` is {}, and {} does not hold it", task.id, task.status, holder.name);
        }
        let status = if task.attempts.saturating_add(1) >= max_attempts { Status::Failed } else { Status::Pending };
        self.run("UPDATE tasks SET attempts = attempts + 1 WHERE id = ?", [&task.id])?;
        self.add_note(
            &task.id,
            Some(&format!("Attempt {} by {} failed: {why}", task.attempts.saturating_add(1), holder.name)),
        )?;
        self.run(
            "UPDATE sessions SET failed_in_a_row = json_insert(failed_in_a_row, '$[#]', ?) WHERE id = ?",
            [&task.id, &holder.session],
        )?;
        self.leave(task, status, Some(holder), Some(why))?;
        Ok(status)
    }

    /// Makes a task in progress pending again, at no cost in attempts.
    pub fn release_task(&self, task: &Task, by: Option<&Agent>, why: &str) -> Result<()> {
        let task = &self.task(&task.id)?;
        if task.status != Status::InProgress {
            refuse!("task `{}` is {}, not in progress", task.id, task.status);
        }
        self.add_note(&task.id, Some(why))?;
        self.leave(task, Status::Pending, by, Some(why))
    }

    /// Ends a task as `Failed` or `Cancelled`. What depends on it stays blocked.
    pub fn give_up(&self, id: &str, status: Status, by: Option<&Agent>, note: Option<&str>) -> Result<()> {
        let task = self.task(id)?;
        if task.status == Status::Completed || task.status == status {
            refuse!("task `{id}` is {} already", task.status);
        }
        self.run("UPDATE tasks SET session = coalesce(?, session) WHERE id = ?", (by.map(|by| &by.session), id))?;
        self.add_note(id, note)?;
        self.leave(&task, status, by, note)
    }

    /// Makes a failed or cancelled task pending, with all its attempts before it.
    pub fn retry(&self, id: &str, by: Option<&Agent>, note: Option<&str>) -> Result<()> {
        let task = self.task(id)?;
        if !matches!(task.status, Status::Failed | Status::Cancelled) {
            refuse!("task `{id}` is {}, and only a failed or cancelled task can be retried", task.status);
        }
        self.run("UPDATE tasks SET attempts = 0, spent = 0 WHERE id = ?", [id])?;
        self.forget_failed_checks()?;
        self.run("UPDATE sessions SET failed_in_a_row = '[]' WHERE id = ?", [&task.session])?;
        self.add_note(id, note)?;
        self.leave(&task, Status::Pending, by, note)
    }

    /// Makes a completed task `Pending` or `Cancelled`; the caller has reverted its commit. What depends on it is
    /// blocked again.
    pub fn reject(&self, id: &str, status: Status, note: &str, reverted: Option<Reverted>) -> Result<()> {
        let task = self.task(id)?;
        if task.status != Status::Completed {
            refuse!("task `{id}` is {}, and only a completed task can be rejected", task.status);
        }
        let sql = "UPDATE tasks SET attempts = 0, spent = 0, result = NULL, landed = NULL, checked = 0, checked_with = NULL, flaky = NULL
                   WHERE id = ?";
        self.run(sql, [id])?;
        self.run("UPDATE tasks SET unmet = unmet + 1 WHERE id IN (SELECT task FROM edges WHERE blocker = ?)", [id])?;
        self.set_review(id, &Review { reverted, ..Review::default() })?;
        self.add_note(id, Some(note))?;
        self.leave(&task, status, None, Some(note))
    }

    /// Another machine has the task now, or has given it this `status`. Whom it concerns is told so, and the task is left
    /// pending: the hub's record is written next, with all that follows from a change of status.
    pub(crate) fn yield_task(&self, task: &Task, status: Status, why: &str) -> Result<()> {
        self.leave(task, status, None, Some(why))?;
        self.run("UPDATE tasks SET status = 'pending', session = NULL WHERE id = ?", [&task.id]).map(drop)
    }

    /// Moves a task to any status but in progress, and tells whom that concerns.
    fn leave(&self, task: &Task, status: Status, by: Option<&Agent>, detail: Option<&str>) -> Result<()> {
        let owner = task.owner.as_ref().filter(|_| status != Status::Pending);
        self.run("UPDATE tasks SET status = ?, owner = ?, holder = NULL WHERE id = ?", (status, owner, &task.id))?;
        self.recall(&task.id)?;
        self.announce(&task.id, by, detail)?;
        let Some(holder) = task.holder.map(|id| self.agent(id)).transpose()? else { return Ok(()) };
        self.end_stint(&task.id, holder.id)?;
        let unread = self.retract(&format!("task {}", task.id))?;
        let never_told = unread.iter().any(|letter| matches!(letter.news, News::TaskAssigned { .. }));
        if by.is_none_or(|agent| agent.id != holder.id) && !never_told {
            self.withdraw(task, &holder, status, detail)?;
        }
        if holder.kind == Kind::Teammate && status != Status::Pending {
            let ended =
                Ended { id: task.id.clone(), status, owner: holder.name, text: detail.unwrap_or_default().into() };
            self.keep_for_lead(&holder.session, ended)?;
        }
        Ok(())
    }

    pub(crate) fn keep_for_lead(&self, session: &str, ended: Ended) -> Result<()> {
        let values = (session, ended.status == Status::Failed, self.scrubbed(&ended)?);
        self.run("INSERT INTO unheard (session, failed, ended) VALUES (?, ?, ?)", values).map(drop)
    }

    /// The task stays in progress and in the queue, and its holder is free for another.
    pub fn free_holder(&self, id: &str) -> Result<()> {
        self.task(id)?.holder.map_or(Ok(()), |holder| self.end_stint(id, holder))?;
        self.run("UPDATE tasks SET holder = NULL WHERE id = ?", [id])?;
        self.retract(&format!("task {id}"))?;
        self.touch_board()
    }

    fn withdraw(&self, task: &Task, holder: &Agent, status: Status, detail: Option<&str>) -> Result<()> {
        let text = format!(
            "Task {} is no longer yours: it is now {status}. Do no more for it. {}",
            task.id,
            detail.unwrap_or_default()
        );
        // All that an agent does in a clone is for its task. A reply that is on its way must be dropped too: its calls
        // would run in the project folder.
        let has_clone = self.slot_with(&task.id)?.is_some_and(|slot| slot.agent == Some(holder.id));
        if holder.kind == Kind::Teammate || has_clone {
            self.cut_turn(holder.id, &format!("Interrupted: task {} was withdrawn from you.", task.id))?;
            self.request_stop_of_jobs(holder.id, holder.kind == Kind::Teammate)?;
        }
        self.post(holder.id, &News::TaskWithdrawn { id: task.id.clone(), text: text.trim_end().into() }).map(drop)
    }

    /// Counts one more reminder to the holder, and returns how many that makes.
    pub fn count_reminder(&self, id: &str) -> Result<usize> {
        self.count("UPDATE tasks SET reminders = reminders + 1 WHERE id = ? RETURNING reminders", [id])
    }

    /// Counts one more refusal to complete the task, and returns how many that makes in this attempt.
    pub fn count_refusal(&self, id: &str) -> Result<usize> {
        self.count("UPDATE tasks SET refusals = refusals + 1 WHERE id = ? RETURNING refusals", [id])
    }

    pub fn approve_plan(&self, id: &str) -> Result<()> {
        self.run("UPDATE tasks SET plan_approved = 1 WHERE id = ?", [id]).map(drop)
    }

    /// Says which tips the task's work has taken in, oldest first.
    pub fn set_bases(&self, id: &str, bases: &[String]) -> Result<()> {
        let newest = &bases[bases.len().saturating_sub(MOST_BASES)..];
        self.run("UPDATE tasks SET bases = ? WHERE id = ?", (Json(newest), id)).map(drop)
    }

    /// Names the branch that holds the task's unlanded work, or says that none does.
    pub fn set_branch(&self, id: &str, branch: Option<&str>) -> Result<()> {
        self.run("UPDATE tasks SET branch = ?1, saved = iif(?1 IS NULL, NULL, saved) WHERE id = ?2", (branch, id))?;
        self.touch_board()
    }

    /// The task's work has been saved as `commit`, on this branch unless it is empty.
    pub fn set_saved(&self, id: &str, branch: Option<&str>, commit: &str) -> Result<()> {
        self.run("UPDATE tasks SET saved = ? WHERE id = ?", [commit, id])?;
        self.set_branch(id, branch)
    }
}
