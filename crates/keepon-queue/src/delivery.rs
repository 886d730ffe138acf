//! Takes landed work to the remote and into pull requests, and brings back what CI and reviewers say of it.
//!
//! ```text
//! Fetch ─> TakeIn ─> (check of a merge) ─> Push ─> Publish ─> Look ─> a task on that branch
//! ```
//!
//! Each branch has a row. The pure functions in `next.rs` say what it needs, and every act can be repeated.

mod description;
mod follow_ups;
mod gh;
mod next;
mod opening;
mod pulls;
mod remote;
pub(crate) mod routes;
mod trouble;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use keepon_forge::Forge;
use keepon_git::step::Commit;
use keepon_store::{CheckKey, CheckVerdict, Checking, Delivery, Halt, Intake, Millis, Result, Stage, Status, Tx};

pub use self::description::issue_task_id;
pub use self::follow_ups::{AS_DATA, quoted};
pub use self::next::Errand;
use self::next::{Facts, Taking, errands, holds_the_line, taking};
pub use self::opening::Opening;
use self::pulls::Pulls;
use self::remote::Remote;
use self::trouble::Troubles;
pub use self::trouble::heed_limit;
use crate::checkouts::Checkouts;
use crate::executor::Scope;
use crate::facts::team_check;
use crate::next::{Known, TeamCheck};

/// How long a task waits to be stacked on what others have pushed. After that, the two are merged instead.
const FETCH_HOLD_MS: Millis = 10_000;

pub struct Deliveries {
    checkouts: Rc<Checkouts>,
    /// Set once the flags are known to ask for pushes, with the forge if they ask for pull requests.
    started: OnceCell<Option<Rc<dyn Forge>>>,
    troubles: Troubles,
    /// With its branch. It is named in each round until it has ended.
    errand: RefCell<Option<(String, Errand)>>,
    due: Cell<Option<Millis>>,
    moves: Cell<bool>,
}

/// What one round asks of the queue.
#[derive(Default)]
pub(crate) struct Wants {
    /// A branch that is to take in what was fetched, and the merge that has passed its check.
    pub take_in: Option<(String, Option<String>)>,
    /// The branches on which nothing is stacked or lands for now.
    pub held: Vec<String>,
    pub errand: Option<(String, Errand)>,
}

impl Deliveries {
    pub(crate) fn new(checkouts: Rc<Checkouts>) -> Self {
        let (started, troubles, errand, due, moves) = Default::default();
        Self { checkouts, started, troubles, errand, due, moves }
    }

    /// Until this is called, nothing is fetched or pushed.
    pub async fn start(&self, forge: Option<Rc<dyn Forge>>) -> Result<(), Halt> {
        let (checkouts, store) = (&*self.checkouts, &self.checkouts.store);
        self.started.get_or_init(|| forge);
        // They may have been taken before the session had this flag.
        for task in store.tasks_of(&checkouts.session, Status::InProgress)? {
            if store.destination(&task.id)?.is_none() {
                store.write(|tx| routes::route(checkouts, tx, &tx.lead(&checkouts.session)?, &task))?;
                if let Err(error) = routes::cut(checkouts, Scope::Nothing, &task.id).await {
                    return Err(keepon_store::Error::Refused(error.why()?).into());
                }
            }
        }
        Ok(())
    }

    /// When the next round is due for its sake, as of the last one.
    pub fn due(&self) -> Option<Millis> {
        self.due.get()
    }

    /// Whether a headless run has to wait for it, as of the last round.
    pub fn moves(&self) -> bool {
        self.moves.get()
    }

    pub(crate) fn round(&self, tx: &Tx) -> Result<Wants> {
        let mut wants = Wants::default();
        let Some(forge) = self.started.get() else { return Ok(wants) };
        self.fetch_for_newcomers(tx)?;
        let (quiet_until, mut times, mut ready, mut moves) = (tx.forge_quiet_until()?, Vec::new(), Vec::new(), false);
        for delivery in &tx.deliveries_of(&self.checkouts.session)? {
            let Some(tip) = &tx.tip(&delivery.branch)? else { continue };
            let facts = Facts { delivery, tip, now: tx.now, quiet_until };
            if holds_the_line(facts) {
                wants.held.push(delivery.branch.clone());
                times.extend(if let Intake::FetchDue { hold_until } = delivery.intake {
                    Some(hold_until)
                } else {
                    None
                });
                moves = true;
            }
            if let Some(checked) = self.attend_to_intake(tx, delivery, tip)? {
                wants.take_in.get_or_insert((delivery.branch.clone(), checked));
            }
            for due in errands(facts).filter(|due| forge.is_some() || due.errand < Errand::Publish) {
                moves |= due.is_awaited;
                match due.at <= tx.now {
                    true => ready.push((due.errand, due.at, delivery.branch.clone())),
                    false => times.push(due.at),
                }
            }
        }
        self.due.set(times.into_iter().min());
        self.moves.set(moves);
        let next = ready.into_iter().min().map(|(errand, _, branch)| (branch, errand));
        wants.errand = self.errand.take().or(next);
        self.errand.replace(wants.errand.clone());
        Ok(wants)
    }

