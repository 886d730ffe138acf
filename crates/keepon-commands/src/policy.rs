//! The one policy. The guard judges a tool's call by it, and a command's sandbox is made from it.

use std::cell::OnceCell;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use keepon_guard::{ClosedPaths, Disk, RealDisk, Rules, Scene, closed_paths};
use keepon_sandbox::{Closed, Host, Network, Sandbox};
use keepon_settings::{Env, Mode, Permissions, Settings};

use crate::git_settings::GitSettings;
use crate::workplace::{Folders, Workplace};

pub struct Policy {
    /// Those of the settings.
    pub rules: Rules,
    settings: Rc<Settings>,
    folders: Folders,
    env: Env,
    store: PathBuf,
    /// keepon's settings and state, and git's settings and hooks.
    protected: Vec<PathBuf>,
    /// What `strict` closes, and what is opened again, with links resolved.
    private: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    machine: OnceCell<Machine>,
}

/// What is looked up when the first sandbox is needed.
struct Machine {
    /// All but the workspace. Links are resolved once, before a command can have changed one.
    writable: Vec<PathBuf>,
    /// The folders of `PATH` that lie in a cache.
    programs: Vec<PathBuf>,
    git: GitSettings,
}

/// Who a sandbox is for.
#[derive(Clone, Copy)]
pub enum Use<'a> {
    /// A model's command, which the guard has admitted.
    Command(&'a str),
    Check,
    /// keepon's git, which has to write every file of a checkout, and read those of the project.
    Git,
}

/// Why this machine cannot enforce `strict` or `hosts`, if they are set and it cannot.
pub fn unenforceable(permissions: &Permissions) -> Option<String> {
    let strict =
        || Some(keepon_sandbox::support()).filter(|it| !it.closes_paths()).map(|it| ("strict", it.lack.clone()));
    let hosts = || keepon_sandbox::own_network().err().map(|why| ("hosts", why));
    let found = permissions.strict.then(strict).flatten().or_else(|| permissions.hosts.as_ref().and_then(|_| hosts()));
    found.map(|(key, why)| format!("`permissions.{key}` cannot be enforced: {why}. Or take it out of the settings"))
}

impl Policy {
    /// `store` is the project's folder in keepon's state.
    pub fn new(settings: Rc<Settings>, rules: Rules, env: Env, folders: Folders, store: &Path) -> Self {
        let own = [env.config_dir(), env.state_dir()].into_iter().flatten();
        let own = own.chain(settings.given.iter().map(|file| file.path.clone()));
        let git = folders.project.git_dir.iter().flat_map(|git| [git.join("config"), git.join("hooks")]);
        let (protected, mut private, mut readable) = (own.chain(git).collect(), Vec::new(), Vec::new());
        if settings.permissions.strict {
            let resolve = |path: PathBuf| RealDisk.resolve(&path);
            let opened = settings.permissions.readable.iter().cloned();
            readable.extend(opened.chain([store.join("jobs"), folders.notes()]).map(resolve));
            let credentials = keepon_sandbox::credentials(&folders.home, |name| env.get(name).map(Into::into));
            private.extend(credentials.into_iter().chain(env.state_dir()).map(resolve));
            private.retain(|path| !readable.contains(path));
        }
        Self {
            rules,
            settings,
            folders,
            env,
            store: store.into(),
            protected,
            private,
            readable,
            machine: OnceCell::new(),
        }
    }

    /// What the guard needs to know. It says that the person has no uncommitted changes.
    pub fn scene<'a>(&'a self, mode: Mode, place: &'a Workplace) -> Scene<'a> {
        let permissions = &self.settings.permissions;
        Scene {
            mode,
            rules: &self.rules,
            workspace: &place.workspace,
            own_repository: place.slot.is_some(),
            cwd: &place.cwd,
            project: &self.folders.project.checkout,
            home: &self.folders.home,
            protected: &self.protected,
            writable: &permissions.writable,
            private: &self.private,
            readable: &self.readable,
            hosts: permissions.hosts.as_deref(),
            theirs: Some(&[]),
            sandbox_available: mode != Mode::Bypass && keepon_sandbox::can_confine(),
            disk: &RealDisk,
        }
    }

    /// Whether a model's commands are sandboxed. One that a person approves in `ask` is not, unless limits are set.
    pub fn confines(&self, mode: Mode) -> bool {
        let permissions = &self.settings.permissions;
        mode != Mode::Bypass && (mode != Mode::Ask || permissions.strict || permissions.hosts.is_some())
    }

