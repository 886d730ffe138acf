//! The landing queue: a row for each task on its way to the branch, and the tips as they were last seen.

use keepon_git::step::{Commit, Stacked, Work};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::column::{Json, json, json_or_none};
use crate::{Agent, AgentId, Db, Flags, Result, Task, Tx, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    /// Lower ones land first. A task that joins again gets a new one.
    pub place: i64,
    pub task: String,
    /// Whose host moves it.
    pub session: String,
    pub author: AgentId,
    /// The branch that it is to land on.
    pub branch: String,
    /// What its author says of it.
    pub result: Option<String>,
    pub stage: Stage,
    /// Once it is in the person's repository.
    pub work: Option<Work>,
    /// The provided files and links that were taken out of it.
    pub left_out: Vec<String>,
    pub stacking: Option<Stacking>,
    /// How often the tip has moved from under it after it passed.
    pub moves: u32,
    /// The task was taken from its holder in the moment of landing.
    pub withdrawn: bool,
}

/// Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stage {
    /// Its work is still in its author's clone.
    Joined,
    /// A reviewer judges it, or is about to be appointed.
    Reviewing { reviewer: Option<AgentId> },
    /// For the person's answer to this question.
    Asking { question: i64 },
    /// It is stacked and checked.
    InLine,
    /// The branch is about to be moved to `commit` or beyond, or has been.
    Landing { commit: String, proof: Proof },
    /// The board has yet to hear of it. `commit` is `None` where it changed nothing.
    Landed { commit: Option<String>, proof: Proof, keeps_branch: bool },
    /// It is refused, and the tip is being merged into its author's clone.
    Returning { refusal: Refusal },
    /// Its author has yet to hear of it.
    Refused { refusal: Refusal },
    /// Its author has it back, though the fault is the tip's.
    Returned,
    /// For the person. `tip` is the one that fails `team.check`, where that is why.
    Waiting { why: String, tip: Option<String> },
}

