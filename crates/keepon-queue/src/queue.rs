//! The queue as its host sees it: each round stores what `next` decides, and names the acts that take time.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use keepon_commands::Commands;
use keepon_git::step::{Commit, Stacked, Uncommitted};
use keepon_store::{
    Agent, AgentId, Cause, CheckVerdict, Checking, Error, Halt, Judgement, Queued, Refusal, Result, Review, SlotStage,
    Stage, Status, Task, Tx,
};

use crate::branch::Branch;
use crate::checkouts::Checkouts;
use crate::clones::Clones;
use crate::delivery::{Deliveries, Errand, routes};
use crate::executor::{Executor, Scope};
use crate::facts::Line;
use crate::handover::Handover;
use crate::lane::Lanes;
use crate::next::{Facts, Fault, Known, Next, Target, next};
use crate::review_material::ReviewMaterial;
use crate::sharing::Sharing;
use crate::{gate, words};

pub struct Queue {
    checkouts: Rc<Checkouts>,
    clones: Clones,
    lanes: Lanes,
    branch: Branch,
    pub deliveries: Deliveries,
    sharing: Sharing,
    is_starting: Cell<bool>,
}

/// Something for [`Queue::perform`]. The same value is named in each round for as long as it is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    Collect {
        task: String,
        place: i64,
    },
    HandBack {
        task: String,
        place: i64,
    },
    Check {
        slot: u32,
        serial: u64,
    },
    StopCheck {
        slot: u32,
    },
    /// For the branch of this name.
    Deliver(String, Errand),
    /// These are named once, and no other of them is until they have ended.
    Branch(BranchAct),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BranchAct {
    Stack {
        task: String,
        onto: Commit,
    },
    Land {
        from: Option<String>,
    },
    Look,
    TakeIn {
        branch: String,
        checked: Option<String>,
    },
    /// On a hub: push and fetch what the machines share.
    Share,
}

impl Queue {
    /// Finds out whether tasks can land on `branch`. A refusal names the way out. `hooks` are the project's commands.
    pub async fn open(
        commands: Rc<Commands>,
        executor: Rc<dyn Executor>,
        session: &str,
        branch: String,
        hooks: Vec<String>,
    ) -> Result<Self, Halt> {
        let checkouts = match Checkouts::inspect(commands, executor, session, branch, hooks).await {
            Ok(checkouts) => Rc::new(checkouts),
            Err(error) => return Err(Error::Refused(error.why()?).into()),
        };
        let share = || Rc::clone(&checkouts);
        let (clones, lanes, branch) = (Clones::new(share()), Lanes::new(share()), Branch::new(share()));
        let (deliveries, sharing) = (Deliveries::new(share()), Sharing::new(share()));
        let queue = Self { checkouts, clones, lanes, branch, deliveries, sharing, is_starting: Cell::new(true) };
        queue.checkouts.store.write(|tx| queue.start_afresh(tx))?;
        Ok(queue)
    }

    /// The person may have mended anything since the last host.
    fn start_afresh(&self, tx: &Tx) -> Result<()> {
        tx.forget_failed_checks()?;
        tx.forgive_slots()?;
        tx.queue_of(&self.checkouts.session)?.iter().try_for_each(|row| self.take_up(tx, row))
    }

    /// Goes on with a row that another host has left, of this session or one that it has been adopted from.
    pub fn take_up(&self, tx: &Tx, row: &Queued) -> Result<()> {
        self.retry_waiting();
        match (&row.stage, &row.work) {
            (Stage::Waiting { .. }, None) => tx.set_stage(&row.task, &Stage::Joined),
            (Stage::Waiting { tip: Some(_), .. }, Some(_)) => tx.line_up(&row.task),
            // Its question stayed on another machine.
            (Stage::Asking { question }, _) if !tx.is_open_question(*question)? => {
                gate::admit(&self.checkouts, tx, row, tx.review(&row.task)?.unwrap_or_default())
            }
            _ => Ok(()),
        }
    }

    /// Has each waiting task tried again in the next round, with no model call.
    pub fn retry_waiting(&self) {
        self.branch.is_look_due.set(true);
    }

    pub fn branch(&self) -> &str {
        self.checkouts.branch()
    }

    /// Settles which branch a task lands on, as `agent` takes it.
    pub fn route(&self, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
        routes::route(&self.checkouts, tx, agent, task)
    }

