//! The acts on a branch's pull request. Each begins by asking which there are, so none opens a second.

use keepon_forge::{Forge, Pull, PullState, Text};
use keepon_store::{Complaint, Delivery, Halt, Intake, Millis, Result, Review, Task, Tx, millis};

use super::description::{describe, revised};
use super::follow_ups;
use super::trouble::{Troubles, heed_limit};
use crate::checkouts::Checkouts;
use crate::facts::team_check;

/// With more pull requests than this, each is looked at less often, so that the rate stays the same.
const LOOKS_IN_A_POLL: f64 = 4.0;

pub(super) struct Pulls<'a> {
    pub checkouts: &'a Checkouts,
    pub troubles: &'a Troubles,
    pub forge: &'a dyn Forge,
    pub branch: &'a str,
}

pub(super) enum Failure {
    Forge(keepon_forge::Error),
    /// Only the person can help.
    Stuck(String),
    Store(keepon_store::Error),
}

impl From<keepon_forge::Error> for Failure {
    fn from(error: keepon_forge::Error) -> Self {
        Self::Forge(error)
    }
}

impl From<keepon_store::Error> for Failure {
    fn from(error: keepon_store::Error) -> Self {
        Self::Store(error)
    }
}

/// Of the pull requests that the branch has had, the one that is this delivery's.
fn own<'a>(delivery: &Delivery, all: &'a [(Pull, Text)]) -> Option<&'a (Pull, Text)> {
    let find = |is_it: &dyn Fn(&Pull) -> bool| all.iter().find(|(pull, _)| is_it(pull));
    let known = |pull: &Pull| delivery.pull.as_ref().is_some_and(|known| known.number == pull.number);
    // The end of the known one is heard of first.
    (find(&known).filter(|_| !delivery.is_over()))
        .or_else(|| find(&|pull| pull.state == PullState::Open))
        .or_else(|| find(&|pull| delivery.opening_after.is_some_and(|last| pull.number > last)))
        .or_else(|| find(&known))
}

