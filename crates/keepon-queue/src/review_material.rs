//! What a reviewer is given: a checkout of its own, and diffs.

use keepon_git::step::{Examine, Patch, Show, Snapshot, Work};
use keepon_review::Findings;
use keepon_store::{Agent, Halt, News, Slot, SlotStage};

use crate::checkouts::Checkouts;
use crate::executor::{Contents, Scope, WorkError};

/// How many checkouts are tried for one reviewer.
const TRIES: usize = 2;
/// Under the name of the person's branch, a diff against that branch would be empty.
const BRANCH: &str = "keepon-review";

/// In each answer, the inner error says why git could not do it.
pub struct ReviewMaterial<'a>(pub(crate) &'a Checkouts);

impl ReviewMaterial<'_> {
    /// Makes sure that the reviewer has a checkout of `commit`. It nearly always finds nothing to do.
    pub async fn check_out(&self, reviewer: &Agent, commit: &str) -> Result<Result<(), String>, Halt> {
        let (checkouts, store, mut failure) = (self.0, &self.0.store, String::new());
        let is_fit = |slot: Slot| {
            slot.stage == SlotStage::Ready && checkouts.executor.contents(slot.number) != Contents::Nothing
        };
        if store.slot_of(reviewer.id)?.is_some_and(is_fit) {
            return Ok(Ok(()));
        }
        for _ in 0..TRIES {
            let slot = store.write(|tx| tx.lease_slot(reviewer))?;
            let Err(error) = Box::pin(self.fill(reviewer, &slot, commit)).await else { return Ok(Ok(())) };
            failure = error.why()?;
            store.write(|tx| {
                tx.note(reviewer, format!("the checkout {} is set aside: {failure}", checkouts.dir(&slot).display()))?;
                tx.set_slot_aside(slot.number, &failure)
            })?;
        }
        Ok(Err(failure))
    }

    async fn fill(&self, reviewer: &Agent, slot: &Slot, commit: &str) -> Result<(), WorkError> {
        let (checkouts, number) = (self.0, slot.number);
        if !matches!(slot.stage, SlotStage::SetUpDue { .. }) {
            checkouts.forget_setup_if_empty(slot)?;
            let branch = Some(BRANCH.into());
            let show = Show {
                dir: checkouts.dir(slot),
                commit: commit.into(),
                branch,
                provisions: checkouts.provisions(slot),
            };
            let provisioned = checkouts.git(Scope::Slot(number), show).await?;
            let provisioned = provisioned.ok_or_else(|| WorkError::Failed("the commit is gone".into()))?;
            checkouts.store.write(|tx| checkouts.note_provisioned(tx, number, &provisioned, true))?;
        }
        match checkouts.set_up(number, reviewer.into()).await {
            // It can still read, and the work may be the cause.
            Err(WorkError::SetUp(why)) => Ok(checkouts.store.write(|tx| {
                tx.set_slot_stage(number, &SlotStage::Ready)?;
                tx.post_quietly(reviewer.id, &News::notice(format!("In your checkout, {why}")))
            })?),
            other => other,
        }
    }

    /// `None` if it has more than `most` bytes.
    pub async fn patch(&self, work: Work, most: usize) -> Result<Result<Option<String>, String>, Halt> {
        told(self.0.git(Scope::Nothing, Patch { work, most }).await)
    }

    pub async fn examine(&self, work: Work) -> Result<Result<Findings, String>, Halt> {
        let policy = self.0.policy(None)?;
        told(self.0.git(Scope::Nothing, Examine { work, policy }).await)
    }

    /// What is uncommitted in the project folder, and the commits that it has gained `since`.
    pub async fn snapshot(&self, since: Option<String>) -> Result<Result<(Work, Vec<String>), String>, Halt> {
        told(self.0.git(Scope::Nothing, Snapshot { since, scratch: self.0.commands.folders.data.clone() }).await)
    }
}

fn told<T>(outcome: Result<T, WorkError>) -> Result<Result<T, String>, Halt> {
    outcome.map_or_else(|error| error.why().map(Err), |answer| Ok(Ok(answer)))
}