    /// A task that joins the line is to be checked on top of what others have pushed.
    fn fetch_for_newcomers(&self, tx: &Tx) -> Result<()> {
        for row in tx.queue_of(&self.checkouts.session)?.iter().filter(|row| row.stage == Stage::InLine) {
            if tx.delivery(&row.branch)?.is_some_and(|it| it.session == row.session && it.fetched_for < row.place) {
                tx.change_delivery(&row.branch, |delivery| {
                    delivery.fetched_for = row.place;
                    if matches!(delivery.intake, Intake::Done | Intake::FetchDue { .. }) {
                        let hold_until = if delivery.push_trouble.is_none() { tx.now + FETCH_HOLD_MS } else { 0 };
                        delivery.intake = Intake::FetchDue { hold_until };
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Has a merge checked. `Some` once what was fetched can be taken in, with the merge if it took one.
    fn attend_to_intake(&self, tx: &Tx, delivery: &Delivery, tip: &Commit) -> Result<Option<Option<String>>> {
        let check = match &delivery.intake {
            Intake::Merged { merge, .. } => self.check_for(tx, merge, tip)?,
            _ => None,
        };
        let (lanes, team) = (tx.checking_slots()?, &self.checkouts.commands.settings.team);
        let running: Vec<_> = lanes.iter().filter_map(|lane| lane.checking.as_ref()).collect();
        let verdict = check.as_ref().map(|check| tx.check_verdict(key(check, &check.commit))).transpose()?.flatten();
        let known = check.as_ref().map(|check| {
            let serves =
                |other: &&Checking| (&other.commit.tree, &other.command) == (&check.commit.tree, &check.command);
            if running.iter().any(serves) { Known::Running } else { Known::of(verdict.as_ref()) }
        });
        let has_room = running.len() < team.parallel_checks.unwrap_or(self.checkouts.default_lanes)
            && !running.iter().any(|other| other.is_second);
        match (taking(&delivery.intake, known), check, verdict) {
            (Some(Taking::TakeIn { checked }), ..) => return Ok(Some(checked)),
            (Some(Taking::Check { is_second }), Some(check), _) if has_room => {
                tx.start_check(&self.checkouts.session, &Checking { is_second, ..check })?;
            }
            (Some(Taking::Fail), Some(check), Some(CheckVerdict::Failed { output, .. })) => {
                let why = format!("merged with what others have pushed, it fails `{}`:\n{output}", check.command);
                tx.change_delivery(&delivery.branch, |it| self.remote(&delivery.branch).start_over(tx, it, &why))?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// The check that a merge has to pass. `run --check` does not count while the tip fails it.
    fn check_for(&self, tx: &Tx, merge: &Commit, tip: &Commit) -> Result<Option<Checking>> {
        let (kind, Some(command)) = team_check(&self.checkouts, tx)? else { return Ok(None) };
        let check = Checking {
            commit: merge.clone(),
            command: tx.scrub(command),
            setup: tx.scrub(self.checkouts.setup.clone()),
            serial: fastrand::u64(..),
            is_second: false,
            is_stopping: false,
            line: None,
        };
        let is_waived =
            kind == TeamCheck::StandIn && Known::of(tx.check_verdict(key(&check, tip))?.as_ref()).has_failed();
        Ok((!is_waived).then_some(check))
    }

    fn remote<'a>(&'a self, branch: &'a str) -> Remote<'a> {
        Remote { checkouts: &self.checkouts, troubles: &self.troubles, branch }
    }

    pub(crate) async fn take_in(&self, branch: &str, checked: Option<String>) -> Result<(), Halt> {
        self.remote(branch).take_in(checked).await
    }

    pub(crate) async fn perform(&self, branch: &str, errand: &Errand) -> Result<(), Halt> {
        let forge = self.started.get().and_then(Option::as_deref);
        let pulls = forge.map(|forge| Pulls { checkouts: &self.checkouts, troubles: &self.troubles, forge, branch });
        let outcome = match (errand, pulls) {
            (Errand::Fetch, _) => self.remote(branch).fetch().await,
            (Errand::Push { commit }, _) => self.remote(branch).push(commit).await,
            (Errand::Publish, Some(pulls)) => pulls.conclude(pulls.publish().await),
            (Errand::Look, Some(pulls)) => pulls.conclude(pulls.look().await),
            (Errand::Publish | Errand::Look, None) => Ok(()),
        };
        self.errand.take();
        outcome
    }
}

fn key<'a>(check: &'a Checking, commit: &'a Commit) -> CheckKey<'a> {
    CheckKey { tree: &commit.tree, command: &check.command, setup: &check.setup }
}