/// How a task was checked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// There was a check, and each passed on this very commit.
    pub checked: bool,
    /// `team.check` ran only on the later commit of this task.
    pub checked_with: Option<String>,
    /// The output of a `team.check` that failed, and passed the second time.
    pub flaky: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// For the agent.
    pub text: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    Conflict,
    /// A check failed, or git could not take the work.
    Work,
    /// A hold, or the reviewer.
    Review,
    /// This tip fails `team.check` without the task too.
    Tip {
        tip: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stacking {
    pub onto: Commit,
    pub stacked: Stacked,
}

impl Stage {
    /// Whether it goes on with no word from its author or the person.
    pub fn moves(&self) -> bool {
        !matches!(self, Self::Returned | Self::Waiting { .. } | Self::Asking { .. })
    }

    /// Whether its commit may be on the branch.
    pub fn is_past_recall(&self) -> bool {
        matches!(self, Self::Landing { .. } | Self::Landed { .. })
    }
}

impl Queued {
    /// Whether it can go on without its author.
    pub fn is_handed_in(&self) -> bool {
        let is_on_its_way = matches!(
            self.stage,
            Stage::Reviewing { .. } | Stage::Asking { .. } | Stage::InLine | Stage::Waiting { .. }
        );
        self.stage.is_past_recall() || self.work.is_some() && is_on_its_way
    }

    pub fn candidate(&self) -> Option<&Commit> {
        match &self.stacking.as_ref()?.stacked {
            Stacked::Candidate(commit) => Some(commit),
            Stacked::Conflict { .. } | Stacked::Stuck { .. } | Stacked::Hung => None,
        }
    }
}

fn read(row: &Row) -> rusqlite::Result<Queued> {
    Ok(Queued {
        place: row.get("place")?,
        task: row.get("task")?,
        session: row.get("session")?,
        author: row.get("author")?,
        branch: row.get("branch")?,
        result: row.get("result")?,
        stage: json(row, "stage")?,
        work: json_or_none(row, "work")?,
        left_out: json(row, "left_out")?,
        stacking: json_or_none(row, "stacking")?,
        moves: row.get("moves")?,
        withdrawn: row.get("withdrawn")?,
    })
}

impl Db {
    /// All rows, in their order.
    pub fn queue(&self) -> Result<Vec<Queued>> {
        self.rows("SELECT * FROM queue ORDER BY place", [], read)
    }

    pub fn queue_of(&self, session: &str) -> Result<Vec<Queued>> {
        self.rows("SELECT * FROM queue WHERE session = ? ORDER BY place", [session], read)
    }

    pub fn queued(&self, task: &str) -> Result<Option<Queued>> {
        self.row("SELECT * FROM queue WHERE task = ?", [task], read)
    }

    /// The row, unless it has changed since it was read.
    pub fn still_queued(&self, row: &Queued) -> Result<bool> {
        Ok(self.queued(&row.task)?.as_ref() == Some(row))
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Commit>> {
        Ok(self.value::<Json<_>>("SELECT tip FROM tips WHERE branch = ?", [branch])?.map(|json| json.0))
    }

    /// The branch that the task landed on or was to, if its session is still stored.
    pub fn branch_of(&self, task: &Task) -> Result<Option<String>> {
        if let Some(destination) = self.destination(&task.id)? {
            return Ok(Some(destination.branch));
        }
        match self.value::<Json<Flags>>("SELECT flags FROM sessions WHERE id = ?", [&task.session])? {
            Some(flags) => Ok(flags.0.branch),
            None => Ok(self.last_host_of(&task.id)?.and_then(|host| host.branch)),
        }
    }

    /// A task's public `landing` and `queue_place`.
    pub(crate) fn landing_of(&self, task: &str) -> Result<(Option<String>, Option<usize>)> {
        let row = self.queued(task)?.map_or_else(|| self.queued_at_hub(task), |row| Ok(Some(row)))?;
        let Some(row) = row.filter(|row| !row.withdrawn) else { return Ok((None, None)) };
        let is_checked =
            |commit: &Commit| self.any("SELECT 1 FROM slots WHERE checking ->> '$.commit.tree' = ?", [&commit.tree]);
        let words = match &row.stage {
            Stage::InLine if row.candidate().map(is_checked).transpose()? == Some(true) => "checking",
            Stage::Joined | Stage::InLine => "queued",
            Stage::Landing { .. } | Stage::Landed { .. } => "landing",
            Stage::Reviewing { .. } => return Ok((Some("in review".into()), None)),
            Stage::Asking { question } => {
                return Ok((Some(format!("waiting: for your answer to question {question}")), None));
            }
            Stage::Returning { .. } | Stage::Refused { .. } => return Ok((Some("refused".into()), None)),
            Stage::Returned => return Ok((Some("refused: `team.check` fails on the branch itself".into()), None)),
            Stage::Waiting { why, .. } => return Ok((Some(format!("waiting: {why}")), None)),
        };
        let sql = "SELECT count(*) FROM queue WHERE branch = ? AND place <= ?
                   AND stage ->> 'type' IN ('joined', 'in_line', 'landing', 'landed')";
        let place = if self.hub()?.is_some() {
            self.place_at_hub(task)?
        } else {
            Some(self.count(sql, (&row.branch, row.place))?)
        };
        Ok((Some(words.into()), place))
    }
}

impl Tx<'_> {
    /// Puts a task at the end of the queue, unless it is on its way already.
    pub fn join_queue(&self, task: &str, author: &Agent, branch: &str, result: Option<&str>) -> Result<()> {
        if self.queued(task)?.is_some_and(|row| row.stage.moves()) {
            return Ok(());
        }
        let values =
            (task, &author.session, author.id, branch, result.map(|text| self.scrub(text.into())), Json(Stage::Joined));
        self.run(
            "REPLACE INTO queue (task, session, author, branch, result, stage) VALUES (?, ?, ?, ?, ?, ?)",
            values,
        )?;
        self.touch_board()
    }

    /// Its work is in the person's repository.
    pub fn hand_in(&self, task: &str, work: &Work, left_out: &[String]) -> Result<()> {
        self.run("UPDATE queue SET work = ?, left_out = ? WHERE task = ?", (Json(work), Json(left_out), task)).map(drop)
    }

    /// It is to be stacked. It goes to the end, so that it upsets no stack that is being checked.
    pub fn line_up(&self, task: &str) -> Result<()> {
        // The counter of `place` does not follow an update.
        self.run("UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'queue'", [])?;
        let sql = "UPDATE queue SET place = (SELECT seq FROM sqlite_sequence WHERE name = 'queue'), stage = ?,
                   stacking = NULL, turn = NULL WHERE task = ?";
        self.run(sql, (Json(Stage::InLine), task))?;
        self.touch_board()
    }

    pub fn set_stage(&self, task: &str, stage: &Stage) -> Result<()> {
        self.run("UPDATE queue SET stage = ? WHERE task = ?", (self.scrubbed(stage)?, task))?;
        self.touch_board()
    }

    pub fn set_stacking(&self, task: &str, stacking: Option<&Stacking>) -> Result<()> {
        self.wake_hosts();
        self.run("UPDATE queue SET stacking = ? WHERE task = ?", (stacking.map(Json), task)).map(drop)
    }

    /// Returns how many times that makes.
    pub fn count_move(&self, task: &str) -> Result<usize> {
        self.count("UPDATE queue SET moves = moves + 1 WHERE task = ? RETURNING moves", [task])
    }

    /// Its review and its question end with it.
    pub fn leave_queue(&self, task: &str) -> Result<()> {
        match self.queued(task)?.map(|row| row.stage) {
            Some(Stage::Reviewing { reviewer: Some(reviewer) }) => self.interrupt(reviewer)?,
            // That of a row from another machine is not in this store.
            Some(Stage::Asking { question }) if self.is_open_question(question)? => {
                self.decide(question, Verdict::Withdrawn, None)?;
            }
            _ => {}
        }
        self.run("DELETE FROM queue WHERE task = ?", [task])?;
        self.touch_board()
    }

    /// Takes a task out of the queue. If it may have landed, the row stays until that is known.
    pub(crate) fn recall(&self, task: &str) -> Result<()> {
        match self.queued(task)? {
            Some(row) if row.stage.is_past_recall() => {
                self.run("UPDATE queue SET withdrawn = 1 WHERE task = ?", [task]).map(drop)
            }
            Some(_) => self.leave_queue(task),
            None => Ok(()),
        }
    }

    /// Another session's host goes on with the row, in the name of its `lead`.
    pub fn adopt_queued(&self, task: &str, lead: &Agent) -> Result<()> {
        match self.queued(task)?.map(|row| row.stage) {
            Some(Stage::Reviewing { reviewer: Some(reviewer) }) => {
                self.interrupt(reviewer)?;
                self.set_stage(task, &Stage::Reviewing { reviewer: None })?;
            }
            Some(Stage::Asking { question }) => {
                self.run(
                    "UPDATE approvals SET session = ?, agent = ? WHERE id = ?",
                    (&lead.session, lead.id, question),
                )?;
            }
            _ => {}
        }
        self.run("UPDATE queue SET session = ?, author = ? WHERE task = ?", (&lead.session, lead.id, task))?;
        self.run("UPDATE tasks SET session = ? WHERE id = ?", [&lead.session, task])?;
        self.touch_board()
    }

    /// The task is to land on another branch.
    pub fn redirect_queued(&self, task: &str, branch: &str) -> Result<()> {
        self.run("UPDATE queue SET branch = ?, stacking = NULL WHERE task = ?", [branch, task]).map(drop)
    }

    pub fn set_tip(&self, branch: &str, tip: &Commit) -> Result<()> {
        if self.tip(branch)?.as_ref() != Some(tip) {
            self.wake_hosts();
            self.run("REPLACE INTO tips VALUES (?, ?)", (branch, Json(tip)))?;
        }
        Ok(())
    }
}
