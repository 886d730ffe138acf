//! The numbered checkouts, and who has each.

use std::path::PathBuf;

use keepon_git::step::Commit;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::column::{Json, json, json_or_none};
use crate::{Agent, AgentId, CheckKey, Db, Kind, Result, Tx};

word_enum! {
    /// A slot keeps its kind, so that the queue's never hold what an agent left.
    SlotKind { Clone = "clone", Queue = "queue", Review = "review" }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub number: u32,
    pub kind: SlotKind,
    pub session: Option<String>,
    pub agent: Option<AgentId>,
    /// The task whose work may be in it, until that is saved or has landed.
    pub task: Option<String>,
    /// What the queue has it for.
    pub checking: Option<Checking>,
    pub stage: SlotStage,
    /// The lock files' digest and the command, when `team.setup` last passed in it.
    pub set_up: Option<String>,
    /// What keepon or `team.setup` has put there, which never lands.
    pub provided: Vec<PathBuf>,
    /// Why it could not be prepared. It is not leased again until a host starts.
    pub broken: Option<String>,
}

/// Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SlotStage {
    /// As format 1 left it: a worktree of the person's repository.
    Worktree,
    /// No file in it is unsaved work.
    Closed,
    /// The files are right, and `team.setup` is due. `key` names that job, and `digest` is what `set_up` then becomes.
    SetUpDue {
        digest: String,
        key: String,
        /// The files are not the tip's alone.
        holds_work: bool,
        /// What git ignores in it afterwards is all the set-up's doing.
        is_first: bool,
    },
    Ready,
}

/// Stored in this JSON shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checking {
    pub commit: Commit,
    pub command: String,
    pub setup: String,
    /// Tells this run's job from any other's.
    pub serial: u64,
    /// It has failed once, and no other check may run beside it.
    pub is_second: bool,
    /// Its verdict is no longer needed.
    pub is_stopping: bool,
    /// The branch whose line started it, and alone may stop it.
    #[serde(default)]
    pub line: Option<String>,
}

impl Checking {
    pub fn key(&self) -> CheckKey<'_> {
        CheckKey { tree: &self.commit.tree, command: &self.command, setup: &self.setup }
    }
}

fn read(row: &Row) -> rusqlite::Result<Slot> {
    Ok(Slot {
        number: row.get("number")?,
        kind: row.get("kind")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        task: row.get("task")?,
        checking: json_or_none(row, "checking")?,
        stage: json(row, "stage")?,
        set_up: row.get("set_up")?,
        provided: json(row, "provided")?,
        broken: row.get("broken")?,
    })
}

impl Db {
    pub fn slots(&self) -> Result<Vec<Slot>> {
        self.rows("SELECT * FROM slots ORDER BY number", [], read)
    }

