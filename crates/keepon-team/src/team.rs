//! What the host's rounds and the team's tools share.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use keepon_commands::Commands;
use keepon_forge::Forge;
use keepon_queue::{Executor, Opening, Queue};
use keepon_settings::{Mode, Settings};
use keepon_store::{Agent, Error, Flags, Halt, News, Result, Store, Task, Tx, refuse};
use keepon_text::shorten;
use keepon_tools::{HookRunner, Roles};

/// Who is there, which decides what ends a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// `run`: it ends when nothing can move.
    Headless,
    /// `serve`: it fires the project's schedules, and waits for more work.
    Standing,
    /// A person watches, so a failure stops one agent and not the host.
    Interactive,
}

pub struct TeamParts {
    pub session: String,
    pub attendance: Attendance,
    pub commands: Rc<Commands>,
    pub hooks: Rc<HookRunner>,
    pub roles: Rc<Roles>,
    pub executor: Rc<dyn Executor>,
    pub has_mcp_tools: bool,
}

pub struct Team {
    pub store: Rc<Store>,
    pub settings: Rc<Settings>,
    pub session: String,
    pub attendance: Attendance,
    pub commands: Rc<Commands>,
    pub hooks: Rc<HookRunner>,
    pub(crate) roles: Rc<Roles>,
    pub(crate) has_mcp_tools: bool,
    executor: Rc<dyn Executor>,
    /// Not set until the session has a teammate, and `None` where all work in the project folder.
    queue: OnceCell<Option<Rc<Queue>>>,
    /// For the review of a run that has no queue of its own.
    spare_queue: OnceCell<Option<Rc<Queue>>>,
    forge: OnceCell<Rc<dyn Forge>>,
    told_unchecked: Cell<bool>,
    /// As of the last round.
    pub(crate) claiming_stopped: Cell<bool>,
}

impl Team {
    pub fn new(TeamParts { session, attendance, commands, hooks, roles, executor, has_mcp_tools }: TeamParts) -> Self {
        let (store, settings) = (Rc::clone(&commands.store), Rc::clone(&commands.settings));
        let (queue, spare_queue, forge, told_unchecked, claiming_stopped) = Default::default();
        Self {
            store,
            settings,
            session,
            attendance,
            commands,
            hooks,
            roles,
            has_mcp_tools,
            executor,
            queue,
            spare_queue,
            forge,
            told_unchecked,
            claiming_stopped,
        }
    }

    pub fn flags(&self) -> Result<Flags> {
        self.store.flags(&self.session)
    }

    /// `None` while tasks are done in the project folder.
    pub fn queue(&self) -> Option<&Rc<Queue>> {
        self.queue.get()?.as_ref()
    }

    /// Finds out, before the first teammate works, whether tasks can land here. A refusal names the way out.
    pub async fn open_queue(&self) -> Result<(), Halt> {
        if self.queue.get().is_some() {
            return Ok(());
        }
        let (commands, team, flags) = (&self.commands, &self.settings.team, self.flags()?);
        let is_loose = commands.mode(&self.session)? != Mode::Bypass && !flags.trust && !commands.sandbox_available();
        if is_loose && (team.check.is_some() || team.setup.is_some()) {
            refuse!(
                "this system has no sandbox for `team.check` and `team.setup`. Read them, then pass --trust to run them without one"
            );
        }
        let (lead, project) = (self.store.lead(&self.session)?, &commands.folders.project);
        if !team.worktrees || project.git_dir.is_none() {
            if flags.delivers() {
                refuse!("--branch, --push and --pr need a git repository, and `team.worktrees` left on");
            }
            if self.store.hub()?.is_some() {
                refuse!(
                    "a team on a hub shares its work through git, so it needs a git repository and `team.worktrees`"
                );
            }
            self.queue.get_or_init(|| None);
            let why =
                "this is not a git repository, so all teammates work in the project folder and nothing is committed";
            return Ok(self.store.write(|tx| {
                self.require_empty_queue(tx)?;
                if flags.review || team.review.is_on() || !team.protect.is_empty() {
                    tx.note(&lead, "with no clones, tasks are neither reviewed nor held by `team.protect`")?;
                }
                if team.worktrees { tx.note(&lead, why) } else { Ok(()) }
            })?);
        }
        let queue =
            if flags.delivers() { Box::pin(self.delivering_queue(&flags)).await? } else { self.new_queue().await? };
        let branch = Some(queue.branch().into());
        self.store.write(|tx| tx.set_flags(&self.session, &Flags { branch, ..tx.flags(&self.session)? }))?;
        self.queue.get_or_init(|| Some(queue));
        self.warn_of_uncommitted(&lead).await
    }

