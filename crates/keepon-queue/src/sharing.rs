//! The queue on a hub: what must travel through the remote, and what may not begin until the hub has agreed.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use keepon_git::step::{Share, Shared};
use keepon_store::hub::{Errands, Membership};
use keepon_store::{Checking, Ending, Exit, Halt, Result, Stage, Tx};
use keepon_text::shorten;

use crate::checkouts::Checkouts;
use crate::executor::Scope;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Sharing {
    checkouts: Rc<Checkouts>,
    /// The remote is to be fetched, whatever the hub says: it may be back, or a person may have pushed.
    pub is_fetch_due: Cell<bool>,
    /// Before the next try, while the remote is away.
    wait: Cell<Duration>,
}

impl Sharing {
    pub fn new(checkouts: Rc<Checkouts>) -> Self {
        Self { checkouts, is_fetch_due: Cell::new(false), wait: Cell::new(FIRST_WAIT) }
    }

    /// With `sweeps`, it also clears up after other machines.
    fn errands(&self, tx: &Tx, sweeps: bool) -> Result<Errands> {
        let mut errands = tx.errands(self.checkouts.branch(), sweeps)?;
        errands.fetch |= self.is_fetch_due.get();
        // By what a host that is out of touch believes to have landed, it could delete work that has not.
        if !tx.is_heard(&self.checkouts.session)? {
            errands.delete.clear();
        }
        Ok(errands)
    }

    pub fn has_errands(&self, tx: &Tx) -> Result<bool> {
        let Errands { push, delete, fetch, .. } = self.errands(tx, false)?;
        // While more is to come, deletions wait to go along with it.
        Ok(fetch || !push.is_empty() || !delete.is_empty() && !tx.is_at_work(&self.checkouts.session)?)
    }

    /// Runs them, and waits a while if the remote is away.
    pub async fn run(&self) -> Result<(), Halt> {
        match self.share(false).await? {
            Some(why) => self.sit_out(&why).await,
            None => Ok(()),
        }
    }

    /// Returns why the remote is away, if it is.
    pub async fn share(&self, sweeps: bool) -> Result<Option<String>, Halt> {
        let (checkouts, store) = (&self.checkouts, &self.checkouts.store);
        let errands = store.write(|tx| self.errands(tx, sweeps))?;
        let step = Share { push: errands.push.clone(), delete: errands.delete.clone(), fetch: errands.fetch };
        if step == Share::default() {
            return Ok(None);
        }
        let (tip, commits, gone) = match checkouts.git(Scope::Branch, step).await {
            Ok(Shared::Yes { tip, commits, gone, .. }) => (tip, commits, gone),
            Ok(Shared::Away { why }) => return Ok(Some(why)),
            Ok(Shared::Refused { why }) => {
                let why = format!(
                    "the remote refuses the refs below refs/keepon-hub/, by which machines share work. Allow them: {why}"
                );
                return Err(Halt::End(Ending::new(Exit::Blocked, why)));
            }
            Err(setback) => return setback.why().map(Some),
        };
        self.is_fetch_due.set(self.is_fetch_due.get() && !errands.fetch);
        self.wait.set(FIRST_WAIT);
        Ok(store.write(|tx| {
            tx.set_tip(checkouts.branch(), &tip)?;
            tx.finish_errands(&errands, commits, &gone)?;
            if tx.set_cut_off(&checkouts.session, false)? {
                tx.note(&tx.lead(&checkouts.session)?, "the git remote is back")?;
            }
            Ok::<_, keepon_store::Error>(None)
        })?)
    }

    pub async fn sit_out(&self, why: &str) -> Result<(), Halt> {
        let session = &self.checkouts.session;
        self.is_fetch_due.set(true);
        self.checkouts.store.write(|tx| {
            let text = format!(
                "the git remote is away, so nothing is claimed or landed until it is back: {}",
                shorten(why, 1000)
            );
            if tx.set_cut_off(session, true)? { tx.note(&tx.lead(session)?, text) } else { Ok(()) }
        })?;
        tokio::time::sleep(self.wait.replace(LONGEST_WAIT.min(self.wait.get() * 2))).await;
        Ok(())
    }

    /// Whether the hub has taken each of this host's landings, which is the fence: it refuses a holder that was replaced.
    pub fn may_land(&self, tx: &Tx) -> Result<bool> {
        for row in tx.queue_of(&self.checkouts.session)? {
            if matches!(row.stage, Stage::Landing { .. }) && !tx.is_landing_confirmed(&row)? {
                return Ok(false);
            }
        }
        tx.is_in_touch(&self.checkouts.session)
    }

    pub fn may_check(&self, tx: &Tx, hub: &Membership, check: &Checking) -> Result<bool> {
        Ok(tx.checker(hub, check.key())?.is_some_and(|checker| checker.session == self.checkouts.session))
    }

    /// Gives up each check that another machine has got first.
    pub fn yield_checks(&self, tx: &Tx, hub: &Membership) -> Result<()> {
        for lane in
            tx.checking_slots()?.into_iter().filter(|lane| lane.session.as_ref() == Some(&self.checkouts.session))
        {
            let Some(check) = lane.checking.filter(|check| !check.is_stopping) else { continue };
            let is_lost = match tx.checker(hub, check.key())? {
                Some(checker) => checker.is_elsewhere,
                None => !check.is_second && tx.check_verdict(check.key())?.is_some(),
            };
            if is_lost {
                tx.set_checking(lane.number, Some(&Checking { is_stopping: true, ..check }))?;
            }
        }
        Ok(())
    }
}
