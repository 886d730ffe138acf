//! Runs the demo's host as a child, tells what it logs, and kills it once.

use std::os::fd::AsFd;
use std::process::{ExitStatus, Stdio};

use keepon_store::{JobStatus, Listener, Millis, Store};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::narration::{self, Line};
use super::script::Pace;
use super::stage::Stage;
use super::work::PROMPT;
use crate::failure::Failure;
use crate::{job, out};

/// In the stage's folder: what the hosts print.
pub const HOST_LOG: &str = "host.log";

pub struct Tour<'a> {
    stage: &'a Stage,
    store: &'a Store,
    host: Child,
    began: Millis,
    seen: i64,
}

impl<'a> Tour<'a> {
    pub fn start(stage: &'a Stage, store: &'a Store) -> Result<Self, Failure> {
        Ok(Self { stage, store, began: store.now(), seen: 0, host: keepon(stage, &["run", PROMPT])? })
    }

    /// Goes on until a host ends by itself.
    pub async fn follow(&mut self, pace: Pace) -> Result<ExitStatus, Failure> {
        let bell = self.store.listen(Listener::View)?;
        let mut nudges = pipe::Receiver::from_owned_fd(bell.as_fd().try_clone_to_owned()?)?;
        let (mut was_killed, mut bytes) = (false, [0; 512]);
        loop {
            if self.narrate()? && !std::mem::replace(&mut was_killed, true) {
                tokio::time::sleep(pace.beat / 2).await;
                self.kill().await?;
                tokio::time::sleep(pace.beat * 2).await;
                self.say(&Line::Work("runs `keepon run --continue`".into()))?;
                self.host = keepon(self.stage, &["run", "--continue"])?;
            }
            tokio::select! {
                status = self.host.wait() => return self.narrate().and(Ok(status?)),
                read = nudges.read(&mut bytes) => drop(read?),
            }
        }
    }

    /// Prints the new events, and says whether one of them began a background job.
    fn narrate(&mut self) -> Result<bool, Failure> {
        let Some(session) = self.store.sessions()?.pop() else { return Ok(false) };
        let events = self.store.events(&session.id, self.seen, u32::MAX)?;
        self.seen = events.last().map_or(self.seen, |logged| logged.id);
        out::lines(
            events.iter().filter_map(|logged| {
                Some(narration::line(&logged.event)?.text(logged.time - self.began, &logged.agent))
            }),
        )?;
        Ok(events.iter().any(|logged| narration::starts_job(&logged.event)))
    }

    async fn kill(&mut self) -> Result<(), Failure> {
        let pid = self.host.id().unwrap_or_default();
        self.host.kill().await?;
        self.narrate()?;
        let jobs = self.store.sessions()?.pop().map(|session| self.store.background_jobs(&session.id)).transpose()?;
        let runs = jobs.iter().flatten().any(|one| job::state(self.store, one).0 == JobStatus::Running);
        let job = if runs { "; the job runs on" } else { "" };
        self.say(&Line::Sight("KILL -9", format!("the host (process {pid}) is dead{job}")))
    }

    fn say(&self, line: &Line) -> Result<(), Failure> {
        out::say(line.text(self.store.now() - self.began, "demo"))
    }

    /// Ends the host, and any job that a killed host has left.
    pub async fn stop(mut self) -> Result<(), Failure> {
        if let Some(pid) = self.host.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM).map_err(std::io::Error::from)?;
            self.host.wait().await?;
        }
        keepon(self.stage, &["stop"])?.wait().await?;
        Ok(())
    }
}

fn keepon(stage: &Stage, arguments: &[&str]) -> Result<Child, Failure> {
    let log = std::fs::File::options().append(true).create(true).open(stage.root.join(HOST_LOG))?;
    let mut command = Command::from(stage.command(std::env::current_exe()?, arguments));
    Ok(command.stdout(Stdio::null()).stderr(log).spawn()?)
}
