//! What is known of each task's diff: its flags and holds, the reviewer's judgement, and the person's word.

use keepon_review::Findings;
use serde::{Deserialize, Serialize};

use crate::column::Json;
use crate::{ApprovalKind, Db, Queued, Result, Stage, Tx, Verdict};

/// Stored in this JSON shape. It outlasts attempts, and the landing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Of the diff that was handed in last.
    pub findings: Findings,
    pub judgement: Option<Judgement>,
    /// The person has approved this diff.
    pub is_cleared: bool,
    /// The held paths that have gone back to an author.
    pub sent_back: Vec<String>,
    /// The feedback of each earlier rejection.
    pub rejections: Vec<String>,
    /// What had landed before the person took it back.
    pub reverted: Option<Reverted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Judgement {
    Approved {
        feedback: String,
    },
    Rejected {
        feedback: String,
    },
    /// The reviewer ended without one.
    Missing {
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reverted {
    pub commit: String,
    /// `None` if it is too long for an assignment.
    pub diff: Option<String>,
}

impl Review {
    /// After a hand-in. An approval holds for the diff that it was given for, and for no other.
    pub fn of(mut self, findings: Findings) -> Self {
        let is_the_same = findings.digest == self.findings.digest;
        match self.judgement.take() {
            Some(Judgement::Rejected { feedback }) => self.rejections.push(feedback),
            Some(approved @ Judgement::Approved { .. }) if is_the_same => self.judgement = Some(approved),
            _ => {}
        }
        Self { findings, is_cleared: self.is_cleared && is_the_same, ..self }
    }
}

impl Judgement {
    pub fn in_words(&self) -> String {
        match self {
            Self::Approved { feedback } if feedback.is_empty() => "The reviewer approved it.".into(),
            Self::Approved { feedback } => format!("The reviewer approved it: {feedback}"),
            Self::Rejected { feedback } => format!("The reviewer rejected it: {feedback}"),
            Self::Missing { why } => format!("The reviewer gave no verdict: {why}"),
        }
    }
}

impl Db {
    /// `None` for a task that has never been handed in.
    pub fn review(&self, task: &str) -> Result<Option<Review>> {
        Ok(self.value::<Json<_>>("SELECT review FROM reviews WHERE task = ?", [task])?.map(|json| json.0))
    }
}

impl Tx<'_> {
    pub fn set_review(&self, task: &str, review: &Review) -> Result<()> {
        self.run("REPLACE INTO reviews VALUES (?, ?)", (task, self.scrubbed(review)?)).map(drop)
    }

    /// The task waits until the person has answered.
    pub fn ask_to_land(&self, row: &Queued, summary: &str) -> Result<()> {
        let question = self.store_question(&self.agent(row.author)?, None, ApprovalKind::Landing, summary, &[])?;
        self.set_stage(&row.task, &Stage::Asking { question })
    }

    /// What follows from the answer to such a question.
    pub(crate) fn answer_landing(&self, question: i64, verdict: Verdict, reason: Option<&str>) -> Result<()> {
        let Some(row) = self.queue()?.into_iter().find(|row| row.stage == Stage::Asking { question }) else {
            return Ok(());
        };
        match verdict {
            Verdict::Approved => {
                self.set_review(
                    &row.task,
                    &Review { is_cleared: true, ..self.review(&row.task)?.unwrap_or_default() },
                )?;
                self.line_up(&row.task)
            }
            Verdict::Denied => {
                let reason = reason.map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
                self.release_task(
                    &self.task(&row.task)?,
                    None,
                    &format!("The person did not let this work land.{reason}"),
                )
            }
            Verdict::Pending | Verdict::Withdrawn => Ok(()),
        }
    }
}
