//! Keeps each agent's clone in step with the task that it holds: opened and set up before, saved after.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use keepon_git::step::{Adopt, Open, Pack, Packed, Parcel, Pin, Receive, Received, Repair, Unpin};
use keepon_git::task_branch;
use keepon_jobs::Spec;
use keepon_review::Findings;
use keepon_store::{Agent, AgentId, Db, Halt, Job, JobKind, Kind, News, Result, Slot, SlotStage, Status, Task, Tx};
use keepon_text::shorten;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::checkouts::Checkouts;
use crate::delivery::routes;
use crate::executor::{Contents, Scope, WorkError};

/// How many slots an agent tries before it gives its task back.
const TRIES: usize = 3;
/// After this many failures in a row among all agents the cause is common, and each gives up at its first.
const HOPELESS: usize = 8;
/// The fact that holds a notice, and its id, which the agent must have read before it hands its work in.
const MUST_READ: &str = "must read";

pub(crate) struct Clones {
    checkouts: Rc<Checkouts>,
    turns: RefCell<HashMap<AgentId, Arc<Mutex<()>>>>,
    failures_in_a_row: Cell<usize>,
    /// The agents for whom this host could make no clone, each with the reason.
    pub benched: RefCell<BTreeMap<AgentId, String>>,
}

/// What an agent's slot needs next.
enum Need {
    Slot,
    Adopt(Slot),
    PutAway(Slot),
    Open(Slot, Task),
    SetUp(Slot, Task),
    Repair(Slot, Task),
}

impl Clones {
    pub fn new(checkouts: Rc<Checkouts>) -> Self {
        Self { checkouts, turns: RefCell::default(), failures_in_a_row: Cell::new(0), benched: RefCell::default() }
    }

    /// The agent's own loop and the queue take turns at its clone.
    pub async fn turn(&self, agent: AgentId) -> OwnedMutexGuard<()> {
        let turn = Arc::clone(self.turns.borrow_mut().entry(agent).or_default());
        turn.lock_owned().await
    }

    fn need(&self, agent: &Agent) -> Result<Option<Need>> {
        let (store, executor) = (&self.checkouts.store, &self.checkouts.executor);
        let mut held = store.held_tasks(agent.id)?;
        let Some(slot) = store.slot_of(agent.id)? else { return Ok((!held.is_empty()).then_some(Need::Slot)) };
        held.retain(|task| slot.task.as_ref().is_none_or(|id| *id == task.id));
        Ok(match (held.into_iter().next(), &slot.stage) {
            (None, _) if slot.task.is_none() => None,
            (_, SlotStage::Worktree) => Some(Need::Adopt(slot)),
            (None, _) => Some(Need::PutAway(slot)),
            (Some(task), SlotStage::Closed) => Some(Need::Open(slot, task)),
            (Some(task), SlotStage::SetUpDue { .. }) => Some(Need::SetUp(slot, task)),
            (Some(task), SlotStage::Ready) => {
                (executor.contents(slot.number) != Contents::Clone).then_some(Need::Repair(slot, task))
            }
        })
    }

    /// Runs before each of an agent's decisions, and nearly always finds nothing to do.
    pub async fn prepare(&self, agent: &Agent) -> Result<(), Halt> {
        if self.need(agent)?.is_none() {
            return Ok(());
        }
        let _turn = self.turn(agent.id).await;
        Box::pin(self.make_fit(agent)).await
    }

    /// Afterwards the agent holds no task, or has that task's clone. The caller has the turn.
    pub async fn make_fit(&self, agent: &Agent) -> Result<(), Halt> {
        let mut failures = 0;
        while let Some(need) = self.need(agent)? {
            let (outcome, slot, task) = match need {
                Need::Open(slot, task) => (self.open(&slot, &task).await, slot, task),
                Need::SetUp(slot, task) => (self.set_up(agent, &slot).await, slot, task),
                Need::Slot => {
                    self.lease_late(agent)?;
                    continue;
                }
                Need::Adopt(slot) => {
                    self.adopt(&slot).await?;
                    continue;
                }
                Need::PutAway(slot) => {
                    self.put_away(slot.number).await?;
                    continue;
                }
                Need::Repair(slot, task) => {
                    self.repair(agent, &slot, &task).await?;
                    continue;
                }
            };
            match outcome {
                Ok(()) if self.checkouts.store.slot(slot.number)?.stage == SlotStage::Ready => {
                    self.failures_in_a_row.set(0)
                }
                Ok(()) => {}
                Err(error) => {
                    let why = error.why()?;
                    failures += 1;
                    self.failures_in_a_row.update(|count| count + 1);
                    self.checkouts.store.write(|tx| self.set_aside(tx, agent, &slot, &task.id, &why, failures))?;
                }
            }
        }
        Ok(())
    }

