//! What `--branch`, `--push` and `--pr` need before any model call. Each refusal names the way out.

use std::rc::Rc;

use keepon_commands::Commands;
use keepon_forge::Forge;
use keepon_git::step::{Address, Cut, Fetched, Repo, Request, Settings};
use keepon_store::{Delivery, Destination, Error, Flags, Halt, Intake, PullRequests, Result, Status, Tx, refuse};

use super::gh::forge_at;
use super::remote::{fetch_of, full_ref};
use super::routes::pull_branch;
use super::trouble::heed_limit;
use crate::executor::{Executor, GitCall, Scope};

pub struct Opening<'a> {
    pub commands: &'a Rc<Commands>,
    pub executor: &'a dyn Executor,
    pub session: &'a str,
}

impl Opening<'_> {
    async fn git<R: Request>(&self, branch: &str, request: R) -> Result<R::Answer, Halt> {
        let (project, settings) = (self.commands.folders.project.clone(), Settings::default());
        let repo = Repo { project, branch: branch.into(), settings, hub: None };
        let call = GitCall { session: self.session, repo: &repo, scope: Scope::Nothing, step: request.into() };
        match self.executor.git(call).await {
            Ok(answer) => serde_json::from_value(answer).map_err(Halt::failed),
            Err(error) => Err(Error::Refused(error.why()?).into()),
        }
    }

    async fn address(&self) -> Result<String, Halt> {
        self.git("", Address(self.commands.settings.team.remote.clone())).await
    }

    /// The forge of `team.remote`, which has not been asked anything yet.
    pub async fn forge(&self) -> Result<Rc<dyn Forge>, Halt> {
        forge_at(self.commands, self.session, &self.address().await?).await
    }

    /// Makes the branch and the rows that the flags call for, and names the branch that tasks land on or start from.
    /// `forge` is there with `--pr`.
    pub async fn branch(&self, forge: Option<&dyn Forge>) -> Result<String, Halt> {
        let (store, flags) = (&self.commands.store, self.commands.store.flags(self.session)?);
        let default = match forge {
            Some(forge) => self.greet(forge).await?,
            None if flags.push => self.address().await.map(|_| None)?,
            None => None,
        };
        let project = &self.commands.folders.project;
        let usual = self.commands.settings.team.branch.clone().or(flags.branch.clone());
        let (branch, base) = match (flags.pr, flags.named_branch.clone()) {
            (Some(PullRequests::One), named) => {
                let branch = named.unwrap_or_else(|| pull_branch(self.session));
                let kept = store.delivery(&branch)?.and_then(|delivery| delivery.base);
                let bases = kept.into_iter().chain(usual.clone()).chain(project.branch()).chain(default.clone());
                let base = bases.into_iter().find(|base| *base != branch).filter(|_| default.as_ref() != Some(&branch));
                let Some(base) = base else {
                    refuse!(
                        "a pull request for {branch} has no branch to be merged into. Give --branch another name, or set team.branch"
                    )
                };
                (branch, Some(base))
            }
            (_, named) => {
                let branch = keepon_git::landing_branch(project, named.or(usual.clone()).as_deref());
                (branch.map_err(|error| Error::Refused(error.to_string()))?, None)
            }
        };
        if flags.pr.is_some() {
            self.require_on_the_remote(base.as_ref().unwrap_or(&branch)).await?;
        }
        let from = match usual.filter(|usual| base.is_some() && flags.named_branch.is_none() && *usual != branch) {
            Some(usual) => full_ref(&usual),
            None => "HEAD".into(),
        };
        let may_be_new = flags.named_branch.is_some() || base.is_some();
        let is_new = may_be_new && self.git(&branch, Cut { from, newer: None }).await?.answer;
        store.write(|tx| self.record(tx, &flags, &branch, base, is_new))?;
        Ok(branch)
    }

    /// The forge's default branch. One that is only away for now stops nothing.
    async fn greet(&self, forge: &dyn Forge) -> Result<Option<String>, Halt> {
        let store = &self.commands.store;
        if store.forge_quiet_until()? > store.now() {
            return Ok(None);
        }
        match forge.default_branch().await {
            Ok(branch) => Ok(Some(branch)),
            Err(error) if error.is_passing() => store.write(|tx| {
                heed_limit(tx, self.session, &error)?;
                tx.note(
                    &tx.lead(self.session)?,
                    format!("work begins, and pull requests follow later, since {error}"),
                )?;
                Ok(None)
            }),
            Err(error) => refuse!("--pr needs the forge, but {error}"),
        }
    }

    async fn require_on_the_remote(&self, base: &str) -> Result<(), Halt> {
        let remote = &self.commands.settings.team.remote;
        match self.git(base, fetch_of(remote, &[base])).await? {
            Fetched::Refs(refs) if refs.is_empty() => {
                refuse!(
                    "pull requests are to be merged into {base}, which {remote} lacks. Push it, or start from another branch"
                )
            }
            Fetched::Refs(_) | Fetched::Away { .. } => Ok(()),
        }
    }

    fn record(&self, tx: &Tx, flags: &Flags, branch: &str, base: Option<String>, is_new: bool) -> Result<()> {
        let is_free = |delivery: &Delivery| Ok::<_, Error>(tx.host_of(&delivery.session)?.is_none());
        if flags.pr == Some(PullRequests::Each) {
            for delivery in tx.deliveries()?.iter().filter(|delivery| delivery.is_for_a_set && !delivery.is_over()) {
                if is_free(delivery)? {
                    self.take_over(tx, &delivery.branch, |_| ())?;
                }
            }
        } else if flags.pushes() {
            // Else that host pushes what this one lands.
            if tx
                .delivery(branch)?
                .map_or(Ok(true), |it| Ok::<_, Error>(it.session == self.session || is_free(&it)?))?
            {
                let has_work = self.claim_landed(tx, flags, branch)?;
                self.take_over(tx, branch, |delivery| {
                    if is_new {
                        (delivery.shared, delivery.has_work) = (None, false);
                        delivery.pull = delivery.pull.take().filter(|pull| pull.state == keepon_forge::PullState::Open);
                    }
                    (delivery.base, delivery.has_work) = (base, delivery.has_work || has_work);
                })?;
            }
        }
        // The person may have mended anything since the last host, and others may have pushed or reviewed.
        for delivery in tx.deliveries_of(self.session)? {
            self.take_over(tx, &delivery.branch, |delivery| {
                (delivery.push_trouble, delivery.forge_trouble, delivery.look_at) = (None, None, None);
                delivery.intake = Intake::FetchDue { hold_until: 0 };
            })?;
        }
        Ok(())
    }

    /// The tasks that the session landed on the branch before it was told to push belong to the pull request too.
    fn claim_landed(&self, tx: &Tx, flags: &Flags, branch: &str) -> Result<bool> {
        let mut has_work = false;
        for task in tx.tasks_of(self.session, Status::Completed)? {
            if flags.branch.as_deref() == Some(branch) && tx.destination(&task.id)?.is_none() {
                tx.set_destination(&task.id, Some(&Destination { branch: branch.into(), is_fixed: false }))?;
                has_work |= task.commit.is_some();
            }
        }
        Ok(has_work)
    }

    fn take_over(&self, tx: &Tx, branch: &str, change: impl FnOnce(&mut Delivery)) -> Result<()> {
        tx.change_delivery(branch, |delivery| {
            delivery.session = self.session.into();
            change(delivery);
            Ok(())
        })
    }
}
