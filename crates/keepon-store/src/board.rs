//! The task board: its reads. `planning` changes what the tasks are, and `progress` who works on them.

mod planning;
mod progress;
mod task;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rusqlite::{Params, Row};

use crate::column::{Json, json};
use crate::{Agent, AgentId, Db, Event, Result, Tx, refuse};

pub(crate) use self::planning::TASK_SERIES;
pub use self::planning::{MAX_SUBJECT_BYTES, MAX_TASKS, MAX_TEXT_BYTES, NewTask, TaskEdit};
pub use self::progress::Claimant;
pub use self::task::{Ended, Status, Task};

/// Whether the row of `tasks` has left the checkout and the queue of its last attempt. Until it has, that attempt's work
/// is not saved, and no agent may begin another.
macro_rules! is_put_away {
    () => {
        "NOT EXISTS (SELECT 1 FROM slots WHERE task = tasks.id) AND NOT EXISTS (SELECT 1 FROM queue WHERE task = tasks.id)"
    };
}

fn read(row: &Row) -> rusqlite::Result<Task> {
    let status = row.get("status")?;
    Ok(Task {
        id: row.get("id")?,
        subject: row.get("subject")?,
        description: row.get("description")?,
        status,
        owner: row.get("owner")?,
        blocked_by: json(row, "blocked_by")?,
        needs: json(row, "needs")?,
        check: row.get("check_command")?,
        priority: row.get("priority")?,
        attempts: row.get("attempts")?,
        result: row.get("result")?,
        ready: status == Status::Pending && row.get::<_, i64>("unmet")? == 0,
        notes: json(row, "notes")?,
        landing: None,
        queue_place: None,
        commit: row.get("landed")?,
        branch: row.get("branch")?,
        checked: row.get("checked")?,
        checked_with: row.get("checked_with")?,
        flaky: row.get("flaky")?,
        session: row.get("session")?,
        holder: row.get("holder")?,
        assigned: row.get("assigned")?,
        plan_approved: row.get("plan_approved")?,
        bases: json(row, "bases")?,
        saved: row.get("saved")?,
        spent: row.get("spent")?,
    })
}

impl Db {
    /// With what the queue says of each.
    fn select_tasks(&self, sql: &str, params: impl Params) -> Result<Vec<Task>> {
        let mut tasks = self.rows(sql, params, read)?;
        for task in tasks.iter_mut().filter(|task| task.status == Status::InProgress) {
            (task.landing, task.queue_place) = self.landing_of(&task.id)?;
        }
        Ok(tasks)
    }