    /// For an agent that has been told of its task without this slot.
    fn lease_late(&self, agent: &Agent) -> Result<()> {
        self.checkouts.store.write(|tx| {
            let dir = self.checkouts.dir(&tx.lease_slot(agent)?);
            let text = format!(
                "From now on you work on your task in the clone {}: your commands and relative paths go there.",
                dir.display()
            );
            match agent.kind {
                Kind::Teammate => tx.post_quietly(agent.id, &News::notice(text)),
                _ => insist(tx, agent, &format!("{text} It lacks what is uncommitted in the project folder. If that is part of your task, make it again there, and take it out of the project folder.")),
            }
        })
    }

    async fn open(&self, slot: &Slot, task: &Task) -> Result<(), WorkError> {
        let (checkouts, scope, id) = (&self.checkouts, Scope::Slot(slot.number), &task.id);
        checkouts.forget_setup_if_empty(slot)?;
        checkouts.store.write(|tx| tx.set_slot_task(slot.number, Some(id)))?;
        routes::cut(checkouts, scope, id).await?;
        let branch = task.branch.clone().unwrap_or_else(|| task_branch(id));
        let pinned = checkouts
            .git(scope, Pin { task: id.clone(), branch: Some(branch.clone()), saved: task.saved.clone() })
            .await?;
        let bases = match &pinned.work {
            None => vec![pinned.tip.id.clone()],
            Some(_) if task.bases.is_empty() => pinned.bases,
            Some(_) => task.bases.clone(),
        };
        checkouts.store.write(|tx| {
            tx.set_bases(id, &bases)?;
            tx.set_branch(id, pinned.work.as_ref().map(|_| branch.as_str()))
        })?;
        let start = pinned.work.clone().unwrap_or(pinned.tip.id);
        let open = Open { dir: checkouts.dir(slot), task: id.clone(), start, provisions: checkouts.provisions(slot) };
        let provisioned = checkouts.git(scope, open).await?;
        Ok(checkouts
            .store
            .write(|tx| checkouts.note_provisioned(tx, slot.number, &provisioned, pinned.work.is_some()))?)
    }

    async fn set_up(&self, agent: &Agent, slot: &Slot) -> Result<(), WorkError> {
        match self.checkouts.set_up(slot.number, agent.into()).await {
            // The task's own work may be the cause, and only an agent in the clone can mend that.
            Err(WorkError::SetUp(why)) if matches!(slot.stage, SlotStage::SetUpDue { holds_work: true, .. }) => {
                Ok(self.checkouts.store.write(|tx| {
                    tx.set_slot_stage(slot.number, &SlotStage::Ready)?;
                    tx.post_quietly(agent.id, &News::notice(format!("In your clone, {why}")))
                })?)
            }
            other => other,
        }
    }

    /// It costs no attempt. The agent tries another slot, or gives its task back: it must not work in the project folder.
    fn set_aside(&self, tx: &Tx, agent: &Agent, slot: &Slot, task: &str, why: &str, failures: usize) -> Result<()> {
        let why = shorten(why, 3000);
        tx.set_slot_aside(slot.number, &why)?;
        tx.set_slot_stage(slot.number, &SlotStage::Closed)?;
        tx.note(agent, format!("the checkout {} is set aside: {why}", self.checkouts.dir(slot).display()))?;
        let task = tx.task(task)?;
        let tries = if self.failures_in_a_row.get() >= HOPELESS { 1 } else { TRIES };
        if failures < tries || task.holder != Some(agent.id) {
            return Ok(());
        }
        // Else one task whose work cannot be checked out would bench every teammate in turn.
        if task.branch.is_some() && failures >= TRIES {
            return tx.give_up(
                &task.id,
                Status::Failed,
                None,
                Some(&format!("Its earlier work cannot be checked out: {why}")),
            );
        }
        self.benched.borrow_mut().insert(agent.id, why.clone());
        tx.release_task(&task, None, &format!("No clone could be made for {}: {why}", agent.name))
    }

