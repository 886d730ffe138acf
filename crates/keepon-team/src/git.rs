//! Runs git's steps as jobs, so that a write which has begun ends whatever becomes of the host.

use std::fs::{self, File};
use std::path::PathBuf;

use keepon_git::{Outcome, Repo, Step};
use keepon_jobs::Spec;
use keepon_store::{Agent, Halt, JobKind, NewJob};
use keepon_tools::{Desk, Site};
use serde_json::json;

/// Why work on a worktree did not come off.
pub(crate) enum Setback {
    /// Git or `team.setup` failed, with this message.
    Failed(String),
    Halt(Halt),
}

impl<E: Into<Halt>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Halt(error.into())
    }
}

impl Setback {
    pub fn unexpected(outcome: Outcome) -> Self {
        Self::Failed(format!("a git step ended unexpectedly, with {outcome:?}"))
    }

    pub fn into_halt(self) -> Halt {
        match self {
            Self::Failed(why) => Halt::failed(why),
            Self::Halt(halt) => halt,
        }
    }
}

/// Git, on behalf of one agent and the slot that it has or had.
pub(crate) struct Git<'a> {
    pub site: &'a Site,
    pub agent: &'a Agent,
    pub number: u32,
    pub desk: Desk,
    repo: Repo,
}

impl<'a> Git<'a> {
    /// `owner` is the session whose branch the work is for.
    pub fn new(site: &'a Site, agent: &'a Agent, owner: &str, number: u32) -> Result<Self, Setback> {
        let project = &site.folders.project;
        let branch = site.settings.team.branch.clone().or(site.store.session(owner)?.flags.branch);
        let (Some(git_dir), Some(branch)) = (project.git_dir.clone(), branch) else {
            return Err(Setback::Failed("the project is no longer a git repository with a branch to land on".into()));
        };
        let repo = Repo { root: project.root.clone(), git_dir, branch, lock: site.store.folder().join("git.lock") };
        Ok(Self { site, agent, number, desk: site.slot_desk(number), repo })
    }

    pub fn slot(&self) -> PathBuf {
        self.desk.workspace.clone()
    }

    pub fn branch(&self) -> &str {
        &self.repo.branch
    }

    pub async fn run(&self, step: Step) -> Result<Outcome, Setback> {
        let (site, request) = (self.site, json!({"repo": self.repo, "step": step}));
        let program = fs::create_dir_all(self.slot())
            .and_then(|()| File::options().append(true).create(true).open(&self.repo.lock))
            .and_then(|_| keepon_jobs::this_program())
            .map_err(|error| Setback::Failed(format!("cannot prepare {}: {error}", self.slot().display())))?;
        let in_slot = !matches!(step, Step::Land { .. } | Step::IsLanded { .. });
        let spec = Spec {
            argv: vec![program.to_string_lossy().into(), "git-step".into()],
            cwd: "/".into(),
            stdin: Some(request.to_string()),
            split_stderr: true,
            sandbox: in_slot.then(|| site.standing_sandbox(&self.desk)).flatten(),
            ..Spec::default()
        };
        // Steps can be repeated, so each try is a job of its own.
        let (key, command) = (format!("git {:x}", fastrand::u128(..)), format!("git step {}", request["step"]["step"]));
        let job = site.store.write(|tx| {
            tx.record_job(self.agent, &NewJob { key: &key, kind: JobKind::Git, command: &command, spec: &spec })
        })?;
        let finished = site.jobs.wait(&job).await?;
        let (stdout, stderr) = keepon_jobs::streams(&finished.folder, 16 << 20);
        serde_json::from_str(&stdout).map_err(|_| {
            Setback::Failed(if stderr.trim().is_empty() { finished.report(2000) } else { stderr.trim().into() })
        })
    }
}
