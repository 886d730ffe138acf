//! Where a command runs: its environment, its project, and the project's store and settings.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use keepon_commands::Folders;
use keepon_git::Project;
use keepon_mcp::ServerConfig;
use keepon_settings::{Env, Extras, Loaded, MANAGED_FOLDER, ProjectFiles, Trust};
use keepon_skills::{Library, Sources};
use keepon_store::{Flags, Session, Store, SystemClock};
use keepon_undo::History;
use serde_json::{Map, Value};

use crate::error::Error;

/// The project fact that holds the digest of what `keepon trust` allowed.
pub const TRUST: &str = "trust";

#[derive(Clone)]
pub struct Place {
    pub env: Env,
    pub cwd: PathBuf,
    pub project: Project,
    pub added: Added,
}

/// What a front end adds to the settings files.
#[derive(Clone, Default)]
pub struct Added {
    /// The file of `--settings`.
    pub settings: Option<PathBuf>,
    /// An editor's MCP servers, as entries of `.mcp.json`.
    pub servers: Map<String, Value>,
}

impl Place {
    pub fn find() -> Result<Self, Error> {
        let lost = |cause| Error::usage(format!("cannot use the current folder: {cause}. Change to the project's"));
        let cwd = std::env::current_dir().map_err(lost)?;
        Ok(Self { env: Env::current(), project: Project::find(&cwd).map_err(lost)?, cwd, added: Added::default() })
    }

    /// The place of a folder that need not be the process's own.
    pub fn at(env: Env, folder: &Path) -> Result<Self, Error> {
        let lost = |cause| Error::usage(format!("cannot use the folder {}: {cause}", folder.display()));
        let cwd = folder.join(".").metadata().and_then(|_| folder.canonicalize()).map_err(lost)?;
        Ok(Self { env, project: Project::find(&cwd).map_err(lost)?, cwd, added: Added::default() })
    }

    /// With the settings file that a session's flags name.
    pub fn with_flags(mut self, flags: &Flags) -> Self {
        self.added.settings = flags.settings.clone();
        self
    }

    pub fn state_folder(&self) -> Result<PathBuf, Error> {
        Ok(self.env.state_dir()?.join(Store::folder_name(&self.project.root)))
    }

    pub fn folders(&self) -> Result<Folders, Error> {
        let data = self.env.data_dir()?.join(Store::folder_name(&self.project.root));
        Ok(Folders { project: self.project.clone(), start: self.cwd.clone(), data, home: self.env.home()? })
    }

    /// The snapshots of the checkout that this is in.
    pub fn history(&self) -> Result<History, Error> {
        let (Project { checkout, git_dir, .. }, own) =
            (&self.project, vec![self.env.data_dir()?, self.env.state_dir()?]);
        Ok(History::new(&self.folders()?.data, checkout, git_dir.as_deref(), own))
    }

    pub fn store(&self) -> Result<Store, Error> {
        let store = Store::open(&self.state_folder()?, Rc::new(SystemClock))?;
        // A host adds the keys of the providers that the settings name.
        let variables = keepon_settings::Settings::default().key_variables();
        store.hide(variables.iter().filter_map(|name| self.env.get(name)).map(String::from));
        Ok(store)
    }

    /// The MCP servers that the settings name, and a warning for each entry that is wrong.
    pub fn mcp_servers(&self, loaded: &Loaded) -> (Vec<ServerConfig>, Vec<String>) {
        let (env, variables) = (self.env.with(&loaded.settings.env), loaded.settings.variables());
        let look_up = |name: &str| match name {
            "CLAUDE_PROJECT_DIR" => Some(self.project.checkout.to_string_lossy().into()),
            name => env.get(name).map(String::from),
        };
        let (servers, warnings) = keepon_mcp::configure(&loaded.mcp, &look_up);
        (servers.into_iter().map(|server| server.with_variables(&variables)).collect(), warnings)
    }

    /// Where instructions, skills and roles are, but for those of plugins.
    pub(crate) fn sources(&self) -> Result<Sources, Error> {
        Ok(Sources {
            start: self.start().into(),
            claude: self.env.claude_dir()?,
            managed: Some(MANAGED_FOLDER.into()),
            ..Sources::new(&self.env.home()?, &self.project.checkout)
        })
    }

    fn start(&self) -> &Path {
        if self.cwd.starts_with(&self.project.checkout) { &self.cwd } else { &self.project.checkout }
    }

    pub fn files(&self) -> ProjectFiles<'_> {
        ProjectFiles { checkout: &self.project.checkout, main: self.project.main(), start: self.start() }
    }

    /// A session goes on where it began, wherever in the project it is resumed from.
    pub fn of(&self, session: Option<&Session>) -> Result<Self, Error> {
        match session.map(|session| &session.folder).filter(|folder| **folder != self.cwd && folder.is_dir()) {
            Some(began) => match Project::find(began) {
                Ok(project) => Ok(Self { cwd: began.clone(), project, ..self.clone() }),
                Err(cause) => {
                    Err(Error::Failed(format!("cannot use {}, where the session began: {cause}", began.display())))
                }
            },
            None => Ok(self.clone()),
        }
    }

    pub fn settings(&self, store: &Store, trust_all: bool) -> Result<Loaded, Error> {
        let trust = match trust_all {
            true => Trust::All,
            false => Trust::Digest(store.project_fact::<Option<String>>(TRUST)?.flatten()),
        };
        self.settings_with(trust)
    }

    pub fn settings_with(&self, trust: Trust) -> Result<Loaded, Error> {
        let roles = self.sources().map(|sources| Library::project_roles(&sources)).unwrap_or_default();
        let roles: Vec<_> =
            roles.into_iter().filter(|role| !role.hooks.is_null()).map(|role| (role.path, role.hooks)).collect();
        let extras = Extras {
            managed: Some(Path::new(MANAGED_FOLDER)),
            roles: &roles,
            given: self.added.settings.as_deref(),
            servers: Some(&self.added.servers),
        };
        Ok(keepon_settings::load_with(&self.env, self.files(), trust, extras)?)
    }

    /// The session with this id or the start of it, else the one that has a host, else the newest.
    pub fn session(&self, store: &Store, given: Option<&str>) -> Result<Session, Error> {
        self.session_if_any(store, given)?
            .ok_or_else(|| Error::Failed("this project has no session yet. Start one with `keepon run PROMPT`".into()))
    }

    pub fn session_if_any(&self, store: &Store, given: Option<&str>) -> Result<Option<Session>, Error> {
        let all = store.sessions()?;
        let mut fitting = Vec::new();
        for session in &all {
            let fits = match given {
                Some(start) => session.id.starts_with(start),
                None => store.host_of(&session.id)?.is_some(),
            };
            fitting.extend(fits.then_some(session));
        }
        match (fitting.as_slice(), given) {
            ([one], _) => Ok(Some((*one).clone())),
            ([], None) => Ok(all.first().cloned()),
            ([], Some(id)) => Err(Error::usage(format!(
                "this project has no session `{id}`; `keepon sessions` lists those that it has"
            ))),
            (_, Some(id)) => Err(several(format!("several sessions begin with `{id}`; give more of the id"), &fitting)),
            (_, None) => Err(several("several sessions have a host; pick one with --session ID".into(), &fitting)),
        }
    }
}

fn several(problem: String, sessions: &[&Session]) -> Error {
    let line = |session: &&Session| format!("\n  {}  {}  {}", session.id, session.kind, session.title);
    Error::usage(format!("{problem}:{}", sessions.iter().take(20).map(line).collect::<String>()))
}
