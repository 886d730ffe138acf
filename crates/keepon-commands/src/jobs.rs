//! Jobs as the host sees them: recorded in the store, then started or collected by one watcher each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use keepon_jobs::{End, Exit, Runner, Spec};
use keepon_store::{Halt, Job, JobKind, JobStatus, NewJob, Owner, Result, Store};

use crate::refusal::explain_refusal;

const SUMMARY_CHARS: usize = 2000;

type Watcher = Shared<LocalBoxFuture<'static, Result<End, String>>>;

#[derive(Clone)]
pub struct Jobs {
    store: Rc<Store>,
    pub(crate) runner: Rc<Runner>,
    watchers: Rc<RefCell<HashMap<i64, Watcher>>>,
}

pub struct Finished {
    pub end: End,
    pub folder: PathBuf,
}

impl Finished {
    pub fn passed(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// The output in about `most` characters, and how it ended unless that was well.
    pub fn report(&self, most: usize) -> String {
        let output = keepon_jobs::output(&self.folder, most).text;
        match (output.trim().is_empty(), remark(&self.end)) {
            (true, None) => "(no output)".into(),
            (true, Some(remark)) => remark,
            (false, None) => output,
            (false, Some(remark)) => format!("{}\n{remark}", output.trim_end()),
        }
    }
}

pub(crate) fn remark(end: &End) -> Option<String> {
    Some(match end {
        End::Exited(0) => return None,
        End::Exited(code) => format!("[Exit code {code}]"),
        End::Signalled(signal) => format!("[Killed by signal {signal}]"),
        End::TimedOut => {
            "[Timed out, and was killed with its children. If it needs longer, give a higher timeout_s]".into()
        }
        End::Killed => {
            "[Interrupted: it was stopped before it finished. Check what it did before you run it again]".into()
        }
        End::Interrupted => "[Interrupted by a crash or a restart, so its outcome is unknown. It was not run again: \
                             check what it did before you repeat it]"
            .into(),
        End::NotStarted(why) => format!("[It could not be started: {why}]"),
    })
}

fn status(end: &End) -> (JobStatus, Option<i32>) {
    match end {
        End::Exited(0) => (JobStatus::Completed, Some(0)),
        End::Exited(code) => (JobStatus::Failed, Some(*code)),
        End::Signalled(signal) => (JobStatus::Failed, Some(128 + signal)),
        End::NotStarted(_) => (JobStatus::Failed, None),
        End::TimedOut | End::Killed => (JobStatus::Killed, None),
        End::Interrupted => (JobStatus::Interrupted, None),
    }
}

impl Jobs {
    pub(crate) fn new(store: Rc<Store>, runner: Runner) -> Self {
        Self { store, runner: Rc::new(runner), watchers: Rc::default() }
    }

    /// Starts or collects the job, and stores its end when that comes, whether or not anybody waits.
    pub fn watch(&self, job: &Job) {
        drop(self.watcher(job));
    }

    pub async fn wait(&self, job: &Job) -> Result<Finished, Halt> {
        let end = self.watcher(job).await.map_err(Halt::failed)?;
        Ok(Finished { end, folder: self.store.job_folder(job) })
    }

    fn watcher(&self, job: &Job) -> Watcher {
        let start = || {
            let (jobs, job) = (self.clone(), job.clone());
            let watcher = async move {
                let end = jobs.collect(&job).await.map_err(|error| error.to_string());
                jobs.watchers.borrow_mut().remove(&job.id);
                end
            };
            let watcher = watcher.boxed_local().shared();
            tokio::task::spawn_local(watcher.clone());
            watcher
        };
        self.watchers.borrow_mut().entry(job.id).or_insert_with(start).clone()
    }

    async fn collect(&self, job: &Job) -> Result<End> {
        let folder = self.store.job_folder(job);
        // It must not run again, even if its folder is gone.
        if job.status != JobStatus::Running {
            return Ok(keepon_jobs::finished(&folder).map_or(End::Interrupted, |exit| exit.end));
        }
        let spec: Spec = self.store.job_spec(job.id)?;
        let exit = self.runner.run(&folder, &spec).await;
        let Exit { end, strays } = exit.unwrap_or_else(|error| End::NotStarted(error.to_string()).into());
        let (status, code) = status(&end);
        let summary = || {
            let remark = remark(&end).filter(|_| code.is_none());
            let tail =
                explain_refusal(keepon_jobs::tail(&folder, SUMMARY_CHARS), code != Some(0), spec.sandbox.as_ref());
            tail + &remark.unwrap_or_default()
        };
        self.store.write(|tx| tx.finish_job(job.id, status, code, strays, summary))?;
        Ok(end)
    }

    /// For a check or a hook, whose verdict is needed: one that an earlier host left without a verdict runs again.
    pub async fn verdict(&self, owner: Owner<'_>, new: NewJob<'_, Spec>) -> Result<Finished, Halt> {
        let mut key = new.key.to_owned();
        while let Some(job) = self.store.job_with_key(&key)? {
            match self.wait(&job).await? {
                Finished { end: End::Killed | End::Interrupted, .. } => key += "+",
                finished => return Ok(finished),
            }
        }
        let job = self.store.write(|tx| tx.record_job(owner, &NewJob { key: &key, ..new }))?;
        self.wait(&job).await
    }

    /// Watches the session's background jobs, and stops those whose stop was requested.
    pub fn attend(&self, session: &str) -> Result<Vec<Job>> {
        let jobs = self.store.unattended_jobs(session)?;
        for job in &jobs {
            if job.stop_requested {
                self.signal(job)?;
            }
            if job.status == JobStatus::Running {
                self.watch(job);
            }
        }
        Ok(jobs)
    }

    fn signal(&self, job: &Job) -> Result<()> {
        // A job that cannot be signalled has no process left, which collecting it finds out.
        let _ = keepon_jobs::stop(&self.store.job_folder(job));
        match job.status {
            JobStatus::Running => Ok(()),
            _ => self.store.write(|tx| tx.mark_job_gone(job.id)),
        }
    }

    /// Stops these jobs, with no news that would wake their agents.
    pub async fn stop_quietly(&self, jobs: &[Job]) -> Result<(), Halt> {
        if !jobs.is_empty() {
            self.store.write(|tx| jobs.iter().try_for_each(|job| tx.request_stop(job.id)))?;
        }
        self.stop(jobs).await
    }

    /// Stops these jobs and the children that they left, and waits for their ends. A write of git's that has
    /// begun is only waited for.
    pub async fn stop(&self, jobs: &[Job]) -> Result<(), Halt> {
        for job in jobs {
            let end = if job.kind == JobKind::Git { keepon_jobs::stop_before_start } else { keepon_jobs::stop };
            let _ = end(&self.store.job_folder(job));
        }
        for job in jobs {
            self.wait(job).await?;
            self.store.write(|tx| tx.mark_job_gone(job.id))?;
        }
        Ok(())
    }
}
