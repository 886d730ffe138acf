//! The branches that are pushed, their pull requests, and which task lands on which.

use keepon_forge::{Pull, PullState};
use keepon_git::step::Commit;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::column::json;
use crate::{Db, Millis, Queued, Result, Task, Tx};

const QUIET: &str = "forge_quiet_until";

/// One branch on its way to the remote. Stored in this JSON shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    pub branch: String,
    /// Whose host moves it.
    pub session: String,
    /// What its pull request is to be merged into. With none, it is only pushed.
    pub base: Option<String>,
    /// It was made for one set of tasks, by `--pr each`.
    pub is_for_a_set: bool,
    /// A task's commit has landed on it that no merged pull request has had.
    pub has_work: bool,
    /// The newest commit that both it and the remote are known to have had.
    pub shared: Option<String>,
    pub intake: Intake,
    /// The last place in the queue for which the remote was looked at.
    pub fetched_for: i64,
    pub push_trouble: Option<Retry>,
    pub pull: Option<Pull>,
    /// A pull request is being opened: one with a number above this is it.
    pub opening_after: Option<u64>,
    /// The commit up to which the pull request's text is current.
    pub described: Option<String>,
    /// The title that keepon gave it last.
    pub title: String,
    /// The commits of the tasks that its text names.
    pub listed: Vec<String>,
    /// Those that earlier pull requests of this branch have had merged.
    pub merged: Vec<String>,
    /// When the pull request is to be looked at again. `None`: this host has yet to.
    pub look_at: Option<Millis>,
    /// The failures and requests on the pull request that have been dealt with.
    pub heard: Vec<Heard>,
    pub forge_trouble: Option<Retry>,
}

/// How far what others have pushed is taken in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Intake {
    /// Nothing is known that the branch lacks.
    #[default]
    Done,
    /// Until `hold_until`, tasks wait for the answer before they are stacked.
    FetchDue {
        hold_until: Millis,
    },
    Fetched {
        theirs: Option<Commit>,
    },
    /// Both sides have moved, and `merge` waits for its check.
    Merged {
        theirs: Commit,
        merge: Commit,
    },
}

/// Something has failed, and is tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub why: String,
    /// Failures in a row since the branch had this `tip`.
    pub failures: u32,
    pub tip: String,
    pub at: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub complaint: Complaint,
    pub response: Response,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Complaint {
    FailedCi { commit: String },
    ChangesRequested { review: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Response {
    Task {
        id: String,
    },
    /// It comes from somebody who cannot write.
    Ignored,
    /// The pull request has had all its tasks.
    LeftToThePerson,
}

/// The branch of a pull request that a task lands on, or has landed on.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub branch: String,
    /// The task mends that pull request, and makes sense nowhere else.
    pub is_fixed: bool,
}

impl Delivery {
    /// Whether its pull request has been merged or closed.
    pub fn is_over(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.state != PullState::Open)
    }

    pub fn is_unpushed(&self, tip: &Commit) -> bool {
        self.has_work && self.shared.as_ref() != Some(&tip.id)
    }

    /// Whether its pull request is missing, or lacks a word on what has landed.
    pub fn is_undescribed(&self) -> bool {
        self.base.is_some() && self.has_work && (self.described.is_none() || self.described != self.shared)
    }

    /// The tasks that were made of complaints.
    pub fn follow_ups(&self) -> impl Iterator<Item = (&Complaint, &String)> {
        self.heard.iter().filter_map(|heard| match &heard.response {
            Response::Task { id } => Some((&heard.complaint, id)),
            Response::Ignored | Response::LeftToThePerson => None,
        })
    }
}

fn read(row: &Row) -> rusqlite::Result<Delivery> {
    json(row, "delivery")
}

impl Db {
    pub fn delivery(&self, branch: &str) -> Result<Option<Delivery>> {
        self.row("SELECT * FROM deliveries WHERE branch = ?", [branch], read)
    }

    /// Those of all sessions, oldest first.
    pub fn deliveries(&self) -> Result<Vec<Delivery>> {
        self.rows("SELECT * FROM deliveries ORDER BY rowid", [], read)
    }