    pub fn find_task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.select_tasks("SELECT * FROM tasks WHERE id = ?", [id])?.pop())
    }

    pub fn task(&self, id: &str) -> Result<Task> {
        match self.find_task(id)? {
            Some(task) => Ok(task),
            None => refuse!("there is no task `{id}` on the board"),
        }
    }

    /// The whole board, oldest first.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.select_tasks("SELECT * FROM tasks ORDER BY seq", [])
    }

    /// Up to `most` tasks with this status, oldest first.
    pub fn tasks_with(&self, status: Status, most: u32) -> Result<Vec<Task>> {
        self.select_tasks("SELECT * FROM tasks WHERE status = ? ORDER BY seq LIMIT ?", (status, most))
    }

    /// The tasks with this status that the session worked on last.
    pub fn tasks_of(&self, session: &str, status: Status) -> Result<Vec<Task>> {
        self.select_tasks("SELECT * FROM tasks WHERE status = ? AND session = ? ORDER BY seq", (status, session))
    }

    /// Up to `most` ready tasks, in the order in which they are taken.
    pub fn ready_tasks(&self, most: u32) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_ready WHERE status = 'pending' AND unmet = 0
                   ORDER BY priority DESC, seq LIMIT ?";
        self.rows(sql, [most], read)
    }

    /// The first ready task for each different list of needs, in the order in which they are taken, so that tasks which
    /// nobody can take cost one look however many they are. One whose last attempt is still in a clone is passed over.
    pub fn next_for_each_need(&self) -> Result<Vec<Task>> {
        self.first_for_each_need(1)
    }

    /// Likewise, the first `each` of them.
    pub fn first_for_each_need(&self, each: u32) -> Result<Vec<Task>> {
        macro_rules! ready {
            ($needs:literal) => {
                concat!(
                    "SELECT * FROM tasks INDEXED BY tasks_ready_by_needs WHERE status = 'pending' AND unmet = 0 AND ",
                    $needs,
                    " AND ",
                    is_put_away!(),
                    " ORDER BY needs, priority DESC, seq LIMIT ?2"
                )
            };
        }
        let numbered = |row: &Row| Ok((row.get::<_, String>("needs")?, row.get::<_, i64>("seq")?, read(row)?));
        let (mut found, mut after) = (Vec::new(), String::new());
        while let Some(first) = self.row(ready!("needs > ?1"), (&after, 1), numbered)? {
            after = first.0.clone();
            found.extend(if each == 1 {
                vec![first]
            } else {
                self.rows(ready!("needs = ?1"), (&after, each), numbered)?
            });
        }
        found.sort_by_key(|(_, seq, task)| (Reverse(task.priority), *seq));
        Ok(found.into_iter().map(|(.., task)| task).collect())
    }

    pub fn held_task(&self, agent: AgentId) -> Result<Option<Task>> {
        Ok(self.held_tasks(agent)?.into_iter().next())
    }

    /// A lead may hold several.
    pub fn held_tasks(&self, agent: AgentId) -> Result<Vec<Task>> {
        self.select_tasks("SELECT * FROM tasks WHERE holder = ? ORDER BY seq", [agent])
    }

    /// How many tasks have each status.
    pub fn task_counts(&self) -> Result<BTreeMap<Status, usize>> {
        let count = |&status| Ok((status, self.count("SELECT count(*) FROM tasks WHERE status = ?", [status])?));
        Status::ALL.iter().map(count).collect()
    }

    pub fn has_tasks(&self) -> Result<bool> {
        self.any("SELECT 1 FROM tasks", [])
    }

    /// A number that changes whenever the board does.
    pub fn board_version(&self) -> Result<i64> {
        Ok(self.project_fact("board_version")?.unwrap_or(0))
    }

    /// The prerequisites of `task` that are not completed.
    pub fn blockers(&self, task: &Task) -> Result<Vec<Task>> {
        let all = task.blocked_by.iter().map(|id| self.task(id)).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().filter(|blocker| blocker.status != Status::Completed).collect())
    }

    /// The pending tasks that wait for this one, however indirectly.
    pub fn dependents(&self, id: &str) -> Result<Vec<Task>> {
        self.select_tasks(
            "WITH RECURSIVE later (id) AS (
                 SELECT ? UNION SELECT task FROM later JOIN edges ON blocker = later.id
             ) SELECT tasks.* FROM later CROSS JOIN tasks USING (id) WHERE status = 'pending'",
            [id],
        )
    }

    /// Whether the task has left the checkout and the queue of its last attempt.
    pub fn is_put_away(&self, id: &str) -> Result<bool> {
        self.any(concat!("SELECT 1 FROM tasks WHERE id = ? AND ", is_put_away!()), [id])
    }

    /// The first `most` ready tasks that are put away.
    pub fn tasks_to_give_out(&self, most: u32) -> Result<Vec<Task>> {
        let sql = concat!(
            "SELECT * FROM tasks INDEXED BY tasks_ready WHERE status = 'pending' AND unmet = 0 AND ",
            is_put_away!(),
            " ORDER BY priority DESC, seq LIMIT ?"
        );
        self.rows(sql, [most], read)
    }

    /// The teammates that can be given a task, longest idle first.
    pub fn free_teammates(&self, session: &str) -> Result<Vec<Agent>> {
        self.rows(
            "SELECT * FROM agents WHERE session = ? AND state IN ('idle', 'shutdown') AND kind = 'teammate'
             AND NOT dismissed AND dismiss_at IS NULL AND NOT EXISTS (SELECT 1 FROM tasks WHERE holder = agents.id)
             ORDER BY since, id",
            [session],
            crate::agents::read,
        )
    }

    /// The other sessions that hold a task, a place in the queue, or a checkout that is in use.
    pub fn other_holders(&self, session: &str) -> Result<Vec<String>> {
        self.values(
            "SELECT session FROM tasks WHERE status = 'in_progress' AND session < ?1
             UNION SELECT session FROM tasks WHERE status = 'in_progress' AND session > ?1
             UNION SELECT session FROM slots WHERE (task IS NOT NULL OR checking IS NOT NULL) AND session <> ?1
             UNION SELECT session FROM queue WHERE session <> ?1",
            [session],
        )
    }

    /// Whether a task has ended since the lead's last update, or with `failed` whether one has failed.
    pub fn has_unheard(&self, session: &str, failed: bool) -> Result<bool> {
        self.any("SELECT 1 FROM unheard WHERE session = ? AND failed >= ?", (session, failed))
    }
}

impl Tx<'_> {
    /// The endings that the lead has not been told, which now count as told.
    pub fn take_unheard(&self, session: &str) -> Result<Vec<Ended>> {
        let ended = self.values::<Json<Ended>>("SELECT ended FROM unheard WHERE session = ? ORDER BY id", [session])?;
        self.run("DELETE FROM unheard WHERE session = ?", [session])?;
        Ok(ended.into_iter().map(|json| json.0).collect())
    }

    pub(crate) fn touch_board(&self) -> Result<()> {
        self.wake_hosts();
        self.set_project_fact("board_version", &(self.board_version()? + 1))
    }

    /// Logs the task as it now is, in the session of `by`, else in the one that worked on it last.
    fn announce(&self, id: &str, by: Option<&Agent>, detail: Option<&str>) -> Result<Task> {
        let task = self.task(id)?;
        let Task { id, subject, status, owner, .. } = task.clone();
        let event = Event::Task { id, subject, status, owner, detail: detail.map(Into::into) };
        match by {
            Some(agent) => self.log(agent, &event)?,
            None => self.log_as(task.session.as_deref(), "user", &event)?,
        }
        self.touch_board()?;
        Ok(task)
    }
}
