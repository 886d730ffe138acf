//! Takes a task's work from its author's clone, and gives it back there after a refusal.

use keepon_git::step::{MergeTip, Merged, Pin, Provisioned};
use keepon_store::{Cause, Halt, Job, Queued, Refusal, Result, Slot, Stage, Task, Tx};

use crate::checkouts::Checkouts;
use crate::clones::{Clones, unread_warning};
use crate::executor::{Scope, WorkError};
use crate::{gate, words};

pub(crate) struct Handover<'a> {
    pub checkouts: &'a Checkouts,
    pub clones: &'a Clones,
    pub row: &'a Queued,
}

impl Handover<'_> {
    /// The task and its clone, made fit, if the author still holds it.
    async fn clone_of_holder(&self) -> Result<Option<(Task, Slot)>, Halt> {
        let store = &self.checkouts.store;
        if store.task(&self.row.task)?.holder == Some(self.row.author) {
            self.clones.make_fit(&store.agent(self.row.author)?).await?;
        }
        let task = store.task(&self.row.task)?;
        let slot = store.slot_with(&task.id)?.filter(|slot| task.holder.is_some() && slot.agent == task.holder);
        Ok(slot.map(|slot| (task, slot)))
    }

    /// A person may take the task away at any wait.
    fn unless_changed(&self, work: impl FnOnce(&Tx) -> Result<()>) -> Result<(), Halt> {
        Ok(self.checkouts.store.write(|tx| if tx.still_queued(self.row)? { work(tx) } else { Ok(()) })?)
    }

    fn refuse(&self, text: String, cause: Cause) -> Result<(), Halt> {
        self.unless_changed(|tx| tx.set_stage(&self.row.task, &Stage::Refused { refusal: Refusal { text, cause } }))
    }

    pub async fn collect(&self) -> Result<(), Halt> {
        let _turn = self.clones.turn(self.row.author).await;
        let Some((task, slot)) = self.clone_of_holder().await? else {
            return self.refuse("Its work is in no clone.".into(), Cause::Work);
        };
        if let Some(warning) = unread_warning(&self.checkouts.store, self.row.author)? {
            return self.refuse(warning, Cause::Work);
        }
        // What they wrote after the commit would be lost. A check may need a service.
        self.clones.stop_jobs_in(&slot, Job::holds_the_run).await?;
        match self.clones.save(&slot, &task, true).await {
            Ok(Ok((parcel, findings))) => self.unless_changed(|tx| {
                tx.hand_in(&task.id, &parcel.work, &parcel.left_out)?;
                let review = tx.review(&task.id)?.unwrap_or_default().of(findings.unwrap_or_default());
                gate::admit(self.checkouts, tx, self.row, review)
            }),
            Ok(Err(files)) => self.refuse(words::unmended(&files), Cause::Conflict),
            Err(error) => self.refuse(format!("Git could not save your work: {}", error.why()?), Cause::Work),
        }
    }

    pub async fn hand_back(&self, Refusal { text, cause }: Refusal) -> Result<(), Halt> {
        let (checkouts, _turn) = (self.checkouts, self.clones.turn(self.row.author).await);
        let Some((task, slot)) = self.clone_of_holder().await? else { return self.refuse(text, cause) };
        let merged = match self.merge_tip(&task, &slot).await {
            Ok(merged) => merged,
            Err(error) => {
                return self
                    .refuse(format!("{text}\nThe tip could not be merged into your clone: {}", error.why()?), cause);
            }
        };
        let check_failed = matches!(cause, Cause::Work | Cause::Tip { .. });
        let found = words::handed_back(&self.row.branch, &merged, &self.row.left_out, check_failed);
        self.unless_changed(|tx| {
            // With markers in a lock file, a set-up could only fail.
            if merged.conflicts.is_empty() {
                let provisioned =
                    Provisioned { lock_files: merged.lock_files.clone(), provided: slot.provided.clone() };
                checkouts.note_provisioned(tx, slot.number, &provisioned, true)?;
            }
            let stage = match cause {
                // The tip has moved on, or a merge in a whole checkout knows better.
                Cause::Conflict if merged.conflicts.is_empty() => Stage::Joined,
                _ => Stage::Refused { refusal: Refusal { text: format!("{text}\n{found}"), cause } },
            };
            tx.set_stage(&task.id, &stage)
        })
    }

    async fn merge_tip(&self, task: &Task, slot: &Slot) -> Result<Merged, WorkError> {
        let (checkouts, scope) = (self.checkouts, Scope::Slot(slot.number));
        let base =
            self.row.work.as_ref().ok_or_else(|| WorkError::Failed("the work was never saved".into()))?.base.clone();
        let tip = checkouts.git(scope, Pin { task: task.id.clone(), branch: None, saved: None }).await?.tip;
        let bases = task.bases.iter().filter(|known| **known != tip.id).chain([&tip.id]);
        checkouts.store.write(|tx| tx.set_bases(&task.id, &bases.cloned().collect::<Vec<_>>()))?;
        let merge =
            MergeTip { dir: checkouts.dir(slot), task: task.id.clone(), tip, base, provided: slot.provided.clone() };
        checkouts.git(scope, merge).await
    }
}
