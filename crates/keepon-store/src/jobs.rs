//! The record of each command. It is made before the command starts, so a host after a kill finds it by its key.

use std::path::PathBuf;

use rusqlite::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::column::Json;
use crate::{Agent, AgentId, Db, Job, JobKind, JobStatus, Millis, News, Result, Tx, refuse};

const MAX_BACKGROUND_JOBS: usize = 256;

/// Whom a job runs for.
#[derive(Clone, Copy, Debug)]
pub struct Owner<'a> {
    session: &'a str,
    agent: AgentId,
}

impl<'a> Owner<'a> {
    /// No agent, so that nothing which befalls one stops the job.
    pub fn host(session: &'a str) -> Self {
        Self { session, agent: 0 }
    }
}

impl<'a> From<&'a Agent> for Owner<'a> {
    fn from(agent: &'a Agent) -> Self {
        Self { session: &agent.session, agent: agent.id }
    }
}

pub struct NewJob<'a, Spec> {
    /// The same for every try at the same act.
    pub key: &'a str,
    pub kind: JobKind,
    /// For people.
    pub command: &'a str,
    pub spec: &'a Spec,
}

fn read(row: &Row) -> rusqlite::Result<Job> {
    Ok(Job {
        id: row.get("id")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        folder: row.get("folder")?,
        name: row.get("name")?,
        kind: row.get("kind")?,
        command: row.get("command")?,
        started: row.get("started")?,
        ended: row.get("ended")?,
        status: row.get("status")?,
        exit_code: row.get("exit_code")?,
        stop_requested: row.get("doomed")?,
    })
}

impl Db {
    /// Where the folders of all the session's jobs are.
    pub fn jobs_folder(&self, session: &str) -> PathBuf {
        self.folder().join("jobs").join(session)
    }

    /// Where the job's supervisor keeps its output and exit status.
    pub fn job_folder(&self, job: &Job) -> PathBuf {
        self.jobs_folder(&job.session).join(&job.folder)
    }

    pub fn job(&self, id: i64) -> Result<Job> {
        Ok(self.row("SELECT * FROM jobs WHERE id = ?", [id], read)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn job_with_key(&self, key: &str) -> Result<Option<Job>> {
        self.row("SELECT * FROM jobs WHERE key = ?", [key], read)
    }

    pub fn job_spec<Spec: DeserializeOwned>(&self, id: i64) -> Result<Spec> {
        let spec = self.value::<Json<Spec>>("SELECT spec FROM jobs WHERE id = ?", [id])?;
        Ok(spec.ok_or(rusqlite::Error::QueryReturnedNoRows)?.0)
    }

    pub fn job_named(&self, session: &str, name: &str) -> Result<Job> {
        if let Some(job) = self.row("SELECT * FROM jobs WHERE session = ? AND name = ?", [session, name], read)? {
            return Ok(job);
        }
        let known: Vec<_> =
            self.background_jobs(session)?.into_iter().rev().take(20).filter_map(|job| job.name).collect();
        match known.is_empty() {
            true => refuse!("there is no job `{name}`: this session has no background jobs"),
            false => refuse!("there is no job `{name}`. The newest are: {}", known.join(", ")),
        }
    }

    /// All that were ever in the background, oldest first.
    pub fn background_jobs(&self, session: &str) -> Result<Vec<Job>> {
        self.rows("SELECT * FROM jobs WHERE session = ? AND name IS NOT NULL ORDER BY id", [session], read)
    }

    /// Those that run, or have left children that do.
    pub fn live_jobs(&self, session: &str) -> Result<Vec<Job>> {
        self.rows("SELECT * FROM jobs WHERE session = ? AND alive", [session], read)
    }

    pub fn live_jobs_of(&self, agent: &Agent) -> Result<Vec<Job>> {
        self.rows("SELECT * FROM jobs WHERE session = ? AND agent = ? AND alive", (&agent.session, agent.id), read)
    }

    /// The live jobs, of any session, whose keys begin like this.
    pub fn live_jobs_named(&self, start: &str) -> Result<Vec<Job>> {
        self.rows(
            "SELECT * FROM jobs INDEXED BY jobs_alive WHERE alive AND substr(key, 1, length(?1)) = ?1",
            [start],
            read,
        )
    }

    /// The live jobs that no call waits for: those in the background, and those to be stopped.
    pub fn unattended_jobs(&self, session: &str) -> Result<Vec<Job>> {
        let sql =
            "SELECT * FROM jobs WHERE session = ? AND alive AND (doomed OR name IS NOT NULL AND status = 'running')";
        self.rows(sql, [session], read)
    }

    /// Jobs that ended before `time`, of agents that cannot ask for them again.
    pub fn old_jobs(&self, time: Millis) -> Result<Vec<Job>> {
        self.rows(
            "SELECT * FROM jobs WHERE NOT alive AND ended < ? AND agent NOT IN (SELECT agent FROM calls)",
            [time],
            read,
        )
    }
}

impl Tx<'_> {
    /// The job with this key, recorded now if it is new.
    pub fn record_job<'o, Spec: Serialize>(&self, owner: impl Into<Owner<'o>>, new: &NewJob<Spec>) -> Result<Job> {
        let Owner { session, agent } = owner.into();
        if let Some(job) = self.job_with_key(new.key)? {
            return Ok(job);
        }
        // Not the row's id: after a power cut an id may be given twice, and must not find another job's result.
        let folder = format!("{:012x}", fastrand::u64(..1 << 48));
        let command = self.scrub(new.command.into());
        self.job(self.insert(
            "INSERT INTO jobs (session, agent, key, folder, kind, command, spec, started) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (session, agent, new.key, folder, new.kind, command, self.scrubbed(new.spec)?, self.now),
        )?)
    }

