//! What clones and the queue's own checkouts have in common: the repository, their supplies, and `team.setup`.

use std::path::PathBuf;
use std::rc::Rc;

use keepon_commands::{Check, Commands};
use keepon_git::step::{Hub, Inspect, Provisioned, Provisions, Repo, Request, Settings, Share, Shared, TakeStock};
use keepon_review::Policy;
use keepon_store::{Db, Owner, Result, Slot, SlotKind, SlotStage, Store, Task, Tx};
use keepon_toolchains::Supplies;

use crate::executor::{Contents, Executor, GitCall, Scope, WorkError};

pub(crate) struct Checkouts {
    pub store: Rc<Store>,
    pub commands: Rc<Commands>,
    pub executor: Rc<dyn Executor>,
    pub session: String,
    pub repo: Repo,
    supplies: Supplies,
    /// All that a verdict depends on besides its tree and its command.
    pub setup: String,
    /// What the project folder has and git ignores, and checkouts are not given.
    pub lacking: Vec<PathBuf>,
    /// Where `team.parallel_checks` is not set.
    pub default_lanes: usize,
    /// The commands of the project's hooks.
    hooks: Vec<String>,
}

impl Checkouts {
    pub async fn inspect(
        commands: Rc<Commands>,
        executor: Rc<dyn Executor>,
        session: &str,
        branch: String,
        hooks: Vec<String>,
    ) -> Result<Self, WorkError> {
        let (store, team) = (Rc::clone(&commands.store), commands.settings.team.clone());
        let hub = store.hub()?.map(|hub| Hub { remote: team.remote.clone(), project: hub.project });
        let repo = Repo { project: commands.folders.project.clone(), branch, settings: Settings::default(), hub };
        let (supplies, setup, lacking) = Default::default();
        let default_lanes = (std::thread::available_parallelism().map_or(1, usize::from) / 2).clamp(1, 4);
        let mut checkouts = Self {
            store,
            commands,
            executor,
            session: session.into(),
            repo,
            supplies,
            setup,
            lacking,
            default_lanes,
            hooks,
        };
        checkouts.require_the_remote().await?;
        let found =
            checkouts.git(Scope::Nothing, Inspect { has_setup: team.setup.is_some(), copy: team.copy.clone() }).await?;
        checkouts.store.write(|tx| tx.set_tip(&checkouts.repo.branch, &found.tip))?;
        checkouts.commands.use_supplies(&found.supplies);
        // The stamp is this machine's own, and on a hub a verdict serves all.
        let stamp = if checkouts.repo.hub.is_some() { "" } else { &found.stamp };
        checkouts.setup = format!("{stamp} {:?} {:?}", team.copy, team.setup);
        (checkouts.repo.settings, checkouts.supplies, checkouts.lacking) =
            (found.settings, found.supplies, found.lacking);
        Ok(checkouts)
    }

    async fn require_the_remote(&self) -> Result<(), WorkError> {
        let Some(Hub { remote, .. }) = &self.repo.hub else { return Ok(()) };
        match self.git(Scope::Branch, Share { fetch: true, ..Share::default() }).await? {
            Shared::Yes { unpushed, .. } if unpushed.is_empty() => Ok(()),
            Shared::Yes { .. } => {
                let text = format!(
                    "{0} has commits that {remote} lacks, and tasks start without them: `git push {remote} {0}`",
                    self.branch()
                );
                Ok(self.store.write(|tx| tx.note(&tx.lead(&self.session)?, text))?)
            }
            Shared::Away { why } | Shared::Refused { why } => Err(WorkError::Failed(format!(
                "on a hub, tasks land on {0} of the remote {remote}, which cannot be fetched: {why}\nIf the branch is \
                 not there yet, run `git push {remote} {0}`",
                self.branch()
            ))),
        }
    }

    pub fn branch(&self) -> &str {
        &self.repo.branch
    }

    /// The branch that the task is to land on.
    pub fn branch_for(&self, db: &Db, task: &str) -> Result<String> {
        Ok(db.destination(task)?.map_or_else(|| self.branch().into(), |destination| destination.branch))
    }

    /// What a diff is examined by: that of a task, or of a whole run.
    pub fn policy(&self, task: Option<&Task>) -> Result<Policy> {
        let team = &self.commands.settings.team;
        let checks =
            [task.and_then(|task| task.check.clone()), team.check.clone(), self.store.flags(&self.session)?.check];
        Ok(Policy {
            checks: checks.into_iter().flatten().collect(),
            hooks: self.hooks.clone(),
            protect: team.protect.clone(),
        })
    }