    pub fn slot(&self, number: u32) -> Result<Slot> {
        Ok(self
            .row("SELECT * FROM slots WHERE number = ?", [number], read)?
            .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn slot_of(&self, agent: AgentId) -> Result<Option<Slot>> {
        self.row("SELECT * FROM slots WHERE agent = ?", [agent], read)
    }

    /// The slot that may hold work on this task.
    pub fn slot_with(&self, task: &str) -> Result<Option<Slot>> {
        self.row("SELECT * FROM slots WHERE task = ?", [task], read)
    }

    /// The queue's checkouts that are in use, by any host.
    pub fn checking_slots(&self) -> Result<Vec<Slot>> {
        self.rows("SELECT * FROM slots WHERE checking IS NOT NULL ORDER BY number", [], read)
    }

    /// Whether nobody needs the slot: it holds no work and no check, and its agent is gone or has no host and no task.
    pub fn slot_is_spare(&self, slot: &Slot) -> Result<bool> {
        let is_empty = slot.task.is_none() && slot.checking.is_none();
        let (Some(session), Some(agent)) = (&slot.session, slot.agent) else { return Ok(is_empty) };
        let agent = self.agent(agent)?;
        Ok(is_empty
            && self.held_task(agent.id)?.is_none()
            && (agent.dismissed && self.live_jobs_of(&agent)?.is_empty() || self.host_of(session)?.is_none()))
    }
}

impl Tx<'_> {
    /// The agent's slot: the one that it has, else a spare one, else a new one.
    pub fn lease_slot(&self, agent: &Agent) -> Result<Slot> {
        if let Some(slot) = self.slot_of(agent.id)? {
            return Ok(slot);
        }
        let number = self.spare_slot(if agent.kind == Kind::Reviewer { SlotKind::Review } else { SlotKind::Clone })?;
        if agent.kind == Kind::Reviewer {
            self.set_slot_stage(number, &SlotStage::Closed)?;
        }
        self.run("UPDATE slots SET session = ?, agent = ? WHERE number = ?", (&agent.session, agent.id, number))?;
        self.slot(number)
    }

    /// Gives a check one of the queue's checkouts.
    pub fn start_check(&self, session: &str, checking: &Checking) -> Result<()> {
        let number = self.spare_slot(SlotKind::Queue)?;
        self.run("UPDATE slots SET session = ? WHERE number = ?", (session, number))?;
        self.set_slot_stage(number, &SlotStage::Closed)?;
        self.set_checking(number, Some(checking))
    }

    fn spare_slot(&self, kind: SlotKind) -> Result<u32> {
        let slots = self.slots()?;
        for slot in slots.iter().filter(|slot| slot.kind == kind && slot.broken.is_none()) {
            if self.slot_is_spare(slot)? {
                return Ok(slot.number);
            }
        }
        let number = (1..).zip(&slots).take_while(|(number, slot)| *number == slot.number).count() as u32 + 1;
        self.run("INSERT INTO slots (number, kind, stage) VALUES (?, ?, ?)", (number, kind, Json(SlotStage::Closed)))?;
        Ok(number)
    }

    /// Says whose work the slot holds.
    pub fn set_slot_task(&self, number: u32, task: Option<&str>) -> Result<()> {
        self.wake_hosts();
        self.run("UPDATE slots SET task = ? WHERE number = ?", (task, number)).map(drop)
    }

    pub fn set_slot_stage(&self, number: u32, stage: &SlotStage) -> Result<()> {
        self.run("UPDATE slots SET stage = ? WHERE number = ?", (self.scrubbed(stage)?, number)).map(drop)
    }

    pub fn set_checking(&self, number: u32, checking: Option<&Checking>) -> Result<()> {
        let checking = checking.map(|checking| self.scrubbed(checking)).transpose()?;
        self.run("UPDATE slots SET checking = ? WHERE number = ?", (checking, number))?;
        self.touch_board()
    }

    pub fn set_slot_setup(&self, number: u32, digest: Option<&str>) -> Result<()> {
        self.run("UPDATE slots SET set_up = ? WHERE number = ?", (digest, number)).map(drop)
    }

    pub fn set_provided(&self, number: u32, provided: &[PathBuf]) -> Result<()> {
        self.run("UPDATE slots SET provided = ? WHERE number = ?", (Json(provided), number)).map(drop)
    }

    /// Takes a slot that holds no work from whoever has it, and keeps it from being leased.
    pub fn set_slot_aside(&self, number: u32, why: &str) -> Result<()> {
        let sql =
            "UPDATE slots SET agent = NULL, task = NULL, checking = NULL, set_up = NULL, broken = ? WHERE number = ?";
        self.run(sql, (self.scrub(why.into()), number))?;
        self.touch_board()
    }

    /// Those that were set aside get another try.
    pub fn forgive_slots(&self) -> Result<()> {
        self.run("UPDATE slots SET broken = NULL WHERE broken IS NOT NULL", []).map(drop)
    }

    /// Forgets a slot whose checkout has been removed.
    pub fn delete_slot(&self, number: u32) -> Result<()> {
        self.run("DELETE FROM slots WHERE number = ?", [number]).map(drop)
    }
}
