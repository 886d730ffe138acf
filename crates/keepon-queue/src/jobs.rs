//! Runs git's steps as jobs, so that each has a deadline, and a write that has begun ends whatever becomes of the host.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use keepon_commands::{Check, CheckOutcome, Commands, Record, Use};
use keepon_git::step::{GitStep, Repo};
use keepon_jobs::{End, Spec};
use keepon_store::{Halt, JobKind, NewJob, Owner};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::executor::{Contents, Executor, GitCall, Scope, WorkError};

/// The program's hidden command that calls [`perform_git_step`].
pub const GIT_STEP: &str = "git-step";
/// A step has this share of `jobs.timeout_s`, since the whole queue may be waiting for it.
const SHARE_OF_TIMEOUT: f64 = 1.0 / 6.0;
const SHORTEST_DEADLINE_S: f64 = 10.0;

#[derive(Serialize, Deserialize)]
struct Request {
    repo: Repo,
    step: GitStep,
}

/// The job's side: performs the request that `input` holds.
pub fn perform_git_step(input: impl io::Read) -> Result<Value, keepon_git::Error> {
    let Request { repo, step } = serde_json::from_reader(input)?;
    keepon_git::perform(&repo, &step)
}

pub struct JobExecutor(pub Rc<Commands>);

impl JobExecutor {
    /// One that never began is not begun now: the step that follows does all that it would have done.
    async fn await_earlier(&self, session: &str, scope: &str) -> Result<(), Halt> {
        let (store, mut earlier) = (&self.0.store, Vec::new());
        for job in [store.live_jobs_named(scope)?, store.live_jobs_named("git anywhere ")?].concat() {
            if job.session == session || store.host_of(&job.session)?.is_none() {
                earlier.push(job);
            }
        }
        self.0.jobs.stop(&earlier).await
    }
}

#[async_trait::async_trait(?Send)]
impl Executor for JobExecutor {
    async fn git(&self, GitCall { session, repo, scope, step }: GitCall<'_>) -> Result<Value, WorkError> {
        let (commands, name, folders) = (&self.0, step.name(), &self.0.folders);
        let (key, place) = match scope {
            Scope::Nothing => ("git nothing ".into(), folders.in_project()),
            Scope::Branch => ("git branch ".into(), folders.in_project()),
            Scope::Remote => ("git remote ".into(), folders.in_project()),
            Scope::Slot(number) => (format!("git slot {number} "), folders.in_slot(number)),
        };
        if scope != Scope::Nothing {
            self.await_earlier(session, &key).await?;
        }
        // A sandbox can fill a folder, but not make it.
        let folder = if place.slot.is_some() { &place.workspace } else { &folders.data };
        let program = fs::create_dir_all(folder)
            .and_then(|()| keepon_jobs::this_program())
            .map_err(|error| WorkError::Failed(format!("cannot prepare {}: {error}", folder.display())))?;
        let seconds = (commands.settings.jobs.timeout_s * SHARE_OF_TIMEOUT).max(SHORTEST_DEADLINE_S);
        let sandbox = commands
            .policy
            .sandbox(commands.mode(session)?, &place, Use::Git)
            .filter(|_| !step.writes_to_the_project());
        let request = serde_json::to_string(&Request { repo: repo.clone(), step });
        let spec = Spec {
            argv: vec![program.to_string_lossy().into(), GIT_STEP.into()],
            cwd: "/".into(),
            stdin: Some(
                request.map_err(|error| WorkError::Failed(format!("a path cannot be passed to git: {error}")))?,
            ),
            timeout: Some(Duration::from_secs_f64(seconds)),
            split_stderr: true,
            sandbox,
            ..Spec::default()
        };
        // Steps can be repeated, so each try is a job of its own.
        let (key, command) = (format!("{key}{:x}", fastrand::u128(..)), format!("git step {name}"));
        let new = NewJob { key: &key, kind: JobKind::Git, command: &command, spec: &spec };
        let finished =
            commands.jobs.wait(&commands.store.write(|tx| tx.record_job(Owner::host(session), &new))?).await?;
        let (stdout, stderr) = keepon_jobs::streams(&finished.folder, 16 << 20);
        serde_json::from_str(&stdout).map_err(|_| match finished.end {
            End::TimedOut => WorkError::Hung(format!(
                "git did not finish in {seconds:.0} s, a sixth of `jobs.timeout_s`. A filter or a signing program may hang"
            )),
            _ if stderr.trim().is_empty() => WorkError::Failed(finished.report(2000)),
            _ => WorkError::Failed(keepon_text::shorten(stderr.trim(), 4000)),
        })
    }

    async fn check(&self, check: Check<'_>, owner: Owner<'_>, key: &str) -> Result<CheckOutcome, Halt> {
        let outcome = self.0.check(check, Record::Job { owner, key }).await?;
        match outcome.end {
            // Something else ended it, so it has said nothing about the work. Asking again runs it again.
            End::Killed | End::Interrupted if !check.is_setup => self.0.check(check, Record::Job { owner, key }).await,
            _ => Ok(outcome),
        }
    }

    fn contents(&self, slot: u32) -> Contents {
        let folder = self.0.folders.slot(slot);
        match folder.join(".git/HEAD").exists() && !folder.join(".git").is_symlink() {
            true => Contents::Clone,
            false if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) => Contents::Files,
            false => Contents::Nothing,
        }
    }

    fn move_away(&self, slot: u32) -> io::Result<PathBuf> {
        let to = self.0.folders.data.join(format!("unsaved-{:08x}", fastrand::u32(..)));
        fs::rename(self.0.folders.slot(slot), &to).map(|()| to)
    }
}
