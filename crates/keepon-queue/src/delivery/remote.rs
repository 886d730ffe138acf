//! The acts that keep a branch and the remote's level: fetch, take in, push. Each can be repeated.

use keepon_git::step::{AtTip, Fetch, Fetched, Push, Pushed, Refspec, TakeIn, TakenIn};
use keepon_store::{Delivery, Halt, Intake, Result, Tx};

use super::trouble::Troubles;
use crate::checkouts::Checkouts;
use crate::executor::Scope;

pub(super) fn full_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// keepon's own copy of the remote's branch, so that a fetch changes nothing that the person sees.
pub(super) fn mirror(branch: &str) -> String {
    format!("refs/keepon-remote/{branch}")
}

pub(super) fn fetch_of(remote: &str, branches: &[&str]) -> Fetch {
    let refspecs = branches.iter().map(|branch| Refspec { theirs: full_ref(branch), ours: mirror(branch) }).collect();
    Fetch { remote: remote.into(), refspecs }
}

pub(super) struct Remote<'a> {
    pub checkouts: &'a Checkouts,
    pub troubles: &'a Troubles,
    pub branch: &'a str,
}

impl Remote<'_> {
    fn name(&self) -> &str {
        &self.checkouts.commands.settings.team.remote
    }

    fn record(&self, change: impl FnOnce(&Tx, &mut Delivery) -> Result<()>) -> Result<(), Halt> {
        Ok(self.checkouts.store.write(|tx| tx.change_delivery(self.branch, |delivery| change(tx, delivery)))?)
    }

    /// The next try begins with a fetch, and tasks do not wait for it.
    pub fn start_over(&self, tx: &Tx, delivery: &mut Delivery, why: &str) -> Result<()> {
        delivery.intake = Intake::FetchDue { hold_until: 0 };
        self.troubles.with_the_remote(tx, delivery, why)
    }

    pub async fn fetch(&self) -> Result<(), Halt> {
        let fetched = match self.checkouts.git(Scope::Remote, fetch_of(self.name(), &[self.branch])).await {
            Ok(fetched) => fetched,
            Err(error) => Fetched::Away { why: error.why()? },
        };
        self.record(|tx, delivery| match fetched {
            Fetched::Refs(mut refs) => {
                delivery.intake = Intake::Fetched { theirs: refs.remove(&full_ref(self.branch)) };
                Ok(())
            }
            Fetched::Away { why } => self.start_over(tx, delivery, &why),
        })
    }

    pub async fn take_in(&self, checked: Option<String>) -> Result<(), Halt> {
        let checkouts = self.checkouts;
        let Some(Delivery { intake, shared, .. }) = checkouts.store.delivery(self.branch)? else { return Ok(()) };
        let theirs = match intake {
            Intake::Fetched { theirs } => theirs,
            Intake::Merged { theirs, .. } => Some(theirs),
            Intake::Done | Intake::FetchDue { .. } => return Ok(()),
        };
        let step = TakeIn { theirs: theirs.clone(), shared, checked, scratch: checkouts.commands.folders.data.clone() };
        let AtTip { tip, answer } = match checkouts.git_on(self.branch, Scope::Branch, step).await {
            Ok(outcome) => outcome,
            Err(error) => {
                let why = error.why()?;
                return self.record(|tx, delivery| self.start_over(tx, delivery, &why));
            }
        };
        self.record(|tx, delivery| {
            tx.set_tip(self.branch, &tip)?;
            match (answer, theirs) {
                (TakenIn::Stuck { why }, _) => return self.start_over(tx, delivery, &why),
                (TakenIn::Merge(merge), Some(theirs)) => delivery.intake = Intake::Merged { theirs, merge },
                (_, theirs) => {
                    // A branch that was deleted with its pull request is not pushed again for that.
                    let kept = delivery.shared.take().filter(|_| delivery.pull.is_some());
                    (delivery.shared, delivery.intake) = (theirs.map(|theirs| theirs.id).or(kept), Intake::Done);
                    delivery.push_trouble = delivery.push_trouble.take().filter(|_| delivery.is_unpushed(&tip));
                }
            }
            Ok(())
        })
    }

    pub async fn push(&self, commit: &str) -> Result<(), Halt> {
        let step = Push { remote: self.name().into(), commit: commit.into(), to: full_ref(self.branch) };
        let pushed = match self.checkouts.git(Scope::Remote, step).await {
            Ok(pushed) => pushed,
            Err(error) => Pushed::Away { why: error.why()? },
        };
        self.record(|tx, delivery| match pushed {
            Pushed::Yes => {
                (delivery.shared, delivery.push_trouble) = (Some(commit.into()), None);
                tx.note(
                    &tx.lead(&delivery.session)?,
                    format!("pushed {} to {} ({commit:.10})", self.branch, self.name()),
                )
            }
            Pushed::NotFastForward => self.start_over(tx, delivery, "the remote's branch has commits that it lacks"),
            Pushed::Refused { why } | Pushed::Away { why } => self.troubles.with_the_remote(tx, delivery, &why),
        })
    }
}
