//! Where a session's agents work, and under which settings. Every tool holds it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use keepon_git::Project;
use keepon_guard::Rules;
use keepon_hooks::Hooks;
use keepon_jobs::{Sandbox, Spec};
use keepon_model::Model;
use keepon_settings::{Env, Loaded, Mode, Settings};
use keepon_skills::Library;
use keepon_store::{Agent, Flags, Result, Store};

use crate::Jobs;

/// A mistake in the settings or the flags.
#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error(transparent)]
    Settings(#[from] keepon_settings::Error),
    #[error(transparent)]
    Rules(#[from] keepon_guard::Error),
    #[error(transparent)]
    Hooks(#[from] keepon_hooks::Error),
    #[error("a cost limit needs a price, and none is known for {0}. Set `models.\"{0}\".price`, or drop the limit")]
    NoPrice(String),
}

pub struct Folders {
    pub project: Project,
    /// Where the lead works.
    pub start: PathBuf,
    /// Where the project's worktrees and notes are.
    pub data: PathBuf,
}

pub struct Site {
    pub store: Rc<Store>,
    pub settings: Settings,
    pub env: Env,
    pub folders: Folders,
    pub home: PathBuf,
    pub library: Library,
    pub jobs: Jobs,
    /// The session's, as they were last read from the store.
    pub flags: RefCell<Flags>,
    /// Those of the settings.
    pub(crate) rules: Rules,
    /// The rules in force, and which of them come from `approve --always`.
    pub(crate) always: RefCell<(Rules, Vec<String>)>,
    pub(crate) hooks: Hooks,
    /// No edit of these goes without a question.
    pub(crate) protected: Vec<PathBuf>,
    models: RefCell<HashMap<Option<String>, Rc<Model>>>,
    sandbox_available: OnceCell<bool>,
    caches: OnceCell<Vec<PathBuf>>,
}

/// Where one agent works now.
#[derive(Clone, Debug)]
pub struct Desk {
    /// The checkout or worktree, which it may write to.
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub slot: Option<u32>,
    home: PathBuf,
}

impl Desk {
    pub fn resolve(&self, path: &str) -> PathBuf {
        let joined = match Path::new(path).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        };
        joined.components().collect()
    }
}

impl Site {
    /// Also returns a line for each file that is passed over.
    pub fn new(
        store: Rc<Store>,
        env: Env,
        folders: Folders,
        loaded: Loaded,
        flags: Flags,
    ) -> Result<(Self, Vec<String>), SiteError> {
        let home = env.home()?;
        let rules = Rules::parse(&loaded.rules, &home)?;
        let (hooks, hook_warnings) = Hooks::parse(&loaded.hooks)?;
        let (library, library_warnings) = Library::discover(&home, &folders.project.checkout);
        let keys = loaded.settings.key_variables();
        store.hide(keys.iter().filter_map(|name| env.get(name)).map(String::from));
        let mut protected = vec![env.config_dir()?, env.state_dir()?];
        protected.extend(folders.project.git_dir.iter().flat_map(|git| [git.join("config"), git.join("hooks")]));
        let site = Self {
            jobs: Jobs::new(Rc::clone(&store), keys),
            settings: loaded.settings,
            flags: RefCell::new(flags),
            always: RefCell::new((rules.clone(), Vec::new())),
            rules,
            models: RefCell::default(),
            sandbox_available: OnceCell::new(),
            caches: OnceCell::new(),
            store,
            env,
            folders,
            home,
            library,
            hooks,
            protected,
        };
        let exposed = Vec::from_iter(site.exposed_store());
        Ok((site, [loaded.warnings, hook_warnings, library_warnings, exposed].concat()))
    }

    /// The model of this name, or with `None` the session's.
    pub fn model(&self, name: Option<&str>) -> Result<Rc<Model>, SiteError> {
        let flags = self.flags.borrow();
        let name = name.or(flags.model.as_deref()).map(String::from);
        if let Some(model) = self.models.borrow().get(&name) {
            return Ok(Rc::clone(model));
        }
        let model = Rc::new(self.settings.resolve(&self.env, name.as_deref())?);
        if model.price.is_none() && flags.max_cost.or(self.settings.limits.max_cost).is_some() {
            return Err(SiteError::NoPrice(model.name()));
        }
        self.models.borrow_mut().insert(name, Rc::clone(&model));
        Ok(model)
    }

    /// The session's mode. One agent's may be stricter.
    pub fn mode(&self) -> Mode {
        self.flags.borrow().mode.as_ref().and_then(|mode| mode.parse().ok()).unwrap_or(self.settings.permissions.mode)
    }

    pub fn notes_folder(&self) -> PathBuf {
        self.folders.data.join("memory")
    }

    /// A subagent works where its caller does.
    pub fn desk(&self, agent: &Agent) -> Result<Desk> {
        let slot = self.store.slot_of(agent.parent.unwrap_or(agent.id))?.filter(|slot| slot.task.is_some());
        Ok(slot.map_or_else(|| self.project_desk(), |slot| self.slot_desk(slot.number)))
    }

    pub fn project_desk(&self) -> Desk {
        let workspace = self.folders.project.checkout.clone();
        Desk { workspace, cwd: self.folders.start.clone(), slot: None, home: self.home.clone() }
    }

    pub fn slot_desk(&self, number: u32) -> Desk {
        let workspace = self.folders.data.join(format!("slot-{number}"));
        Desk { cwd: workspace.clone(), workspace, slot: Some(number), home: self.home.clone() }
    }

    pub fn sandbox_available(&self) -> bool {
        *self.sandbox_available.get_or_init(|| keepon_jobs::sandbox_support().files)
    }

    /// What confines a command at this desk, where the kernel can.
    pub fn sandbox(&self, desk: &Desk) -> Option<Sandbox> {
        let permissions = &self.settings.permissions;
        self.sandbox_available().then(|| {
            let caches = self
                .caches
                .get_or_init(|| keepon_jobs::default_writable(&self.home, |name| self.env.get(name).map(Into::into)));
            let own = [desk.workspace.clone()].into_iter().chain(self.folders.project.git_dir.clone());
            Sandbox {
                writable: own.chain(caches.iter().chain(&permissions.writable).cloned()).collect(),
                network: permissions.network,
            }
        })
    }

    /// What confines checks, `team.setup` and keepon's git calls in worktrees, none of which is ever asked about.
    pub fn standing_sandbox(&self, desk: &Desk) -> Option<Sandbox> {
        (self.mode() != Mode::Bypass).then(|| self.sandbox(desk)).flatten()
    }

    /// `command` at this desk, with the default timeout and no sandbox.
    pub fn command(&self, desk: &Desk, command: &str) -> Spec {
        let env = [
            ("KEEPON_PROJECT_DIR", self.folders.project.checkout.to_string_lossy().into_owned()),
            ("KEEPON_SLOT", desk.slot.unwrap_or(0).to_string()),
        ];
        Spec {
            env: env.map(|(name, value)| (name.into(), value)).into(),
            timeout: Some(std::time::Duration::from_secs_f64(self.settings.jobs.timeout_s)),
            ..Spec::bash(command, &desk.cwd)
        }
    }
}
