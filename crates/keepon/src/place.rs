//! Where a command runs: its environment, its project, and the project's store and settings.

use std::path::PathBuf;
use std::rc::Rc;

use keepon_git::Project;
use keepon_settings::{Env, Loaded, ProjectFiles, Trust};
use keepon_store::{Session, Store, SystemClock};

use crate::failure::Failure;
use crate::out;

/// The project fact that holds the digest of what `keepon trust` allowed.
pub const TRUST: &str = "trust";

#[derive(Clone)]
pub struct Place {
    pub env: Env,
    pub cwd: PathBuf,
    pub project: Project,
}

impl Place {
    pub fn find() -> Result<Self, Failure> {
        let lost = |cause| Failure::usage(format!("cannot use the current folder: {cause}. Change to the project's"));
        let cwd = std::env::current_dir().map_err(lost)?;
        Ok(Self { env: Env::current(), project: Project::find(&cwd).map_err(lost)?, cwd })
    }

    pub fn state_folder(&self) -> Result<PathBuf, Failure> {
        Ok(self.env.state_dir()?.join(Store::folder_name(&self.project.root)))
    }

    /// Worktree slot N is `slot-N` in here.
    pub fn data_folder(&self) -> Result<PathBuf, Failure> {
        Ok(self.env.data_dir()?.join(Store::folder_name(&self.project.root)))
    }

    /// The file that git steps lock. They need it to exist, so it is made here; the store must have been opened.
    pub fn git_lock(&self) -> Result<PathBuf, Failure> {
        let path = self.state_folder()?.join("git.lock");
        std::fs::File::options().append(true).create(true).open(&path).map_err(Failure::file("make", &path))?;
        Ok(path)
    }

    pub fn store(&self) -> Result<Store, Failure> {
        let store = Store::open(&self.state_folder()?, Rc::new(SystemClock))?;
        // A host adds the keys of the providers that the settings name.
        let variables = keepon_settings::Settings::default().key_variables();
        store.hide(variables.iter().filter_map(|name| self.env.get(name)).map(String::from));
        Ok(store)
    }

    pub fn files(&self) -> ProjectFiles<'_> {
        ProjectFiles { checkout: &self.project.checkout, main: self.project.main() }
    }

    /// A session goes on where it began, wherever in the project it is resumed from.
    pub fn of(&self, session: Option<&Session>) -> Result<Self, Failure> {
        match session.map(|session| &session.folder).filter(|folder| **folder != self.cwd && folder.is_dir()) {
            Some(began) => Ok(Self { env: self.env.clone(), cwd: began.clone(), project: Project::find(began)? }),
            None => Ok(self.clone()),
        }
    }

    pub fn settings(&self, store: &Store, trust_all: bool) -> Result<Loaded, Failure> {
        let trust = match trust_all {
            true => Trust::All,
            false => Trust::Digest(store.project_fact::<Option<String>>(TRUST)?.flatten()),
        };
        Ok(keepon_settings::load(&self.env, self.files(), trust)?)
    }

    /// The session with this id or the start of it, else the one that has a host, else the newest.
    pub fn session(&self, store: &Store, given: Option<&str>) -> Result<Session, Failure> {
        self.session_if_any(store, given)?
            .ok_or_else(|| Failure::failed("this project has no session yet. Start one with `keepon run PROMPT`"))
    }

    pub fn session_if_any(&self, store: &Store, given: Option<&str>) -> Result<Option<Session>, Failure> {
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
            ([], Some(id)) => Err(Failure::usage(format!(
                "this project has no session `{id}`; `keepon sessions` lists those that it has"
            ))),
            (_, Some(id)) => Err(several(format!("several sessions begin with `{id}`; give more of the id"), &fitting)),
            (_, None) => Err(several("several sessions have a host; pick one with --session ID".into(), &fitting)),
        }
    }
}

fn several(problem: String, sessions: &[&Session]) -> Failure {
    let line = |session: &&Session| format!("\n  {}  {}  {}", session.id, session.kind, out::brief(&session.title, 60));
    Failure::usage(format!("{problem}:{}", sessions.iter().take(20).map(line).collect::<String>()))
}