    /// Refuses one more background job where too many run.
    pub fn admit_background_job(&self, session: &str) -> Result<()> {
        let sql = "SELECT count(*) FROM jobs INDEXED BY jobs_alive
                   WHERE session = ? AND alive AND name IS NOT NULL AND status = 'running'";
        if self.count(sql, [session])? >= MAX_BACKGROUND_JOBS {
            refuse!(
                "{MAX_BACKGROUND_JOBS} background jobs run already. Wait for one to end, or stop one with kill_job"
            );
        }
        Ok(())
    }

    /// Gives a running job its name. From now on its end arrives as a notification.
    pub fn move_to_background(&self, job: &Job) -> Result<String> {
        let sql = "UPDATE sessions SET background_jobs = background_jobs + 1 WHERE id = ? RETURNING background_jobs";
        let name = format!("bg_{:04}", self.count(sql, [&job.session])?);
        self.run("UPDATE jobs SET name = ? WHERE id = ?", (&name, job.id))?;
        self.wake_hosts();
        Ok(name)
    }

    /// Stores a job's end, once, and tells its agent if it ran in the background. `strays`: it left children running.
    pub fn finish_job(
        &self,
        id: i64,
        status: JobStatus,
        exit_code: Option<i32>,
        strays: bool,
        summary: impl FnOnce() -> String,
    ) -> Result<()> {
        let job = self.job(id)?;
        if job.status != JobStatus::Running {
            return Ok(());
        }
        self.run(
            "UPDATE jobs SET status = ?, exit_code = ?, alive = ?, ended = ? WHERE id = ?",
            (status, exit_code, strays, self.now, id),
        )?;
        if job.stop_requested {
            self.wake_hosts();
        }
        let Some(task_id) = job.name else { return Ok(()) };
        let command = job.command.chars().take(200).collect();
        let news = News::TaskNotification { task_id, status, exit_code, command, summary: summary() };
        // The end of a job that keepon stopped in tidying up is worth no request.
        if job.stop_requested { self.post_quietly(job.agent, &news) } else { self.post(job.agent, &news).map(drop) }
    }

    /// The children that an ended job left have been stopped.
    pub fn mark_job_gone(&self, id: i64) -> Result<()> {
        self.run("UPDATE jobs SET alive = 0 WHERE id = ? AND status <> 'running'", [id]).map(drop)
    }

    /// Has its host stop it. A git step is left to end by itself.
    pub fn request_stop(&self, id: i64) -> Result<()> {
        self.wake_hosts();
        self.run("UPDATE jobs SET doomed = 1 WHERE id = ? AND kind <> 'git'", [id]).map(drop)
    }

    /// Has the agent's foreground jobs stopped, or `all` that it started.
    pub fn request_stop_of_jobs(&self, agent: AgentId, all: bool) -> Result<()> {
        let jobs = self.live_jobs_of(&self.agent(agent)?)?;
        let chosen = jobs.iter().filter(|job| all || (job.name.is_none() && job.status == JobStatus::Running));
        chosen.into_iter().try_for_each(|job| self.request_stop(job.id))
    }

    /// Forgets a job whose folder has been removed.
    pub fn delete_job(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM jobs WHERE id = ?", [id]).map(drop)
    }
}