    async fn repair(&self, agent: &Agent, slot: &Slot, task: &Task) -> Result<(), Halt> {
        let checkouts = &self.checkouts;
        if checkouts.executor.contents(slot.number) == Contents::Nothing {
            return Ok(checkouts.store.write(|tx| close_as_lost(tx, agent, slot.number))?);
        }
        let repair = Repair { dir: checkouts.dir(slot), task: task.id.clone(), provided: slot.provided.clone() };
        match checkouts.git(Scope::Slot(slot.number), repair).await {
            Ok(()) => Ok(checkouts.store.write(|tx| {
                let text = "Your clone's .git was gone, and has been made again. Your files are as they were, but not committed.";
                tx.post_quietly(agent.id, &News::notice(text))
            })?),
            Err(error) => self.abandon(slot, &error.why()?),
        }
    }

    /// Turns a worktree that keepon 0.1 left into a clone.
    async fn adopt(&self, slot: &Slot) -> Result<(), Halt> {
        let (checkouts, store) = (&self.checkouts, &self.checkouts.store);
        self.stop_jobs_in(slot, |job| job.kind == JobKind::Check).await?;
        let task = slot.task.as_ref().map(|id| store.task(id)).transpose()?;
        let (has_landed, copy) =
            (task.as_ref().is_some_and(|task| task.commit.is_some()), checkouts.commands.settings.team.copy.clone());
        let adopt = Adopt { dir: checkouts.dir(slot), task: slot.task.clone(), has_landed, copy };
        let adopted = match checkouts.git(Scope::Slot(slot.number), adopt).await {
            Ok(adopted) => adopted,
            Err(error) => return self.abandon(slot, &error.why()?),
        };
        Ok(store.write(|tx| {
            tx.set_provided(slot.number, &adopted.provided)?;
            tx.set_slot_stage(slot.number, if adopted.holds_work { &SlotStage::Ready } else { &SlotStage::Closed })?;
            let Some(task) = task else { return Ok(()) };
            tx.set_bases(&task.id, &adopted.bases)?;
            match task.holder.filter(|&holder| adopted.was_deleted && slot.agent == Some(holder)) {
                Some(holder) => close_as_lost(tx, &tx.agent(holder)?, slot.number),
                None => Ok(()),
            }
        })?)
    }

    /// Commits what is in the clone, and brings it to the person's repository. A refusal names unmended conflicts.
    pub async fn save(
        &self,
        slot: &Slot,
        task: &Task,
        is_finished: bool,
    ) -> Result<Result<(Parcel, Option<Findings>), Vec<String>>, WorkError> {
        let (checkouts, scope, dir) = (&self.checkouts, Scope::Slot(slot.number), self.checkouts.dir(slot));
        let (id, bases, provided) = (task.id.clone(), task.bases.clone(), slot.provided.clone());
        let parcel = match checkouts
            .git(scope, Pack { dir: dir.clone(), task: id.clone(), bases, provided, is_finished })
            .await?
        {
            Packed::Parcel(parcel) => parcel,
            Packed::Unmended(files) => return Ok(Err(files)),
        };
        let policy = is_finished.then(|| checkouts.policy(Some(task))).transpose()?;
        let Received { branch, findings } =
            checkouts.git(scope, Receive { dir, task: id, parcel: parcel.clone(), policy }).await?;
        checkouts.store.write(|tx| tx.set_saved(&task.id, branch.as_deref(), &parcel.work.head.id))?;
        Ok(Ok((parcel, findings)))
    }

