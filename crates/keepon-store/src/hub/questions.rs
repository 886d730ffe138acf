//! Questions that are answered from another machine. The answer is written into the record, and the asker's machine
//! applies it and deletes the record.

use serde::{Deserialize, Serialize};

use super::membership::Membership;
use super::records::{DELETED, parse, text};
use super::wire::{Record, RecordKind, Write};
use crate::{Approval, ApprovalKind, Db, Result, Stage, Status, Tx, Verdict};

/// Stored in this JSON shape, under its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    id: i64,
    machine: String,
    pub session: String,
    agent: String,
    kind: ApprovalKind,
    summary: String,
    rules: Vec<String>,
    /// The one that it holds up.
    pub task: Option<String>,
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Answer {
    verdict: Verdict,
    always: bool,
    feedback: Option<String>,
}

impl Question {
    fn into_approval(self) -> Approval {
        let Self { id, machine, session, agent, kind, summary, rules, .. } = self;
        let (agent, verdict) = (format!("{agent}@{machine}"), Verdict::Pending);
        Approval { id, session, agent, kind, summary, rules, verdict, feedback: None, agent_id: 0, call: 0 }
    }
}

impl Db {
    pub(super) fn questions(&self) -> Result<Vec<Question>> {
        Ok(self.contents(RecordKind::Question)?.into_iter().map(|(_, question)| question).collect())
    }

    pub(super) fn open_questions_elsewhere(&self, hub: &Membership) -> Result<Vec<Question>> {
        let mut open = Vec::new();
        for question in
            self.questions()?.into_iter().filter(|open| open.machine != hub.machine.name && open.answer.is_none())
        {
            // Its machine withdraws it only when it next looks, which may be never.
            let is_moot = match &question.task {
                Some(task) => {
                    self.task(task)?.status != Status::InProgress
                        || !self.record(RecordKind::Task, task)?.is_leased_to(&question.machine)
                }
                None => false,
            };
            if !is_moot && !self.has_draft(RecordKind::Question, &question.id.to_string())? {
                open.push(question);
            }
        }
        open.sort_by_key(|question| question.id);
        Ok(open)
    }

    /// The open questions of the other machines, or with `for_tasks` those that hold up a task.
    pub fn approvals_elsewhere(&self, for_tasks: bool) -> Result<Vec<Approval>> {
        let open = self.hub()?.map(|hub| self.open_questions_elsewhere(&hub)).transpose()?.unwrap_or_default();
        Ok(open
            .into_iter()
            .filter(|question| question.task.is_some() || !for_tasks)
            .map(Question::into_approval)
            .collect())
    }

    fn own_open_question(&self, key: &str) -> Result<Option<Approval>> {
        let id = self.value("SELECT id FROM approvals WHERE id = ? AND verdict = 'pending'", [key])?;
        id.map(|id| self.approval(id)).transpose()
    }

    pub(super) fn outgoing_question(
        &self,
        hub: &Membership,
        record: &Record,
        draft: Option<&str>,
    ) -> Result<Option<Write>> {
        let known = record.content::<Question>()?;
        let new = match (draft, &known) {
            (Some(DELETED), _) => None,
            (Some(draft), Some(Question { answer: None, .. })) => Some(parse(draft)?),
            (Some(_), _) => return Ok(None),
            // Two machines had this number before either joined. It is answered where it was asked.
            (None, Some(known)) if known.machine != hub.machine.name => return Ok(None),
            (None, _) => self.own_open_question(&record.key)?.map(|open| self.question(hub, open)).transpose()?,
        };
        (new != known).then(|| Ok(record.replaced(new.as_ref().map(text).transpose()?, None))).transpose()
    }

    fn question(&self, hub: &Membership, open: Approval) -> Result<Question> {
        let Approval { id, session, agent, kind, summary, rules, agent_id, .. } = open;
        let task = match kind {
            ApprovalKind::Landing => {
                self.queue()?.into_iter().find(|row| row.stage == Stage::Asking { question: id }).map(|row| row.task)
            }
            ApprovalKind::Permission | ApprovalKind::Plan => self.task_of(&self.agent(agent_id)?)?,
        };
        Ok(Question { id, machine: hub.machine.name.clone(), session, agent, kind, summary, rules, task, answer: None })
    }
}

impl Tx<'_> {
    /// Answers another machine's question, if `id` is that of one.
    pub(crate) fn answer_elsewhere(
        &self,
        id: i64,
        verdict: Verdict,
        always: bool,
        feedback: Option<&str>,
    ) -> Result<Option<Approval>> {
        let Some(hub) = self.hub()? else { return Ok(None) };
        let open = self.open_questions_elsewhere(&hub)?.into_iter().find(|open| open.id == id);
        let (Some(question), None) = (open, self.own_open_question(&id.to_string())?) else { return Ok(None) };
        let answer = Some(Answer { verdict, always, feedback: feedback.map(Into::into) });
        self.draft(RecordKind::Question, &id.to_string(), &Question { answer, ..question.clone() })?;
        Ok(Some(question.into_approval()))
    }

    pub(super) fn receive_question(&self, hub: &Membership, record: &Record) -> Result<()> {
        let own = record.content::<Question>()?.filter(|question| question.machine == hub.machine.name);
        let Some((open, answer)) = self.own_open_question(&record.key)?.zip(own.and_then(|own| own.answer)) else {
            return Ok(());
        };
        match answer.verdict {
            Verdict::Approved => self.approve(open.id, answer.always, answer.feedback.as_deref()),
            _ => self.deny(open.id, answer.feedback.as_deref()),
        }
        .map(drop)
    }

    /// The task has come to this machine, and its questions end. Returns the person's answer on its landing.
    pub(super) fn take_answer_on(&self, task: &str) -> Result<Option<(Verdict, Option<String>)>> {
        let mut found = None;
        for question in self.questions()?.into_iter().filter(|question| question.task.as_deref() == Some(task)) {
            self.draft(RecordKind::Question, &question.id.to_string(), &())?;
            found = question.answer.filter(|_| question.kind == ApprovalKind::Landing).or(found);
        }
        Ok(found.map(|answer| (answer.verdict, answer.feedback)))
    }
}
