//! Runs one check in a checkout of the queue's own, and stores its verdict.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use keepon_commands::{Check, CheckOutcome};
use keepon_git::step::Show;
use keepon_store::{CheckVerdict, Checking, Halt, Owner, Result, Slot, SlotStage, Stage, Tx};
use keepon_text::shorten;

use crate::checkouts::Checkouts;
use crate::executor::{Contents, Scope, WorkError};
use crate::words;

/// A tree that cannot be prepared in this many checkouts is itself the cause.
const TRIES: usize = 3;

pub(crate) struct Lanes {
    checkouts: Rc<Checkouts>,
    /// For each tree, the checkouts that it could not be prepared in.
    failures: RefCell<HashMap<String, usize>>,
}

impl Lanes {
    pub fn new(checkouts: Rc<Checkouts>) -> Self {
        Self { checkouts, failures: RefCell::default() }
    }

    /// Goes on from wherever the slot's check stands.
    pub async fn check(&self, number: u32) -> Result<(), Halt> {
        let (checkouts, slot) = (&self.checkouts, self.checkouts.store.slot(number)?);
        let Some(check) = &slot.checking else { return Ok(()) };
        let outcome = self.run(&slot, check).await;
        // What it has left running must not meet the next check.
        self.stop_jobs(&format!("slot {number} check ")).await?;
        let (has_hung, why) = match outcome {
            Ok(Some(outcome)) => return self.finish(&slot, |tx| self.record(tx, check, &outcome)),
            Ok(None) if self.count_failure(check) < TRIES => return self.finish(&slot, |tx| self.unstack(tx)),
            Ok(None) => return self.finish(&slot, |tx| self.fail(tx, check, "Its commit is gone.".into())),
            // It has worked with other trees.
            Err(WorkError::SetUp(why)) if slot.set_up.is_some() => {
                return self.finish(&slot, |tx| self.fail(tx, check, why));
            }
            Err(error) => (matches!(error, WorkError::Hung(_)), error.why()?),
        };
        let tries = self.count_failure(check);
        self.finish(&slot, |tx| {
            let text = format!("the checkout {} is set aside: {}", checkouts.dir(&slot).display(), shorten(&why, 3000));
            tx.note(&tx.lead(&checkouts.session)?, text)?;
            tx.set_slot_aside(number, &why)?;
            if has_hung || tries >= TRIES {
                self.fail(tx, check, format!("It could not be prepared: {why}"))
            } else {
                Ok(())
            }
        })
    }

    fn count_failure(&self, check: &Checking) -> usize {
        *self.failures.borrow_mut().entry(check.commit.tree.clone()).and_modify(|count| *count += 1).or_insert(1)
    }

    /// `None` if the commit is gone.
    async fn run(&self, slot: &Slot, check: &Checking) -> Result<Option<CheckOutcome>, WorkError> {
        let (checkouts, number, owner) = (&self.checkouts, slot.number, Owner::host(&self.checkouts.session));
        if slot.stage == SlotStage::Closed {
            checkouts.forget_setup_if_empty(slot)?;
            let show = Show {
                dir: checkouts.dir(slot),
                commit: check.commit.id.clone(),
                branch: None,
                provisions: checkouts.provisions(slot),
            };
            let Some(provisioned) = checkouts.git(Scope::Slot(number), show).await? else { return Ok(None) };
            checkouts.store.write(|tx| checkouts.note_provisioned(tx, number, &provisioned, true))?;
        }
        checkouts.set_up(number, owner).await?;
        let (place, mode) = (&checkouts.commands.folders.in_slot(number), checkouts.commands.mode(&checkouts.session)?);
        let key = format!("slot {number} check {:x}", check.serial);
        let outcome = checkouts
            .executor
            .check(Check { command: &check.command, place, mode, is_setup: false }, owner, &key)
            .await?;
        match !outcome.passed() && checkouts.executor.contents(number) == Contents::Nothing {
            true => Err(WorkError::Failed("it was deleted during a check".into())),
            false => Ok(Some(outcome)),
        }
    }

    fn finish(&self, slot: &Slot, work: impl FnOnce(&Tx) -> Result<()>) -> Result<(), Halt> {
        Ok(self.checkouts.store.write(|tx| {
            // Else it is being stopped, and that frees the slot.
            if tx.slot(slot.number)?.checking != slot.checking {
                return Ok(());
            }
            tx.set_checking(slot.number, None)?;
            work(tx)
        })?)
    }

    fn record(&self, tx: &Tx, check: &Checking, outcome: &CheckOutcome) -> Result<()> {
        let flaky = match tx.check_verdict(check.key())? {
            Some(CheckVerdict::Failed { output, .. }) => Some(output),
            Some(CheckVerdict::Passed { .. }) | None => None,
        };
        if !outcome.passed() {
            return self.record_failure(tx, check, outcome.report.clone(), check.is_second);
        }
        if flaky.is_some() {
            let text = format!("the check `{}` is flaky: it failed, and then passed on the same files", check.command);
            tx.note(&tx.lead(&self.checkouts.session)?, text)?;
        }
        tx.set_check_verdict(check.key(), &CheckVerdict::Passed { flaky })
    }

    fn fail(&self, tx: &Tx, check: &Checking, why: String) -> Result<()> {
        self.record_failure(tx, check, why, true)
    }

    fn record_failure(&self, tx: &Tx, check: &Checking, output: String, is_certain: bool) -> Result<()> {
        let checkouts = &self.checkouts;
        let is_the_tip = tx.tip(checkouts.branch())?.is_some_and(|tip| tip.tree == check.commit.tree);
        if is_the_tip && !check.is_second && checkouts.commands.settings.team.check.as_ref() == Some(&check.command) {
            tx.note(&tx.lead(&checkouts.session)?, words::tip_fails(checkouts.branch(), &output, &checkouts.lacking))?;
        }
        tx.set_check_verdict(check.key(), &CheckVerdict::Failed { output, is_certain })
    }

    /// The person's `git gc` deletes candidates, since no ref leads to them.
    fn unstack(&self, tx: &Tx) -> Result<()> {
        let rows = tx.queue_of(&self.checkouts.session)?;
        rows.iter().filter(|row| row.stage == Stage::InLine).try_for_each(|row| tx.set_stacking(&row.task, None))
    }

    /// Ends the slot's check with no verdict.
    pub async fn stop(&self, number: u32) -> Result<(), Halt> {
        self.stop_jobs(&format!("slot {number} ")).await?;
        Ok(self.checkouts.store.write(|tx| tx.set_checking(number, None))?)
    }

    async fn stop_jobs(&self, keys: &str) -> Result<(), Halt> {
        self.checkouts.commands.jobs.stop(&self.checkouts.store.live_jobs_named(keys)?).await
    }
}