    /// Frees a slot of a task that its agent no longer holds. All that has not landed stays on the task's branch.
    pub async fn put_away(&self, number: u32) -> Result<(), Halt> {
        let (checkouts, store) = (&self.checkouts, &self.checkouts.store);
        self.stop_jobs_in(&store.slot(number)?, |_| true).await?;
        if store.slot(number)?.stage == SlotStage::Worktree {
            self.adopt(&store.slot(number)?).await?;
        }
        let slot = store.slot(number)?;
        let Some(task) = slot.task.as_ref().map(|id| store.task(id)).transpose()? else { return Ok(()) };
        let is_in_hand = task.commit.is_some() || store.queued(&task.id)?.is_some();
        if slot.stage == SlotStage::Ready
            && !is_in_hand
            && checkouts.executor.contents(number) != Contents::Nothing
            && let Err(error) = self.save(&slot, &task, false).await
        {
            self.abandon(&slot, &error.why()?)?;
        }
        // A pin that stays does no harm, and `keepon gc` takes it.
        if !is_in_hand
            && let Err(WorkError::Halt(halt)) = checkouts.git(Scope::Slot(number), Unpin::Only(vec![task.id])).await
        {
            return Err(halt);
        }
        Ok(store
            .write(|tx| tx.set_slot_task(number, None).and_then(|()| tx.set_slot_stage(number, &SlotStage::Closed)))?)
    }

    /// Git cannot save what is in the slot, so its files are kept as they are, somewhere else.
    fn abandon(&self, slot: &Slot, why: &str) -> Result<(), Halt> {
        let (checkouts, dir) = (&self.checkouts, self.checkouts.dir(slot));
        let moved = checkouts.executor.move_away(slot.number);
        let kept = moved.map_err(|error| {
            Halt::failed(format!(
                "{} holds work that git cannot save ({why}), and cannot be moved: {error}",
                dir.display()
            ))
        })?;
        let text = format!(
            "git could not save what was in {}, so its files are kept in {}: {why}",
            dir.display(),
            kept.display()
        );
        Ok(checkouts.store.write(|tx| {
            tx.note(&tx.lead(&checkouts.session)?, &text)?;
            tx.set_slot_stage(slot.number, &SlotStage::Closed)?;
            let Some(task) = slot.task.as_ref().map(|id| tx.task(id)).transpose()? else { return Ok(()) };
            tx.add_note(&task.id, Some(&text))?;
            task.holder.map_or(Ok(()), |holder| insist(tx, &tx.agent(holder)?, &text))
        })?)
    }

    /// Stops the `chosen` jobs that the slot's agent and its subagents run there, with no news that would wake them.
    pub async fn stop_jobs_in(&self, slot: &Slot, chosen: impl Fn(&Job) -> bool) -> Result<(), Halt> {
        let (store, dir, mut jobs) = (&self.checkouts.store, self.checkouts.dir(slot), Vec::new());
        for member in slot.agent.map(|agent| store.family(agent)).transpose()?.unwrap_or_default() {
            for job in store.live_jobs_of(&store.agent(member)?)?.into_iter().filter(&chosen) {
                if store.job_spec::<Spec>(job.id)?.cwd.starts_with(&dir) {
                    jobs.push(job);
                }
            }
        }
        self.checkouts.commands.jobs.stop_quietly(&jobs).await
    }
}

fn close_as_lost(tx: &Tx, agent: &Agent, number: u32) -> Result<()> {
    tx.set_slot_stage(number, &SlotStage::Closed)?;
    insist(
        tx,
        agent,
        "Your clone was deleted, and has been made again from what you last handed in. Check what is missing.",
    )
}

/// Posts a notice without which the agent would hand in less than it believes.
fn insist(tx: &Tx, agent: &Agent, text: &str) -> Result<()> {
    tx.post_quietly(agent.id, &News::notice(text))?;
    tx.set_fact(agent.id, MUST_READ, &(tx.last_letter()?, text))
}

/// Such a notice, if the agent has yet to read it.
pub(crate) fn unread_warning(db: &Db, agent: AgentId) -> Result<Option<String>> {
    let Some((letter, text)) = db.fact::<(i64, String)>(agent, MUST_READ)? else { return Ok(None) };
    Ok(db.unread(agent)?.iter().any(|unread| unread.id == letter).then_some(text))
}
