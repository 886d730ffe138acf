//! Finding agents, and their life cycle.

use keepon_model::ToolSpec;
use rusqlite::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::column::{Json, json, json_or_none};
use crate::{
    Agent, AgentId, Db, Event, Kind, LEAD, Millis, NewAgent, Output, Phase, Profile, Result, State, Trouble, Tx, refuse,
};

/// Differs whenever an agent's state or task does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing(State, Option<i64>);

/// By the table's order of columns. A step reads its agent many times, and finding them by name costs more than the query.
pub(crate) fn read(row: &Row) -> rusqlite::Result<Agent> {
    Ok(Agent {
        id: row.get(0)?,
        session: row.get(1)?,
        name: row.get(2)?,
        kind: row.get(3)?,
        profile: json(row, 4)?,
        parent: row.get(5)?,
        parent_call: row.get(6)?,
        schedule: row.get(7)?,
        phase: row.get(8)?,
        trouble: json_or_none(row, 9)?,
        state: row.get(10)?,
        since: row.get(11)?,
        waiting_for: row.get(12)?,
        window_start: row.get(13)?,
        cost: row.get(14)?,
        context_tokens: row.get(15)?,
        dismissed: row.get(16)?,
        dismiss_at: row.get(17)?,
        interrupted: row.get(18)?,
        compact: row.get(19)?,
    })
}

impl Db {
    pub fn agent(&self, id: AgentId) -> Result<Agent> {
        Ok(self.row("SELECT * FROM agents WHERE id = ?", [id], read)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn find_agent(&self, session: &str, name: &str) -> Result<Option<Agent>> {
        self.row("SELECT * FROM agents WHERE session = ? AND name = ? COLLATE NOCASE", [session, name], read)
    }

    /// An unknown name is refused with the known ones.
    pub fn agent_named(&self, session: &str, name: &str) -> Result<Agent> {
        if let Some(agent) = self.find_agent(session, name)? {
            return Ok(agent);
        }
        let known: Vec<_> = self.present_agents(session)?.into_iter().take(50).map(|agent| agent.name).collect();
        refuse!("no agent is named `{name}`. The names are: {}", known.join(", "))
    }

    pub fn lead(&self, session: &str) -> Result<Agent> {
        self.agent_named(session, LEAD)
    }

    /// Who hears of a teammate's plans and shutdown: a firing that awaits its answer, else the lead.
    pub fn overseer(&self, teammate: &Agent) -> Result<Agent> {
        let sql = "SELECT agents.* FROM requests CROSS JOIN agents ON agents.id = asker
                   WHERE askee = ? AND kind = 'firing' ORDER BY requests.id";
        self.row(sql, [teammate.id], read)?.map_or_else(|| self.lead(&teammate.session), Ok)
    }

    /// All that the session has ever had, oldest first.
    pub fn agents(&self, session: &str) -> Result<Vec<Agent>> {
        self.rows("SELECT * FROM agents WHERE session = ? AND kind <> 'stand_in' ORDER BY id", [session], read)
    }

    /// The lead, the teammates, and the other agents that have not finished.
    pub fn present_agents(&self, session: &str) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM agents WHERE session = ?1 AND state IN ('working', 'idle', 'waiting') UNION ALL
                   SELECT * FROM agents WHERE session = ?1 AND state = 'shutdown' AND kind = 'teammate' ORDER BY id";
        self.rows(sql, [session], read)
    }

    /// Where the lead and each teammate stand, oldest first. It is much cheaper than reading them whole.
    pub fn standings(&self, session: &str) -> Result<Vec<(AgentId, Standing)>> {
        let sql = "SELECT id, state, (SELECT min(seq) FROM tasks WHERE holder = agents.id) FROM agents
                   WHERE session = ? AND kind IN ('lead', 'teammate') ORDER BY id";
        self.rows(sql, [session], |row| Ok((row.get(0)?, Standing(row.get(1)?, row.get(2)?))))
    }

    pub fn agents_in(&self, session: &str, state: State, kind: Kind) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM agents WHERE session = ? AND state = ? AND kind = ? ORDER BY since, id";
        self.rows(sql, (session, state, kind), read)
    }

    pub fn working_agents(&self, session: &str) -> Result<Vec<AgentId>> {
        self.values("SELECT id FROM agents WHERE session = ? AND state = 'working'", [session])
    }