impl Pulls<'_> {
    fn record<T>(&self, change: impl FnOnce(&Tx, &mut Delivery) -> Result<T>) -> Result<T> {
        self.checkouts.store.write(|tx| tx.change_delivery(self.branch, |delivery| change(tx, delivery)))
    }

    /// Stores how an act ended.
    pub fn conclude(&self, outcome: Result<(), Failure>) -> Result<(), Halt> {
        Ok(self.record(|tx, delivery| match outcome {
            Ok(()) => {
                delivery.forge_trouble = None;
                Ok(())
            }
            Err(Failure::Forge(error)) => {
                heed_limit(tx, &delivery.session, &error)?;
                self.troubles.with_the_forge(tx, delivery, &error.to_string())
            }
            Err(Failure::Stuck(why)) => self.troubles.with_the_forge(tx, delivery, &why),
            Err(Failure::Store(error)) => Err(error),
        })?)
    }

    /// Brings the row up to date. Gives it, the text of its pull request, and the highest number of any.
    async fn refresh(&self) -> Result<(Delivery, Option<Text>, u64), Failure> {
        let all = self.forge.pulls(self.branch).await?;
        Ok(self.record(|tx, delivery| {
            let found = own(delivery, &all);
            match found {
                Some((pull, _)) => self.follow(tx, delivery, pull)?,
                None => delivery.pull = None,
            }
            Ok((delivery.clone(), found.map(|(_, text)| text.clone()), all.first().map_or(0, |(pull, _)| pull.number)))
        })?)
    }

    fn follow(&self, tx: &Tx, delivery: &mut Delivery, pull: &Pull) -> Result<()> {
        let before = delivery.pull.replace(pull.clone()).filter(|before| before.number == pull.number);
        if before.is_none() {
            (delivery.heard, delivery.opening_after) = (Vec::new(), None);
        }
        if before.is_some_and(|before| before.state == pull.state) {
            return Ok(());
        }
        let text = format!("the pull request for {} is {}: {}", self.branch, pull.state.as_str(), pull.url);
        if pull.state == PullState::Merged {
            delivery.merged.append(&mut delivery.listed);
            delivery.has_work = self.unmerged(tx, delivery)?.iter().any(|(task, _)| task.commit.is_some());
        }
        if pull.state != PullState::Open {
            // Its branch may have been deleted with it.
            delivery.push_trouble = None;
            follow_ups::cancel_open_ones(tx, delivery, &text)?;
        }
        tx.note(&tx.lead(&delivery.session)?, text)
    }

    /// The tasks that the pull request is to name.
    fn unmerged(&self, tx: &Tx, delivery: &Delivery) -> Result<Vec<(Task, Review)>> {
        let mut tasks = tx.tasks_landed_on(self.branch)?;
        tasks.retain(|task| task.commit.as_ref().is_none_or(|commit| !delivery.merged.contains(commit)));
        tasks.into_iter().map(|task| Ok((task.clone(), tx.review(&task.id)?.unwrap_or_default()))).collect()
    }

    fn next_look(&self, tx: &Tx) -> Result<Option<Millis>> {
        let open =
            tx.deliveries_of(&self.checkouts.session)?.iter().filter(|it| it.pull.is_some() && !it.is_over()).count();
        let seconds = self.checkouts.commands.settings.team.poll_s * (open as f64 / LOOKS_IN_A_POLL).max(1.0);
        Ok(Some(tx.now + millis(seconds)))
    }

    pub async fn publish(&self) -> Result<(), Failure> {
        let (store, (delivery, there, highest)) = (&self.checkouts.store, self.refresh().await?);
        let (tasks, check) = store.write(|tx| {
            Ok::<_, keepon_store::Error>((self.unmerged(tx, &delivery)?, team_check(self.checkouts, tx)?.1))
        })?;
        let listed: Vec<_> = tasks.iter().filter_map(|(task, _)| task.commit.clone()).collect();
        let asked = tasks.iter().filter(|(task, _)| !delivery.follow_ups().any(|(_, id)| *id == task.id)).count();
        let text = describe(&tasks, asked, check.as_deref());
        match (delivery.pull.as_ref().zip(there), &delivery.base) {
            (Some((Pull { state: PullState::Open, number, .. }, there)), _) => {
                let mut new = revised(&there, &delivery.title, &text);
                if tasks.is_empty() {
                    new.title.clone_from(&there.title);
                }
                if new != there {
                    self.forge.edit(*number, &new).await?;
                }
            }
            (Some((Pull { state: PullState::Closed, url, .. }, _)), _) if listed != delivery.listed => {
                let why =
                    format!("{url} is closed, and more has landed since. Reopen it, or open another for the branch");
                return Err(Failure::Stuck(why));
            }
            (None | Some((Pull { state: PullState::Merged, .. }, _)), Some(base)) if !listed.is_empty() => {
                self.record(|_, delivery| {
                    (delivery.opening_after, delivery.listed) = (Some(highest), listed.clone());
                    delivery.title.clone_from(&text.title);
                    Ok(())
                })?;
                let pull = self.forge.open_draft(self.branch, base, &text).await?;
                self.record(|tx, delivery| {
                    delivery.look_at = self.next_look(tx)?;
                    self.follow(tx, delivery, &pull)
                })?;
            }
            _ => {}
        }
        Ok(self.record(|tx, now| {
            // Else one more has landed meanwhile.
            if self.unmerged(tx, now)?.len() == tasks.len() {
                now.described = delivery.shared;
            }
            if !tasks.is_empty() {
                now.title = text.title;
            }
            now.listed = listed;
            Ok(())
        })?)
    }

    pub async fn look(&self) -> Result<(), Failure> {
        let (store, (delivery, ..)) = (&self.checkouts.store, self.refresh().await?);
        let Some(pull) = delivery.pull.as_ref().filter(|pull| pull.state == PullState::Open) else { return Ok(()) };
        if follow_ups::is_ci_news(store, &delivery, &pull.head)? {
            let failed = self.forge.failed_checks(&pull.head).await?;
            if !failed.is_empty() {
                self.record(|tx, delivery| follow_ups::failed_ci(tx, delivery, pull, &failed))?;
            }
        }
        let known = delivery.heard.iter().filter_map(|heard| match heard.complaint {
            Complaint::ChangesRequested { review } => Some(review),
            Complaint::FailedCi { .. } => None,
        });
        let requests = self.forge.change_requests(pull.number, &known.collect::<Vec<_>>()).await?;
        Ok(self.record(|tx, delivery| {
            if delivery.intake == Intake::Done && delivery.shared.as_ref() != Some(&pull.head) {
                delivery.intake = Intake::FetchDue { hold_until: 0 };
            }
            delivery.look_at = self.next_look(tx)?;
            requests.iter().try_for_each(|request| follow_ups::changes_requested(tx, delivery, pull, request))
        })?)
    }
}