    /// Those that the session's host moves.
    pub fn deliveries_of(&self, session: &str) -> Result<Vec<Delivery>> {
        self.rows("SELECT * FROM deliveries WHERE session = ? ORDER BY rowid", [session], read)
    }

    /// Also those that have a task of the session's, and that a later session has taken over.
    pub fn deliveries_with_work_of(&self, session: &str) -> Result<Vec<Delivery>> {
        let sql = "SELECT * FROM deliveries WHERE session = ?1 OR branch IN (
                       SELECT destinations.branch FROM destinations CROSS JOIN tasks ON id = task WHERE tasks.session = ?1
                   ) ORDER BY rowid";
        self.rows(sql, [session], read)
    }

    pub fn destination(&self, task: &str) -> Result<Option<Destination>> {
        self.row("SELECT * FROM destinations WHERE task = ?", [task], |row| {
            Ok(Destination { branch: row.get("branch")?, is_fixed: row.get("is_fixed")? })
        })
    }

    /// The completed tasks that have this destination, oldest first.
    pub fn tasks_landed_on(&self, branch: &str) -> Result<Vec<Task>> {
        let sql = "SELECT id FROM destinations CROSS JOIN tasks ON id = task
                   WHERE destinations.branch = ? AND status = 'completed' ORDER BY seq";
        self.values::<String>(sql, [branch])?.iter().map(|id| self.task(id)).collect()
    }

    /// The task, and all unfinished ones that `blockedBy` joins to it in either direction, oldest first.
    pub fn joined_tasks(&self, id: &str) -> Result<Vec<Task>> {
        let sql = "WITH RECURSIVE joined (id) AS (
                       SELECT ?
                       UNION SELECT later.id FROM joined JOIN edges ON blocker = joined.id
                           JOIN tasks AS later ON later.id = edges.task WHERE later.status NOT IN ('completed', 'cancelled')
                       UNION SELECT earlier.id FROM joined JOIN tasks AS own ON own.id = joined.id
                           JOIN json_each(own.blocked_by) AS link JOIN tasks AS earlier ON earlier.id = link.value
                           WHERE earlier.status NOT IN ('completed', 'cancelled')
                   ) SELECT id FROM joined CROSS JOIN tasks USING (id) ORDER BY seq";
        self.values::<String>(sql, [id])?.iter().map(|id| self.task(id)).collect()
    }

    /// Until when the forge has asked to be left alone.
    pub fn forge_quiet_until(&self) -> Result<Millis> {
        Ok(self.project_fact(QUIET)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    /// Changes the branch's row as it now is, or makes it.
    pub fn change_delivery<T>(&self, branch: &str, change: impl FnOnce(&mut Delivery) -> Result<T>) -> Result<T> {
        let mut delivery = self.delivery(branch)?.unwrap_or(Delivery { branch: branch.into(), ..Delivery::default() });
        let outcome = change(&mut delivery)?;
        let sql = "INSERT INTO deliveries VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET session = ?2, delivery = ?3";
        self.run(sql, (branch, &delivery.session, self.scrubbed(&delivery)?))?;
        self.wake_hosts();
        Ok(outcome)
    }

    pub fn set_destination(&self, task: &str, destination: Option<&Destination>) -> Result<()> {
        match destination {
            Some(to) => self.run("REPLACE INTO destinations VALUES (?, ?, ?)", (task, &to.branch, to.is_fixed)),
            None => self.run("DELETE FROM destinations WHERE task = ?", [task]),
        }
        .map(drop)
    }

    /// The task has landed. If its branch is one that is pushed, the pull request has to name it.
    pub(crate) fn deliver_landed(&self, row: &Queued, has_commit: bool) -> Result<()> {
        if self.delivery(&row.branch)?.is_none() {
            return Ok(());
        }
        let sql = "INSERT INTO destinations VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET branch = ?2";
        self.run(sql, [&row.task, &row.branch])?;
        self.change_delivery(&row.branch, |delivery| {
            (delivery.has_work, delivery.described) = (delivery.has_work || has_commit, None);
            Ok(())
        })
    }

    pub fn keep_forge_quiet(&self, until: Millis) -> Result<()> {
        self.set_project_fact(QUIET, &until)
    }
}