    /// Those that have been asked to shut down, or interrupted.
    pub fn agents_to_stop(&self, session: &str) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM agents INDEXED BY agents_to_stop
                   WHERE session = ? AND (dismiss_at IS NOT NULL OR interrupted)";
        self.rows(sql, [session], read)
    }

    /// The agent and its unfinished subagents.
    pub fn family(&self, agent: AgentId) -> Result<Vec<AgentId>> {
        let children = self.values("SELECT id FROM agents WHERE parent = ? AND state <> 'shutdown'", [agent])?;
        Ok([vec![agent], children].concat())
    }

    pub fn has_teammates(&self, session: &str) -> Result<bool> {
        // Naming the states lets the index skip the finished firings, of which `serve` has ever more.
        let sql = "SELECT 1 FROM agents WHERE session = ? AND state IN ('working', 'idle', 'waiting', 'shutdown')
                   AND kind = 'teammate'";
        self.any(sql, [session])
    }

    /// The teammates that count against `team.max_agents`.
    pub fn team_size(&self, session: &str) -> Result<usize> {
        self.count("SELECT count(*) FROM agents WHERE session = ? AND kind = 'teammate' AND NOT dismissed", [session])
    }

    pub fn team_is_quiet(&self, session: &str) -> Result<bool> {
        let busy = "SELECT 1 FROM agents WHERE session = ? AND state IN ('working', 'waiting') AND kind = 'teammate'";
        Ok(!self.any(busy, [session])?)
    }

    /// When the teammate that has been idle longest fell idle.
    pub fn idle_since(&self, session: &str) -> Result<Option<Millis>> {
        self.value(
            "SELECT min(since) FROM agents WHERE session = ? AND state = 'idle' AND kind = 'teammate'",
            [session],
        )
    }

    /// The agent's system prompt and the id of its tool list, once they are fixed.
    pub fn prompt(&self, agent: AgentId) -> Result<Option<(String, i64)>> {
        self.row("SELECT system, toolset FROM prompts WHERE agent = ?", [agent], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn toolset(&self, id: i64) -> Result<Vec<ToolSpec>> {
        Ok(self
            .value::<Json<_>>("SELECT specs FROM toolsets WHERE id = ?", [id])?
            .map(|json| json.0)
            .unwrap_or_default())
    }

    /// A value that some feature keeps for one agent.
    pub fn fact<T: DeserializeOwned>(&self, agent: AgentId, key: &str) -> Result<Option<T>> {
        Ok(self
            .value::<Json<T>>("SELECT value FROM facts WHERE agent = ? AND key = ?", (agent, key))?
            .map(|json| json.0))
    }

    /// What a resting agent expects to hear of: a parked call, its background jobs, or answers to its requests.
    pub fn awaited(&self, agent: &Agent) -> Result<Option<String>> {
        let parked = "SELECT waiting_for FROM calls WHERE agent = ? AND waiting_for IS NOT NULL ORDER BY id";
        if let Some(reason) = self.value(parked, [agent.id])? {
            return Ok(Some(reason));
        }
        let jobs = self.live_jobs_of(agent)?.into_iter().filter(|job| job.holds_the_run()).filter_map(|job| job.name);
        let requests = self.requests_of(agent.id)?.into_iter().filter(|request| request.deadline.is_some());
        let all: Vec<_> = jobs.chain(requests.map(|request| format!("an answer from {}", request.askee))).collect();
        Ok((!all.is_empty()).then(|| all.join(", ")))
    }
}

impl Tx<'_> {
    pub fn create_agent(&self, session: &str, new: &NewAgent) -> Result<Agent> {
        if let Some(other) = self.find_agent(session, new.name)? {
            refuse!("the name `{}` is in use. Pick another, or send that agent a message", other.name);
        }
        let (parent, call) = new.parent.unzip();
        let id = self.insert(
            "INSERT INTO agents (session, name, kind, profile, parent, parent_call, schedule, since)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (session, new.name, new.kind, self.scrubbed(&new.profile)?, parent, call, new.schedule, self.now),
        )?;
        let agent = self.agent(id)?;
        if new.kind == Kind::Teammate {
            self.log(&agent, &Event::AgentState { state: State::Idle, waiting_for: None })?;
        }
        self.wake_hosts();
        Ok(agent)
    }

    /// A teammate is (again) part of the team, with this profile. Its prompt stays as it was.
    pub fn reinstate(&self, agent: AgentId, profile: &Profile) -> Result<()> {
        let sql = "UPDATE agents SET dismiss_at = NULL WHERE parent = ? AND dismiss_at IS NOT NULL RETURNING id";
        self.values(sql, [agent])?.into_iter().try_for_each(|subagent| self.wake(subagent))?;
        self.wake_hosts();
        self.run(
            "UPDATE agents SET profile = ?, dismissed = 0, dismiss_at = NULL WHERE id = ?",
            (self.scrubbed(profile)?, agent),
        )
        .map(drop)
    }

    pub fn fix_prompt(&self, agent: AgentId, system: &str, tools: &[ToolSpec]) -> Result<()> {
        let specs = self.scrubbed(&tools)?;
        self.run("INSERT OR IGNORE INTO toolsets (specs) VALUES (?)", [&specs])?;
        let sql = "INSERT OR IGNORE INTO prompts SELECT ?, ?, id FROM toolsets WHERE specs = ?";
        self.run(sql, (agent, self.scrub(system.into()), specs)).map(drop)
    }

    pub fn set_fact(&self, agent: AgentId, key: &str, value: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", (agent, key, self.scrubbed(value)?)).map(drop)
    }

    pub fn set_phase(&self, agent: AgentId, phase: Phase) -> Result<()> {
        self.run("UPDATE agents SET phase = ?, trouble = NULL WHERE id = ?", (phase, agent)).map(drop)
    }

    /// Ends the turn before the model has finished.
    pub fn abandon_turn(&self, agent: AgentId, trouble: &Trouble) -> Result<()> {
        self.run("UPDATE agents SET phase = 'ending', trouble = ? WHERE id = ?", (self.scrubbed(trouble)?, agent))
            .map(drop)
    }

    pub fn set_state(&self, agent: AgentId, state: State, waiting_for: Option<&str>) -> Result<()> {
        let changed = self.run(
            "UPDATE agents SET state = ?1, waiting_for = ?2, since = ?3 WHERE id = ?4 AND (state, waiting_for) IS NOT (?1, ?2)",
            (state, waiting_for, self.now, agent),
        )?;
        if changed > 0 {
            self.wake_hosts();
            self.log(&self.agent(agent)?, &Event::AgentState { state, waiting_for: waiting_for.map(Into::into) })?;
        }
        Ok(())
    }

    /// Has its host look at what the agent should do next.
    pub fn wake(&self, agent: AgentId) -> Result<()> {
        self.set_state(agent, State::Working, None)
    }

    /// The agent has nothing to do for now.
    pub fn rest(&self, agent: &Agent) -> Result<()> {
        match self.awaited(agent)? {
            _ if agent.dismissed => self.set_state(agent.id, State::Shutdown, None),
            Some(what) => self.set_state(agent.id, State::Waiting, Some(&what)),
            None => self.set_state(agent.id, State::Idle, None),
        }
    }

    /// Asks an agent to shut down, with its subagents. Mail that it has not read yet is kept, and no longer wakes it.
    pub fn request_dismissal(&self, agent: AgentId, deadline: Millis) -> Result<()> {
        self.wake_hosts();
        self.quieten(agent)?;
        let sql = "UPDATE agents SET dismiss_at = coalesce(dismiss_at, ?) WHERE id = ?";
        self.family(agent)?.into_iter().try_for_each(|member| self.run(sql, (deadline, member)).map(drop))
    }

    /// Shuts an agent down until mail comes. `why` answers the calls that it leaves.
    pub fn dismiss(&self, agent: AgentId, why: &str) -> Result<()> {
        self.cut_turn(agent, why)?;
        self.request_stop_of_jobs(agent, true)?;
        // Mail that came since it was asked to go revives it at once.
        let dismissed = !self.has_waking_news(agent)?;
        self.run("UPDATE agents SET dismissed = ?, dismiss_at = NULL WHERE id = ?", (dismissed, agent))?;
        self.run("DELETE FROM schedules WHERE agent = ?", [agent])?;
        self.run("DELETE FROM requests WHERE asker = ?1 OR askee = ?1 AND NOT tracked", [agent])?;
        if dismissed {
            self.run("UPDATE requests SET deadline = min(deadline, ?) WHERE askee = ?", (self.now, agent))?;
        }
        Ok(())
    }

    /// Asks the host to cut the agent's turn short.
    pub fn interrupt(&self, agent: AgentId) -> Result<()> {
        self.wake_hosts();
        self.run("UPDATE agents SET interrupted = 1 WHERE id = ?", [agent]).map(drop)
    }

    /// Ends the turn now, with nothing to settle, leaving a valid history.
    pub fn cut_turn(&self, agent: AgentId, why: &str) -> Result<()> {
        self.cancel_calls(agent, why)?;
        self.run(
            "UPDATE agents SET phase = 'idle', trouble = NULL, interrupted = 0, compact = 0 WHERE id = ?",
            [agent],
        )?;
        self.wake(agent)
    }

    /// Answers the agent's open calls with `why`, and stops the commands and subagents behind them.
    pub fn cancel_calls(&self, agent: AgentId, why: &str) -> Result<()> {
        for child in self.family(agent)?.into_iter().skip(1) {
            self.quieten(child)?;
            self.dismiss(child, why)?;
        }
        // It will work on, so what it had handed in is no longer the task's last word.
        for task in self.held_tasks(agent)? {
            if self.queued(&task.id)?.is_some_and(|row| !row.stage.is_past_recall()) {
                self.leave_queue(&task.id)?;
            }
        }
        for call in self.pending_calls(agent)? {
            self.release(call.id, &call.output.unwrap_or_else(|| Output::error(why)))?;
        }
        self.request_stop_of_jobs(agent, false)
    }

    /// Asks for a compaction before the agent's next request, or says that it has been done.
    pub fn set_compact(&self, agent: AgentId, wanted: bool) -> Result<()> {
        self.run("UPDATE agents SET compact = ? WHERE id = ?", (wanted, agent))?;
        self.wake(agent)
    }
}
