//! Which part of whose transcript is about a task.

use crate::{Agent, AgentId, Db, Entry, EntryKind, Result, Tx};

impl Db {
    /// Each attempt at the task and each review of it, in their order, as far as their sessions are still stored.
    pub fn transcripts_of(&self, task: &str) -> Result<Vec<(Agent, Vec<Entry>)>> {
        let sql = "SELECT agent, after, until FROM stints WHERE task = ? ORDER BY id";
        let part = |(agent, after, until): (AgentId, i64, Option<i64>)| {
            // The call that ends a task gets its result afterwards.
            let is_within =
                |entry: &Entry| until.is_none_or(|until| entry.id <= until) || entry.kind == EntryKind::Result;
            let later = self.entries(agent, after + 1)?.into_iter().filter(|entry| entry.kind != EntryKind::Copy);
            Ok((self.agent(agent)?, later.take_while(is_within).collect()))
        };
        self.rows(sql, [task], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?.into_iter().map(part).collect()
    }

    /// The teammate that worked on the task last.
    pub fn last_author(&self, task: &str) -> Result<Option<AgentId>> {
        let sql = "SELECT agent FROM stints CROSS JOIN agents ON agents.id = agent WHERE task = ? AND kind = 'teammate'
                   ORDER BY stints.id DESC";
        self.value(sql, [task])
    }

    /// The task that the agent's requests count for: one that it holds or reviews, or its caller holds.
    pub fn task_of(&self, agent: &Agent) -> Result<Option<String>> {
        let sql = "SELECT id FROM tasks WHERE holder = ?1 UNION ALL SELECT task FROM stints WHERE agent = ?1 AND until IS NULL";
        self.value(sql, [agent.parent.unwrap_or(agent.id)])
    }
}

impl Tx<'_> {
    pub fn begin_stint(&self, task: &str, agent: AgentId) -> Result<()> {
        self.run("INSERT INTO stints (task, agent, after) VALUES (?, ?, ?)", (task, agent, self.last_entry(agent)?))
            .map(drop)
    }

    pub(crate) fn end_stint(&self, task: &str, agent: AgentId) -> Result<()> {
        let sql = "UPDATE stints SET until = ? WHERE agent = ? AND until IS NULL AND task = ?";
        self.run(sql, (self.last_entry(agent)?, agent, task)).map(drop)
    }
}
