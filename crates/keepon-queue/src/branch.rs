//! The queue's acts on the person's repository. A host does one at a time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use keepon_git::step::{AtTip, Commit, Land, Landed, Look, Passed, Repo, Stack, Stacked};
use keepon_git::{commit_message, task_branch};
use keepon_store::{Cause, Db, Halt, Queued, Refusal, Result, Stacking, Stage, Tx};
use keepon_text::shorten;

use crate::checkouts::Checkouts;
use crate::executor::{Scope, WorkError};
use crate::sharing::Sharing;

/// The person is told when the tip has moved from under a passed task this often.
const MOVES_WORTH_A_WORD: usize = 2;
const MESSAGE_BYTES: usize = 8000;

pub(crate) struct Branch {
    checkouts: Rc<Checkouts>,
    /// Whether the waiting tasks are to be tried again.
    pub is_look_due: Cell<bool>,
    pub lands_singly: Cell<bool>,
    /// For each waiting task, what the person last heard.
    told: RefCell<HashMap<String, String>>,
}

impl Branch {
    pub fn new(checkouts: Rc<Checkouts>) -> Self {
        Self { checkouts, is_look_due: Cell::new(false), lands_singly: Cell::new(false), told: RefCell::default() }
    }

    /// `tip` is the one that fails `team.check`, where that is why.
    pub fn wait(&self, tx: &Tx, row: &Queued, why: &str, tip: Option<String>) -> Result<()> {
        let is_news = self.told.borrow_mut().insert(row.task.clone(), why.into()).as_deref() != Some(why);
        if is_news || tx.task(&row.task)?.holder.is_some() {
            tx.note(&tx.agent(row.author)?, format!("task {} cannot land yet: {why}", row.task))?;
        }
        tx.set_stage(&row.task, &Stage::Waiting { why: why.into(), tip })
    }

    pub async fn stack(&self, row: &Queued, onto: &Commit) -> Result<(), Halt> {
        let (checkouts, store) = (&self.checkouts, &self.checkouts.store);
        let Some(work) = row.work.clone() else {
            return Ok(store.write(|tx| tx.set_stage(&row.task, &Stage::Joined))?);
        };
        let (task, is_first) = (store.task(&row.task)?, store.tip(&row.branch)?.as_ref() == Some(onto));
        let texts =
            [&task.description, row.result.as_deref().unwrap_or_default()].map(|text| shorten(text, MESSAGE_BYTES));
        let message = commit_message(&task.subject, &[&texts[0], &texts[1]], &task.id);
        // A forge acts on the words of a commit that is pushed.
        let is_pushed = checkouts.repo.hub.is_some() || store.delivery(&row.branch)?.is_some();
        let message = if is_pushed { keepon_forge::inert(&message) } else { message };
        let scratch = checkouts.commands.folders.data.clone();
        let step = Stack { work, onto: (!is_first).then(|| onto.clone()), message, scratch };
        let (tip, stacked) = match checkouts.git_on(&row.branch, Scope::Branch, step).await {
            Ok(AtTip { tip, answer }) => (Some(tip), answer),
            Err(WorkError::Hung(_)) if !checkouts.repo.settings.signs => (None, Stacked::Hung),
            Err(error) => (None, Stacked::Stuck { why: error.why()? }),
        };
        let onto = tip.clone().filter(|_| is_first).unwrap_or_else(|| onto.clone());
        Ok(store.write(|tx| {
            tip.map_or(Ok(()), |tip| tx.set_tip(&row.branch, &tip))?;
            let is_as_it_was = tx.still_queued(row)? && tx.task(&task.id)?.description == task.description;
            if is_as_it_was { tx.set_stacking(&row.task, Some(&Stacking { onto, stacked })) } else { Ok(()) }
        })?)
    }

    /// Moves the branch from `from` to the rows that are landing. With `None`, only finds out whether that was done;
    /// but on a hub an earlier holder may still be about to push, so there the same landing is finished.
    pub async fn land(&self, from: Option<String>, sharing: &Sharing) -> Result<(), Halt> {
        let (checkouts, mut run) = (&self.checkouts, Vec::new());
        let rows = self.landing(&checkouts.store)?;
        let Some(repo) = rows.first().map(|row| Repo { branch: row.branch.clone(), ..checkouts.repo.clone() }) else {
            return Ok(());
        };
        for row in &rows {
            let Stage::Landing { commit, .. } = row.stage.clone() else { continue };
            let branch = checkouts.store.task(&row.task)?.branch.unwrap_or_else(|| task_branch(&row.task));
            run.push(Passed { task: row.task.clone(), commit, work: row.work.clone(), branch });
        }
        let planned = rows[0].stacking.as_ref().map(|stacking| stacking.onto.id.clone());
        let from = from.or(planned.filter(|_| repo.hub.is_some()));
        let ask = async |from| checkouts.git_for(&repo, Scope::Branch, Land { from, run: run.clone() }).await;
        let was_tried = from.is_some();
        let error = match ask(from).await {
            Ok(AtTip { answer: Landed::Away { why }, .. }) => return sharing.sit_out(&why).await,
            Ok(outcome) => return Ok(checkouts.store.write(|tx| self.record(tx, &repo.branch, outcome, was_tried))?),
            Err(error) if repo.hub.is_some() => return sharing.sit_out(&error.why()?).await,
            Err(error) => error,
        };
        let (has_hung, why) = (matches!(error, WorkError::Hung(_)), error.why()?);
        // It may have failed after it moved the branch.
        let outcome = match ask(None).await {
            Err(WorkError::Halt(halt)) => return Err(halt),
            outcome => outcome.ok().filter(|outcome| matches!(outcome.answer, Landed::Yes { .. })),
        };
        Ok(checkouts.store.write(|tx| match outcome {
            Some(outcome) => self.record(tx, &repo.branch, outcome, false),
            None => self.give_up(tx, &why, has_hung),
        })?)
    }

