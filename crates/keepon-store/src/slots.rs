//! The numbered worktrees, and who has each.

use rusqlite::Row;

use crate::{Agent, AgentId, Db, Result, Tx};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub number: u32,
    pub session: Option<String>,
    pub agent: Option<AgentId>,
    /// The task whose work may be in it, until that is saved or has landed.
    pub task: Option<String>,
    /// It is on that task's branch, and set up.
    pub ready: bool,
    /// The digest of the lock files when `team.setup` last passed in it.
    pub set_up: Option<String>,
}

fn read(row: &Row) -> rusqlite::Result<Slot> {
    Ok(Slot {
        number: row.get("number")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        task: row.get("task")?,
        ready: row.get("ready")?,
        set_up: row.get("set_up")?,
    })
}

impl Db {
    pub fn slots(&self) -> Result<Vec<Slot>> {
        self.rows("SELECT * FROM slots ORDER BY number", [], read)
    }

    pub fn slot_of(&self, agent: AgentId) -> Result<Option<Slot>> {
        self.row("SELECT * FROM slots WHERE agent = ?", [agent], read)
    }

    /// The slot that may hold work on this task.
    pub fn slot_with(&self, task: &str) -> Result<Option<Slot>> {
        self.row("SELECT * FROM slots WHERE task = ?", [task], read)
    }

    /// Whether nobody needs the slot: it holds no work, and its teammate is gone or has no host and no task.
    pub fn slot_is_spare(&self, slot: &Slot) -> Result<bool> {
        let (Some(session), Some(agent)) = (&slot.session, slot.agent) else { return Ok(slot.task.is_none()) };
        Ok(slot.task.is_none()
            && self.held_task(agent)?.is_none()
            && (self.agent(agent)?.dismissed || self.host_of(session)?.is_none()))
    }
}

impl Tx<'_> {
    /// The agent's slot: the one that it has, else a spare one, else a new one.
    pub fn lease_slot(&self, agent: &Agent) -> Result<Slot> {
        if let Some(slot) = self.slot_of(agent.id)? {
            return Ok(slot);
        }
        let mut number = 1;
        for slot in self.slots()? {
            if slot.number != number || self.slot_is_spare(&slot)? {
                break;
            }
            number += 1;
        }
        let sql = "INSERT INTO slots (number, session, agent) VALUES (?1, ?2, ?3)
                   ON CONFLICT (number) DO UPDATE SET session = ?2, agent = ?3 RETURNING *";
        Ok(self.row(sql, (number, &agent.session, agent.id), read)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Says whose work the slot holds, and whether it is ready for more.
    pub fn set_slot(&self, number: u32, task: Option<&str>, ready: bool) -> Result<()> {
        self.stir();
        self.run("UPDATE slots SET task = ?, ready = ? WHERE number = ?", (task, ready, number)).map(drop)
    }

    pub fn set_slot_setup(&self, number: u32, digest: Option<&str>) -> Result<()> {
        self.run("UPDATE slots SET set_up = ? WHERE number = ?", (digest, number)).map(drop)
    }

    /// Forgets a slot whose worktree has been removed.
    pub fn delete_slot(&self, number: u32) -> Result<()> {
        self.run("DELETE FROM slots WHERE number = ?", [number]).map(drop)
    }
}
