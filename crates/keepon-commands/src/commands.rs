//! What a command gets from the place where it runs: its variables, its timeout and its sandbox.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use keepon_guard::Rules;
use keepon_jobs::{Runner, Spec};
use keepon_settings::{Env, Mode, Settings};
use keepon_store::{Agent, Flags, Result, SlotKind, Store};
use keepon_toolchains::Supplies;

use crate::jobs::Jobs;
use crate::policy::Policy;
use crate::workplace::{Folders, Workplace};

/// What git gives its hooks, or a person sets, to name one repository. In a checkout it would name the wrong one.
const REPOSITORY_VARIABLES: [&str; 14] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
];

/// The fact that an agent has been told to work at the top of the project.
const MOVED: &str = "moved to the top";

pub struct Commands {
    pub store: Rc<Store>,
    pub settings: Rc<Settings>,
    pub folders: Folders,
    pub jobs: Jobs,
    pub policy: Policy,
    env: Env,
    supplies: OnceCell<Supplies>,
}

/// The session's mode. One agent's may be stricter.
pub fn mode_of(flags: &Flags, settings: &Settings) -> Result<Mode> {
    let stored = flags.mode.as_deref().map(str::parse).transpose();
    let wrong = |why| keepon_store::Error::Refused(format!("the session's mode cannot be read: {why}. Pass --mode"));
    let mode = stored.map_err(wrong)?.unwrap_or(settings.permissions.mode);
    Ok(if mode == Mode::Bypass && settings.bypass_closed_by.is_some() { Mode::Auto } else { mode })
}

impl Commands {
    pub fn new(store: Rc<Store>, settings: Rc<Settings>, rules: Rules, env: Env, folders: Folders) -> Self {
        let keys = settings.key_variables();
        store.hide(
            keys.iter()
                .flat_map(|name| env.get(name).into_iter().chain(settings.env.get(name).map(|key| key.trim())))
                .map(String::from),
        );
        let variables = settings.variables();
        let env = env.with(&variables);
        Self {
            jobs: Jobs::new(Rc::clone(&store), Runner::new(keys).with_variables(variables)),
            policy: Policy::new(Rc::clone(&settings), rules, env.clone(), folders.clone(), store.folder()),
            store,
            settings,
            folders,
            env,
            supplies: OnceCell::new(),
        }
    }

    pub fn mode(&self, session: &str) -> Result<Mode> {
        mode_of(&self.store.flags(session)?, &self.settings)
    }

    /// From now on, commands in checkouts get the variables that lead to these.
    pub fn use_supplies(&self, supplies: &Supplies) {
        self.supplies.get_or_init(|| supplies.clone());
    }

    /// A subagent works where its caller does.
    pub fn workplace(&self, agent: &Agent) -> Result<Workplace> {
        let slot = self.store.slot_of(agent.parent.unwrap_or(agent.id))?;
        let slot = slot.filter(|slot| slot.task.is_some() || slot.kind == SlotKind::Review);
        Ok(match slot {
            Some(slot) => self.folders.in_slot(slot.number),
            None if self.has_lost_start() || self.has_moved(agent)? => self.folders.in_project().at_top(),
            None => self.folders.in_project(),
        })
    }

    /// The run began in a subfolder that is gone, as after a switch to a branch that lacks it.
    fn has_lost_start(&self) -> bool {
        self.folders.start != self.folders.project.checkout && !self.folders.start.is_dir()
    }

    fn has_moved(&self, agent: &Agent) -> Result<bool> {
        let is_below = self.folders.start != self.folders.project.checkout;
        Ok(is_below && self.store.fact(agent.id, MOVED)? == Some(true))
    }

    /// Moves an agent whose folder is gone to the top of the project, for good. The words say so, and come once,
    /// before a call that has no job with this key yet.
    pub fn leave_lost_folder(&self, agent: &Agent, job_key: &str) -> Result<Option<String>> {
        let is_lost = self.has_lost_start() && !self.has_moved(agent)? && self.workplace(agent)?.slot.is_none();
        if !is_lost || self.store.job_with_key(job_key)?.is_some() {
            return Ok(None);
        }
        self.store.write(|tx| tx.set_fact(agent.id, MOVED, &true))?;
        let (start, top) = (self.folders.start.display(), self.folders.project.checkout.display());
        Ok(Some(format!(
            "your working folder {start} is gone. From now on, commands and relative paths start in {top}. \
             Send the call again, as it should be from there."
        )))
    }

    /// Where `SessionStart` hooks leave shell lines that set variables for the session's commands.
    pub fn environment_file(&self, session: &str) -> PathBuf {
        self.store.jobs_folder(session).join("environment.sh")
    }

    /// `command`, after those lines if there are any.
    pub fn with_environment(&self, session: &str, command: &str) -> String {
        let file = self.environment_file(session);
        match shlex::try_quote(&file.to_string_lossy()) {
            Ok(quoted) if file.metadata().is_ok_and(|file| file.len() > 0) => format!(". {quoted}; {command}"),
            _ => command.into(),
        }
    }

    /// The folders in which commands find programs.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.env.get("PATH").into_iter().flat_map(std::env::split_paths).collect()
    }

    pub fn sandbox_available(&self) -> bool {
        keepon_sandbox::can_confine()
    }

    /// `command` at this place, with the default timeout and no sandbox.
    pub fn spec(&self, place: &Workplace, command: &str) -> Spec {
        let mut spec = Spec::bash(command, &place.cwd);
        spec.timeout = Some(Duration::from_secs_f64(self.settings.jobs.timeout_s));
        spec.env = vec![
            ("KEEPON_PROJECT_DIR".into(), self.folders.project.checkout.to_string_lossy().into()),
            ("KEEPON_SLOT".into(), place.slot.unwrap_or(0).to_string()),
        ];
        if place.slot.is_some() {
            spec.unset =
                REPOSITORY_VARIABLES.into_iter().filter(|name| self.env.get(name).is_some()).map(Into::into).collect();
            // Else git would find a repository in the home folder once this one's is deleted.
            spec.env.push(("GIT_CEILING_DIRECTORIES".into(), self.folders.data.to_string_lossy().into()));
            spec.env.extend(self.supplies.get().into_iter().flat_map(|supplies| supplies.variables(&place.workspace)));
        }
        spec
    }
}