    fn landing(&self, db: &Db) -> Result<Vec<Queued>> {
        let rows = db.queue_of(&self.checkouts.session)?;
        Ok(rows.into_iter().filter(|row| matches!(row.stage, Stage::Landing { .. })).collect())
    }

    fn record(&self, tx: &Tx, branch: &str, AtTip { tip, answer }: AtTip<Landed>, was_tried: bool) -> Result<()> {
        tx.set_tip(branch, &tip)?;
        if matches!(answer, Landed::Yes { .. }) && self.checkouts.repo.hub.is_some() {
            tx.announce_tip(branch, &tip)?;
        }
        for (place, row) in self.landing(tx)?.iter().enumerate() {
            let Stage::Landing { commit, proof } = row.stage.clone() else { continue };
            match &answer {
                Landed::Yes { kept } => {
                    let changes = row.stacking.as_ref().is_none_or(|stacking| stacking.onto.id != commit);
                    let keeps_branch = kept.contains(&row.task);
                    tx.set_stage(&row.task, &Stage::Landed { commit: changes.then_some(commit), proof, keeps_branch })?;
                    self.is_look_due.set(true);
                }
                Landed::Away { .. } => {}
                _ if row.withdrawn => tx.leave_queue(&row.task)?,
                Landed::Blocked { task, why } if *task == row.task => self.wait(tx, row, why, None)?,
                Landed::Blocked { .. } => tx.set_stage(&row.task, &Stage::InLine)?,
                Landed::No => {
                    tx.set_stage(&row.task, &Stage::InLine)?;
                    // A landing that was never begun can be made as it was planned.
                    if was_tried {
                        tx.set_stacking(&row.task, None)?;
                        self.tell_of_moves(tx, row, place == 0)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn tell_of_moves(&self, tx: &Tx, row: &Queued, is_first: bool) -> Result<()> {
        let moves = tx.count_move(&row.task)?;
        let text = format!(
            "{} has moved {moves} times while task {} was checked, so it is checked again. It lands once the branch rests \
             for the time of one check; to go on committing, give the team a `team.branch` of its own",
            row.branch, row.task
        );
        let is_worth_it = is_first && moves >= MOVES_WORTH_A_WORD && moves.is_power_of_two();
        if is_worth_it { tx.note(&tx.agent(row.author)?, text) } else { Ok(()) }
    }

    fn give_up(&self, tx: &Tx, why: &str, has_hung: bool) -> Result<()> {
        let rows = self.landing(tx)?;
        let is_unclear = has_hung && rows.len() > 1 && !self.lands_singly.replace(true);
        for row in &rows {
            let refusal = Refusal { text: format!("Git could not land it: {why}"), cause: Cause::Work };
            match () {
                () if row.withdrawn => tx.leave_queue(&row.task)?,
                () if is_unclear => tx.set_stage(&row.task, &Stage::InLine)?,
                // To try it again after each landing would hold the queue up as long each time.
                () if has_hung => tx.set_stage(&row.task, &Stage::Refused { refusal })?,
                () => self.wait(tx, row, why, None)?,
            }
        }
        Ok(())
    }

    /// Puts each waiting task back in line that nothing is in the way of now. No check is spent on the others.
    pub async fn look(&self, branch: &str, rows: &[Queued]) -> Result<(), Halt> {
        let checkouts = &self.checkouts;
        let works = rows.iter().filter_map(|row| row.work.clone()).collect();
        let AtTip { tip, answer } = match checkouts.git_on(branch, Scope::Branch, Look(works)).await {
            Ok(found) => found,
            // They wait on, and the next look may do better.
            Err(error) => return error.why().map(drop),
        };
        Ok(checkouts.store.write(|tx| {
            tx.set_tip(branch, &tip)?;
            for (row, obstacle) in rows.iter().filter(|row| row.work.is_some()).zip(answer) {
                match (&row.stage, obstacle) {
                    _ if !tx.still_queued(row)? => {}
                    (Stage::Waiting { tip: Some(failing), .. }, _) if *failing == tip.id => {}
                    (Stage::Waiting { why: old, .. }, Some(why)) if *old == why => {}
                    (_, Some(why)) => self.wait(tx, row, &why, None)?,
                    (_, None) => tx.line_up(&row.task)?,
                }
            }
            Ok::<_, keepon_store::Error>(())
        })?)
    }
}