    pub(crate) async fn new_queue(&self) -> Result<Rc<Queue>, Halt> {
        let given = self.settings.team.branch.clone().or(self.flags()?.branch);
        let branch = keepon_git::landing_branch(&self.commands.folders.project, given.as_deref());
        self.queue_for(branch.map_err(|error| Error::Refused(error.to_string()))?).await
    }

    /// The queue that `--branch`, `--push` and `--pr` call for.
    async fn delivering_queue(&self, flags: &Flags) -> Result<Rc<Queue>, Halt> {
        let forge = if flags.pr.is_some() { Some(self.forge().await?) } else { None };
        let queue = self.queue_for(self.opening().branch(forge.as_deref()).await?).await?;
        if flags.pushes() {
            queue.deliveries.start(forge).await?;
        }
        if !flags.team && flags.workers.is_none() {
            let text =
                "only tasks land and are pushed. What the lead changes without a task stays in the project folder";
            self.store.write(|tx| tx.note(&tx.lead(&self.session)?, text))?;
        }
        Ok(queue)
    }

    fn opening(&self) -> Opening<'_> {
        Opening { commands: &self.commands, executor: &*self.executor, session: &self.session }
    }

    /// That of `team.remote`.
    pub(crate) async fn forge(&self) -> Result<Rc<dyn Forge>, Halt> {
        if let Some(forge) = self.forge.get() {
            return Ok(Rc::clone(forge));
        }
        let forge = self.opening().forge().await?;
        Ok(Rc::clone(self.forge.get_or_init(|| forge)))
    }

    async fn queue_for(&self, branch: String) -> Result<Rc<Queue>, Halt> {
        let (commands, executor) = (Rc::clone(&self.commands), Rc::clone(&self.executor));
        Queue::open(commands, executor, &self.session, branch, self.hooks.commands()).await.map(Rc::new)
    }

    /// What gives reviewers their diffs and checkouts. `None` where tasks could not land, as with no repository.
    pub async fn queue_for_review(&self) -> Result<Option<Rc<Queue>>, Halt> {
        if let Some(queue) = self.queue().cloned().map(Some).or_else(|| self.spare_queue.get().cloned()) {
            return Ok(queue);
        }
        let queue = match Box::pin(self.new_queue()).await {
            Err(Halt::Store(Error::Refused(_))) => None,
            queue => Some(queue?),
        };
        Ok(self.spare_queue.get_or_init(|| queue).clone())
    }

    /// Clones were switched off while tasks were on their way.
    fn require_empty_queue(&self, tx: &Tx) -> Result<()> {
        match tx.queue_of(&self.session)?.first() {
            None => Ok(()),
            Some(row) => refuse!(
                "task {0} is in the landing queue, which needs the git repository and `team.worktrees`. Let it land first, \
                 or run `keepon task cancel {0}`",
                row.task
            ),
        }
    }

    /// Tells the lead and the person of the changes that clones do not see, unless they were told of just these.
    pub(crate) async fn warn_of_uncommitted(&self, lead: &Agent) -> Result<(), Halt> {
        let Some(queue) = self.queue() else { return Ok(()) };
        let mut changed = queue.uncommitted().await?;
        changed.retain(|path| !path.starts_with(".team/"));
        let files = shorten(&changed.join(", "), 1000);
        let text = format!(
            "Teammates' clones do not see these uncommitted changes, and a task that touches them cannot land: {files}"
        );
        Ok(self.store.write(|tx| {
            let is_news = !files.is_empty() && tx.fact(lead.id, "uncommitted")?.as_ref() != Some(&files);
            tx.set_fact(lead.id, "uncommitted", &files)?;
            if is_news {
                tx.note(lead, &text).and_then(|()| tx.post_quietly(lead.id, &News::notice(&text)))
            } else {
                Ok(())
            }
        })?)
    }

    /// An agent has just taken `task`. Where there are clones, it gets its slot.
    pub(crate) fn equip(&self, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
        let stands_in = self.queue().is_some() && self.flags()?.check.is_some();
        let is_unchecked = task.check.is_none() && self.settings.team.check.is_none() && !stands_in;
        if is_unchecked && self.queue.get().is_some() && !self.told_unchecked.replace(true) {
            tx.note(agent, "tasks with no check of their own land unchecked; set `team.check` in .team/config.json (see `keepon init`)")?;
        }
        match self.queue() {
            Some(queue) => tx.lease_slot(agent).and_then(|_| queue.route(tx, agent, task)),
            None => Ok(()),
        }
    }

    pub fn why_benched(&self, agent: &Agent) -> Option<String> {
        self.queue()?.why_benched(agent.id)
    }
}