    pub fn dir(&self, slot: &Slot) -> PathBuf {
        self.commands.folders.slot(slot.number)
    }

    /// In a task's clone, the branch is the one that the task is to land on.
    pub async fn git<R: Request>(&self, scope: Scope, request: R) -> Result<R::Answer, WorkError> {
        match if let Scope::Slot(number) = scope { self.store.slot(number)?.task } else { None } {
            Some(task) => self.git_on(&self.branch_for(&self.store, &task)?, scope, request).await,
            None => self.git_for(&self.repo, scope, request).await,
        }
    }

    pub async fn git_on<R: Request>(&self, branch: &str, scope: Scope, request: R) -> Result<R::Answer, WorkError> {
        self.git_for(&Repo { branch: branch.into(), ..self.repo.clone() }, scope, request).await
    }

    pub async fn git_for<R: Request>(&self, repo: &Repo, scope: Scope, request: R) -> Result<R::Answer, WorkError> {
        let answer = self.executor.git(GitCall { session: &self.session, repo, scope, step: request.into() }).await?;
        serde_json::from_value(answer)
            .map_err(|error| WorkError::Failed(format!("git's answer cannot be read: {error}")))
    }

    pub fn provisions(&self, slot: &Slot) -> Provisions {
        let copy = self.commands.settings.team.copy.clone();
        Provisions { supplies: self.supplies.clone(), copy, provided: slot.provided.clone() }
    }

    /// Call it before files are checked out: afterwards nothing shows that the folder had been deleted.
    pub fn forget_setup_if_empty(&self, slot: &Slot) -> Result<()> {
        match slot.set_up.is_some() && self.executor.contents(slot.number) == Contents::Nothing {
            true => self.store.write(|tx| tx.set_slot_setup(slot.number, None)),
            false => Ok(()),
        }
    }

    /// The slot's files are right. `holds_work`: they are not the tip's alone.
    pub fn note_provisioned(&self, tx: &Tx, number: u32, provisioned: &Provisioned, holds_work: bool) -> Result<()> {
        tx.set_provided(number, &provisioned.provided)?;
        let digest = self
            .commands
            .settings
            .team
            .setup
            .as_ref()
            .map(|command| tx.scrub(format!("{} {command}", provisioned.lock_files)));
        let last = tx.slot(number)?.set_up;
        let stage = match digest.filter(|digest| last.as_ref() != Some(digest)) {
            Some(digest) => {
                // One that is cut short may have undone what the last one installed.
                tx.set_slot_setup(number, None)?;
                let key = format!("slot {number} setup {:x}", fastrand::u64(..));
                SlotStage::SetUpDue { digest, key, holds_work, is_first: last.is_none() && !holds_work }
            }
            None => SlotStage::Ready,
        };
        tx.set_slot_stage(number, &stage)
    }

    /// Runs `team.setup` if it is due. The slot is ready afterwards, unless that failed.
    pub async fn set_up(&self, number: u32, owner: Owner<'_>) -> Result<(), WorkError> {
        let slot = self.store.slot(number)?;
        let SlotStage::SetUpDue { digest, key, is_first, .. } = &slot.stage else { return Ok(()) };
        let Some(command) = &self.commands.settings.team.setup else {
            return Ok(self.store.write(|tx| tx.set_slot_stage(number, &SlotStage::Ready))?);
        };
        let (place, mode) = (&self.commands.folders.in_slot(number), self.commands.mode(&self.session)?);
        let outcome = self.executor.check(Check { command, place, mode, is_setup: true }, owner, key).await?;
        let has_had_an_agent = slot.kind == SlotKind::Clone && !is_first;
        let stock =
            TakeStock { dir: self.dir(&slot), provisions: self.provisions(&slot), with_ignored: !has_had_an_agent };
        let provided = self.git(Scope::Slot(number), stock).await?;
        self.store.write(|tx| {
            tx.set_provided(number, &provided)?;
            if outcome.passed() {
                tx.set_slot_setup(number, Some(digest))?;
                tx.set_slot_stage(number, &SlotStage::Ready)?;
            }
            Ok::<_, keepon_store::Error>(())
        })?;
        if outcome.passed() {
            Ok(())
        } else {
            Err(WorkError::SetUp(format!("`team.setup` failed:\n{}", outcome.report)))
        }
    }
}