    /// The changes in the project folder that clones do not see.
    pub async fn uncommitted(&self) -> Result<Vec<String>, Halt> {
        match self.checkouts.git(Scope::Nothing, Uncommitted).await {
            Ok(changed) => Ok(changed),
            Err(error) => Err(Error::Refused(error.why()?).into()),
        }
    }

    /// Makes the agent's clone fit for the task that it holds, or saves the work of one that it no longer does.
    pub async fn prepare(&self, agent: &Agent) -> Result<(), Halt> {
        self.clones.prepare(agent).await
    }

    pub fn review_material(&self) -> ReviewMaterial<'_> {
        ReviewMaterial(&self.checkouts)
    }

    /// The row's reviewer has ended.
    pub fn take_judgement(&self, tx: &Tx, row: &Queued, judgement: Judgement) -> Result<()> {
        let review = Review { judgement: Some(judgement), ..tx.review(&row.task)?.unwrap_or_default() };
        gate::admit(&self.checkouts, tx, row, review)
    }

    /// Why no clone could be made for the agent, if this host has given up on that.
    pub fn why_benched(&self, agent: AgentId) -> Option<String> {
        self.clones.benched.borrow().get(&agent).cloned()
    }

    /// Frees the slots of a session that has no host, or just the one with the task `only`.
    pub async fn clear_up_after(&self, session: &str, only: Option<&str>) -> Result<(), Halt> {
        for slot in self.checkouts.store.slots()?.iter().filter(|slot| slot.session.as_deref() == Some(session)) {
            if slot.checking.is_some() && only.is_none() {
                self.lanes.stop(slot.number).await?;
            } else if slot.task.as_deref().is_some_and(|task| only.is_none_or(|only| only == task)) {
                self.clones.put_away(slot.number).await?;
            }
        }
        Ok(())
    }

    /// The host ends. A check that no task waits for is stopped, and any other is left to be collected.
    pub async fn close(&self) -> Result<(), Halt> {
        let (store, session) = (&self.checkouts.store, &self.checkouts.session);
        if !store.queue_of(session)?.iter().any(|row| row.stage.moves()) {
            for lane in store.checking_slots()?.iter().filter(|lane| lane.session.as_ref() == Some(session)) {
                self.lanes.stop(lane.number).await?;
            }
        }
        Ok(())
    }

    /// On a hub, the host ends and others will take its tasks: their work so far is pushed, and spent refs are cleared.
    pub async fn leave_work_to_others(&self) -> Result<(), Halt> {
        let (store, session) = (&self.checkouts.store, &self.checkouts.session);
        for slot in store
            .slots()?
            .iter()
            .filter(|slot| slot.session.as_ref() == Some(session) && slot.stage == SlotStage::Ready)
        {
            let Some(task) = slot.task.as_ref().map(|id| store.task(id)).transpose()? else { continue };
            // To commit in a clone that has been handed back would hide the markers of a conflict from the next hand-in.
            if task.commit.is_none() && store.queued(&task.id)?.is_none() && task.bases.len() < 2 {
                self.clones.save(slot, &task, false).await.map(drop).or_else(|error| error.why().map(drop))?;
            }
        }
        self.sharing.share(true).await.map(drop)
    }

    /// The task waits until the person has mended this `tip`.
    pub fn wait_for_the_tip(&self, tx: &Tx, row: &Queued, tip: &str) -> Result<()> {
        let why = "`team.check` fails on the branch itself, without this task. Mend the branch";
        self.branch.wait(tx, row, why, Some(tip.into()))
    }

    /// `is_busy`: an [`Act::Branch`] is under way.
    pub fn round(&self, tx: &Tx, is_busy: bool) -> Result<Vec<Act>> {
        let (session, mut acts) = (&self.checkouts.session, Vec::new());
        for row in tx.queue_of(session)?.iter().filter(|row| !row.stage.is_past_recall()) {
            let branch = self.checkouts.branch_for(tx, &row.task)?;
            if branch != row.branch {
                tx.redirect_queued(&row.task, &branch)?;
            }
        }
        let hub = tx.hub()?;
        hub.as_ref().map_or(Ok(()), |hub| self.sharing.yield_checks(tx, hub))?;
        let wants = self.deliveries.round(tx)?;
        acts.extend(wants.errand.map(|(branch, errand)| Act::Deliver(branch, errand)));
        let take_in = wants.take_in.filter(|_| !is_busy);
        let mut on_branch = take_in.map(|(branch, checked)| BranchAct::TakeIn { branch, checked });
        for branch in self.branches(tx)? {
            let is_held = is_busy || on_branch.is_some() || wants.held.contains(&branch);
            on_branch = on_branch.or(self.advance(tx, &branch, is_held)?);
        }
        if hub.is_some() && !is_busy {
            if matches!(on_branch, Some(BranchAct::Land { .. })) && !self.sharing.may_land(tx)? {
                on_branch = None;
            }
            // A host that has much to stack must not keep the others waiting for what it has stacked.
            if !matches!(on_branch, Some(BranchAct::Land { .. })) && self.sharing.has_errands(tx)? {
                on_branch = Some(BranchAct::Share);
            }
        }
        let rows = tx.queue_of(session)?;
        if !is_busy && on_branch.is_none() && self.branch.is_look_due.take() && rows.iter().any(is_waiting) {
            on_branch = Some(BranchAct::Look);
        }
        acts.extend(on_branch.map(Act::Branch));
        acts.extend(rows.into_iter().filter_map(|Queued { task, place, stage, .. }| match stage {
            Stage::Joined => Some(Act::Collect { task, place }),
            Stage::Returning { .. } => Some(Act::HandBack { task, place }),
            _ => None,
        }));
        for lane in tx.checking_slots()?.into_iter().filter(|lane| lane.session.as_ref() == Some(session)) {
            match (lane.checking, &hub) {
                (Some(check), _) if check.is_stopping => acts.push(Act::StopCheck { slot: lane.number }),
                (Some(check), Some(hub)) if !self.sharing.may_check(tx, hub, &check)? => {}
                (check, _) => acts.extend(check.map(|check| Act::Check { slot: lane.number, serial: check.serial })),
            }
        }
        Ok(acts)
    }

    /// Those that have a line or a check: the one with the oldest task first.
    fn branches(&self, tx: &Tx) -> Result<Vec<String>> {
        let lined = tx.queue_of(&self.checkouts.session)?.into_iter().map(|row| row.branch);
        let checked = tx.checking_slots()?.into_iter().filter_map(|lane| lane.checking?.line);
        let mut seen = HashSet::new();
        Ok(lined.chain(checked).chain([self.branch().into()]).filter(|branch| seen.insert(branch.clone())).collect())
    }

    /// Stores all that `next` decides for one branch's line, and names the act on the branch that it wants.
    fn advance(&self, tx: &Tx, branch: &str, is_busy: bool) -> Result<Option<BranchAct>> {
        let mut on_branch = None;
        while let Some(line) = Line::read(&self.checkouts, tx, branch)? {
            let facts = self.facts(tx, &line, is_busy || on_branch.is_some())?;
            match next(&facts) {
                Next::Rest => break,
                Next::Settle => on_branch = Some(BranchAct::Land { from: None }),
                Next::Land(count) => on_branch = Some(begin_landing(tx, &line, count)?),
                Next::Stack { place, onto } => {
                    on_branch = Some(BranchAct::Stack { task: line.rows[place].0.task.clone(), onto })
                }
                Next::Refuse(fault) => self.refuse(tx, &line, fault)?,
                Next::Check(target) => self.start_check(tx, &line, target, false)?,
                Next::CheckAgain(target) => self.start_check(tx, &line, target, true)?,
                Next::Stop(place) => {
                    let lane = &line.lanes[place];
                    tx.set_checking(
                        lane.number,
                        lane.checking.clone().map(|check| Checking { is_stopping: true, ..check }).as_ref(),
                    )?;
                }
            }
        }
        Ok(on_branch)
    }

    fn facts(&self, tx: &Tx, line: &Line, is_busy: bool) -> Result<Facts> {
        let facts = line.facts(&self.checkouts, tx)?;
        let is_the_base = line.branch == self.branch();
        self.is_starting.set(self.is_starting.get() && (facts.on_tip == Known::Nothing || !is_the_base));
        let wants_tip_checked = self.is_starting.get()
            && is_the_base
            && !tx.tasks_of(&self.checkouts.session, Status::InProgress)?.is_empty();
        Ok(Facts { wants_tip_checked, is_busy, lands_singly: self.branch.lands_singly.get(), ..facts })
    }

    fn start_check(&self, tx: &Tx, line: &Line, target: Target, is_second: bool) -> Result<()> {
        let (Some((commit, _)), Some(key)) = (line.check(target), line.key(target)) else {
            return Err(Error::Refused(format!("a bug in keepon: the queue has no check for {target:?}")));
        };
        let (commit, command, setup) = (commit.clone(), key.command.into(), key.setup.into());
        let (serial, line) = (fastrand::u64(..), Some(line.branch.clone()));
        let checking = Checking { commit, command, setup, serial, is_second, is_stopping: false, line };
        tx.start_check(&self.checkouts.session, &checking)
    }

    fn refuse(&self, tx: &Tx, line: &Line, fault: Fault) -> Result<()> {
        let ((row, _), branch) = (&line.rows[0], &line.branch);
        let failure = |target| {
            let command = line.check(target).map_or("", |(_, command)| command);
            Ok::<_, Error>(match line.verdict(tx, target)? {
                Some(CheckVerdict::Failed { output, .. }) => words::failed_check(command, &output),
                _ => words::failed_check(command, ""),
            })
        };
        let (text, cause) = match (fault, row.stacking.as_ref().map(|stacking| &stacking.stacked)) {
            (Fault::Stacking, Some(Stacked::Conflict { files, tasks })) => {
                (words::conflict(branch, files, tasks), Cause::Conflict)
            }
            (Fault::Stacking, Some(Stacked::Stuck { why })) => return self.branch.wait(tx, row, why, None),
            (Fault::Stacking, _) => {
                ("Git did not finish merging it in time. A filter may hang on one of its files.".into(), Cause::Work)
            }
            (Fault::OwnCheck, _) => (failure(Target::Own(0))?, Cause::Work),
            (Fault::TeamCheck { tip_fails: false }, _) => {
                (format!("{}\nIt passes on {branch} alone.", failure(Target::Team(0))?), Cause::Work)
            }
            (Fault::TeamCheck { tip_fails: true }, _) => {
                let text = format!("{}\nIt also fails on {branch} without your work.", failure(Target::Team(0))?);
                (text, Cause::Tip { tip: line.tip.id.clone() })
            }
        };
        tx.set_stage(&row.task, &Stage::Returning { refusal: Refusal { text, cause } })
    }

    /// Dropping the future at any point is the same as a kill.
    pub async fn perform(&self, act: Act) -> Result<(), Halt> {
        let (checkouts, clones, store) = (&*self.checkouts, &self.clones, &self.checkouts.store);
        match act {
            Act::Collect { task, .. } | Act::HandBack { task, .. } => match &store.queued(&task)? {
                Some(row @ Queued { stage: Stage::Joined, .. }) => Handover { checkouts, clones, row }.collect().await,
                Some(row @ Queued { stage: Stage::Returning { refusal }, .. }) => {
                    Handover { checkouts, clones, row }.hand_back(refusal.clone()).await
                }
                _ => Ok(()),
            },
            Act::Check { slot, .. } => self.lanes.check(slot).await,
            Act::StopCheck { slot } => self.lanes.stop(slot).await,
            Act::Branch(BranchAct::Stack { task, onto }) => match store.queued(&task)? {
                Some(row) => self.branch.stack(&row, &onto).await,
                None => Ok(()),
            },
            Act::Branch(BranchAct::Land { from }) => self.branch.land(from, &self.sharing).await,
            Act::Branch(BranchAct::Share) => self.sharing.run().await,
            Act::Branch(BranchAct::Look) => {
                if checkouts.repo.hub.is_some() {
                    self.sharing.is_fetch_due.set(true);
                    self.sharing.run().await?;
                }
                let mut rows: Vec<_> = store.queue_of(&checkouts.session)?.into_iter().filter(is_waiting).collect();
                rows.sort_by(|a, b| a.branch.cmp(&b.branch));
                for rows in rows.chunk_by(|a, b| a.branch == b.branch) {
                    self.branch.look(&rows[0].branch, rows).await?;
                }
                Ok(())
            }
            Act::Branch(BranchAct::TakeIn { branch, checked }) => {
                self.retry_waiting();
                self.deliveries.take_in(&branch, checked).await
            }
            Act::Deliver(branch, errand) => self.deliveries.perform(&branch, &errand).await,
        }
    }
}

fn is_waiting(row: &Queued) -> bool {
    matches!(row.stage, Stage::Waiting { .. })
}

/// The commits' ids are stored before the branch moves, so after a kill each task lands once.
fn begin_landing(tx: &Tx, line: &Line, count: usize) -> Result<BranchAct> {
    for (place, (row, _)) in line.rows.iter().enumerate().take(count) {
        let commit = row.candidate().map(|candidate| candidate.id.clone()).unwrap_or_default();
        tx.set_stage(&row.task, &Stage::Landing { commit, proof: line.proof(tx, place, count)? })?;
    }
    Ok(BranchAct::Land { from: Some(line.tip.id.clone()) })
}
