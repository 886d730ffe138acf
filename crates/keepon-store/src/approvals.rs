//! Questions. One for a permission or a plan parks a call until it is answered, and one for a landing parks a task.

use rusqlite::Row;

use crate::column::json;
use crate::{Agent, AgentId, Approval, ApprovalKind, CallId, Db, Event, Result, Tx, Verdict, refuse};

const ALWAYS: &str = "always_allowed";
/// The id of no call: they count from 1.
const NO_CALL: CallId = 0;

macro_rules! approvals {
    ($rest:literal) => {
        concat!("SELECT approvals.*, name FROM approvals CROSS JOIN agents ON agents.id = agent WHERE ", $rest)
    };
}

fn read(row: &Row) -> rusqlite::Result<Approval> {
    Ok(Approval {
        id: row.get("id")?,
        session: row.get("session")?,
        agent: row.get("name")?,
        kind: row.get("kind")?,
        summary: row.get("summary")?,
        rules: json(row, "rules")?,
        verdict: row.get("verdict")?,
        feedback: row.get("feedback")?,
        agent_id: row.get("agent")?,
        call: row.get("call")?,
    })
}

impl Db {
    pub fn approval(&self, id: i64) -> Result<Approval> {
        match self.row(approvals!("approvals.id = ?"), [id], read)? {
            Some(approval) => Ok(approval),
            None => refuse!("there is no question {id}; `keepon approvals` lists the open ones"),
        }
    }

    pub fn is_open_question(&self, id: i64) -> Result<bool> {
        self.any("SELECT 1 FROM approvals WHERE id = ? AND verdict = 'pending'", [id])
    }

    /// The open questions of one session, or of all.
    pub fn open_approvals(&self, session: Option<&str>) -> Result<Vec<Approval>> {
        let mut open =
            self.rows(approvals!("verdict = 'pending' AND (?1 IS NULL OR approvals.session = ?1)"), [session], read)?;
        open.sort_by_key(|approval| approval.id);
        Ok(open)
    }

    /// Whether a call of the agent, or of one of its subagents, has an open question.
    pub fn waits_for_an_answer(&self, agent: AgentId) -> Result<bool> {
        self.any(
            "SELECT 1 FROM approvals CROSS JOIN agents ON agents.id = agent
             WHERE verdict = 'pending' AND approvals.kind <> 'landing' AND ? IN (agents.id, parent)",
            [agent],
        )
    }

    /// The questions that a call has raised, oldest first.
    pub fn approvals_for(&self, call: CallId, kind: ApprovalKind) -> Result<Vec<Approval>> {
        self.rows(approvals!("call = ? AND approvals.kind = ? ORDER BY approvals.id"), (call, kind), read)
    }

    /// The rules that `approve --always` has added.
    pub fn always_allowed(&self) -> Result<Vec<String>> {
        Ok(self.project_fact(ALWAYS)?.unwrap_or_default())
    }
}

impl Tx<'_> {
    /// Stores a question, and parks the call until it is answered. Returns its id.
    pub fn ask(&self, agent: &Agent, call: CallId, kind: ApprovalKind, summary: &str, rules: &[String]) -> Result<i64> {
        let id = self.store_question(agent, Some(call), kind, summary, rules)?;
        self.park(call, &format!("approval {id}")).map(|()| id)
    }

    pub(crate) fn store_question(
        &self,
        agent: &Agent,
        call: Option<CallId>,
        kind: ApprovalKind,
        summary: &str,
        rules: &[String],
    ) -> Result<i64> {
        let id = self.insert(
            "INSERT INTO approvals (session, agent, call, kind, summary, rules) VALUES (?, ?, ?, ?, ?, ?)",
            (
                &agent.session,
                agent.id,
                call.unwrap_or(NO_CALL),
                kind,
                self.scrub(summary.into()),
                self.scrubbed(&rules)?,
            ),
        )?;
        self.log(agent, &Event::Approval { id, kind, summary: summary.into(), verdict: Verdict::Pending })?;
        Ok(id)
    }

    /// With `always`, later calls of the same kind are allowed in this project.
    pub fn approve(&self, id: i64, always: bool, feedback: Option<&str>) -> Result<Approval> {
        if let Some(approval) = self.answer_elsewhere(id, Verdict::Approved, always, feedback)? {
            return Ok(approval);
        }
        let approval = self.decide(id, Verdict::Approved, feedback)?;
        if always {
            let mut rules = self.always_allowed()?;
            rules.extend(approval.rules.iter().cloned());
            rules.sort();
            rules.dedup();
            self.set_project_fact(ALWAYS, &rules)?;
        }
        Ok(approval)
    }

    pub fn deny(&self, id: i64, feedback: Option<&str>) -> Result<Approval> {
        let elsewhere = self.answer_elsewhere(id, Verdict::Denied, false, feedback)?;
        elsewhere.map_or_else(|| self.decide(id, Verdict::Denied, feedback), Ok)
    }

    /// Takes back all that `approve --always` has allowed.
    pub fn forget_always_allowed(&self) -> Result<()> {
        self.set_project_fact(ALWAYS, &[""; 0])
    }

    pub(crate) fn decide(&self, id: i64, verdict: Verdict, feedback: Option<&str>) -> Result<Approval> {
        let approval = self.approval(id)?;
        if approval.verdict != Verdict::Pending {
            refuse!("question {id} has already been {}", approval.verdict);
        }
        let feedback = feedback.map(|feedback| self.scrub(feedback.into()));
        self.run("UPDATE approvals SET verdict = ?, feedback = ? WHERE id = ?", (verdict, &feedback, id))?;
        self.retract(&format!("plan {id}"))?;
        self.unpark(approval.call)?;
        let event = Event::Approval { id, kind: approval.kind, summary: approval.summary.clone(), verdict };
        self.log(&self.agent(approval.agent_id)?, &event)?;
        if approval.kind == ApprovalKind::Landing {
            self.answer_landing(id, verdict, feedback.as_deref())?;
        }
        Ok(approval)
    }

    /// Takes back the open question of a call that no longer needs an answer.
    pub fn withdraw_question(&self, call: CallId) -> Result<()> {
        let open = self.values("SELECT id FROM approvals WHERE call = ? AND verdict = 'pending'", [call])?;
        open.into_iter().try_for_each(|id| self.decide(id, Verdict::Withdrawn, None).map(drop))
    }
}