    /// An error if a limit cannot be enforced. Otherwise, a line for each that holds less than it seems to.
    pub fn review(&self, mode: Mode) -> Result<Vec<String>, String> {
        let permissions = &self.settings.permissions;
        let mut lines = Vec::new();
        if mode == Mode::Bypass {
            let set = [("strict", permissions.strict), ("hosts", permissions.hosts.is_some())];
            return Ok(Vec::from_iter(set.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| {
                format!("`permissions.{key}` does not bind commands, since bypass mode has no sandbox; use --mode auto")
            })));
        }
        unenforceable(permissions).map_or(Ok(()), Err)?;
        let (store, temporary) = (RealDisk.resolve(&self.store), keepon_sandbox::temporary_folders(self.variable()));
        let mut open = temporary.iter().chain(&permissions.writable).chain([&self.folders.project.checkout]);
        if let Some(open) = open.find(|folder| mode == Mode::Auto && store.starts_with(RealDisk.resolve(folder)))
            && !keepon_sandbox::support().closes_paths()
        {
            lines.push(format!(
                "commands can write to keepon's store, since it lies in {}; set XDG_STATE_HOME to a folder outside that",
                open.display()
            ));
        }
        Ok(lines)
    }

    /// `None` in bypass mode, and where the system has no sandbox.
    pub fn sandbox(&self, mode: Mode, place: &Workplace, user: Use) -> Option<Sandbox> {
        let support = (mode != Mode::Bypass).then(keepon_sandbox::support)?;
        let (means, permissions) = (support.means?, &self.settings.permissions);
        let (machine, git_dir) = (self.machine.get_or_init(|| self.look_at_machine()), &self.folders.project.git_dir);
        let ClosedPaths { mut read_only, mut hidden, mut spared } = self.closed(mode, place, user);
        hidden.patterns.extend(self.private.iter().cloned().map(Into::into));
        read_only.patterns.extend(machine.programs.iter().chain(&machine.git.present).cloned().map(Into::into));
        let mut writable = vec![RealDisk.resolve(&place.workspace)];
        match place.slot {
            None => writable.extend(git_dir.clone()),
            Some(_) => read_only.patterns.extend(git_dir.clone().map(Into::into)),
        }
        // Clones are inside the state folder if the XDG folders are one and the same.
        spared
            .extend(self.protected.iter().any(|dir| place.workspace.starts_with(dir)).then(|| place.workspace.clone()));
        let names = self.env.iter().filter(|_| permissions.strict).filter_map(|(name, _)| name.to_str());
        let is_given =
            |name: &str| self.settings.env.contains_key(name) || (name == "SSH_AUTH_SOCK" && self.opens(name));
        let hosts = match permissions.network {
            true => permissions.hosts.clone(),
            false => keepon_sandbox::own_network().is_ok().then(Vec::new),
        };
        Some(Sandbox {
            means,
            writable: [writable, machine.writable.clone()].concat(),
            read_only,
            hidden,
            readable: self.readable.clone(),
            spared,
            not_to_be_made: if place.slot.is_none() { machine.git.absent.clone() } else { Vec::new() },
            unset: names
                .filter(|name| keepon_sandbox::is_secret_variable(name) && !is_given(name))
                .map(Into::into)
                .collect(),
            network: permissions.network && hosts.is_none(),
            own_network: hosts.map(|hosts| self.network(place, hosts)),
        })
    }

    fn closed(&self, mode: Mode, place: &Workplace, user: Use) -> ClosedPaths {
        let command = if let Use::Command(command) = user { Some(command) } else { None };
        let mut closed = closed_paths(&self.scene(mode, place), command);
        if let Use::Git = user {
            let own = [&place.workspace, &self.folders.project.checkout].map(|dir| RealDisk.resolve(dir));
            closed.read_only = Closed::from_iter(self.protected.iter().cloned());
            closed.hidden.patterns.retain(|pattern| !own.iter().any(|dir| pattern.path.starts_with(dir)));
            closed.hidden.except = own.into();
        }
        closed
    }

    /// Whether `readable` opens the path that this variable holds.
    fn opens(&self, variable: &str) -> bool {
        self.env.get(variable).is_some_and(|path| self.readable.contains(&RealDisk.resolve(Path::new(path))))
    }

    /// All that runs in one workplace shares a loopback, so a check too can reach an agent's server.
    fn network(&self, place: &Workplace, hosts: Vec<Host>) -> Network {
        let mut name = DefaultHasher::new();
        (&place.workspace, &hosts).hash(&mut name);
        Network { folder: self.store.join(format!("networks/{:016x}", name.finish())), hosts }
    }

    fn variable(&self) -> impl Fn(&str) -> Option<std::ffi::OsString> {
        |name| self.env.get(name).map(Into::into)
    }

    fn look_at_machine(&self) -> Machine {
        let real = |paths: Vec<PathBuf>| paths.into_iter().flat_map(|path| path.canonicalize());
        let caches = Vec::from_iter(real(keepon_sandbox::caches(&self.folders.home, self.variable())));
        let mut programs =
            Vec::from_iter(real(std::env::split_paths(self.env.get("PATH").unwrap_or_default()).collect()));
        programs.retain(|folder| caches.iter().any(|cache| folder.starts_with(cache)));
        let named = self.settings.permissions.writable.iter().map(|path| RealDisk.resolve(path));
        let writable =
            Vec::from_iter(real(keepon_sandbox::temporary_folders(self.variable())).chain(caches).chain(named));
        // Only what is there can be protected.
        if let Ok(config) = self.env.config_dir()
            && writable.iter().chain([&self.folders.project.checkout]).any(|open| config.starts_with(open))
        {
            let _ = fs::create_dir_all(config);
        }
        Machine { writable, programs, git: GitSettings::of(&self.folders.project) }
    }
}
