//! `keepon job`: the background jobs of a session.

use std::fs::File;
use std::io::{self, Write};

use keepon_host::Place;
use keepon_jobs::End;
use keepon_store::{Job, JobKind, JobStatus, Store};
use serde::Serialize;

use crate::cli::{JobCommand, Look};
use crate::failure::Failure;
use crate::out;

/// Of a job's output, `--json` holds the head and the tail.
const JSON_CHARS: usize = 1_000_000;

#[derive(Serialize)]
struct Shown {
    id: String,
    agent: String,
    kind: JobKind,
    command: String,
    status: JobStatus,
    exit_code: Option<i32>,
    started: String,
    ended: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

pub fn run(place: &Place, command: JobCommand) -> Result<(), Failure> {
    let store = place.store()?;
    match command {
        JobCommand::List(look) => list(place, &store, &look),
        JobCommand::Output { id, look } => {
            let job = store.job_named(&place.session(&store, look.which.session.as_deref())?.id, &id)?;
            let folder = store.job_folder(&job);
            if look.json {
                let output = Some(keepon_jobs::output(&folder, JSON_CHARS).text);
                return out::json(&Shown { output, ..shown(&store, &job)? });
            }
            let mut lines = PrintableLines::new(io::BufWriter::new(io::stdout().lock()));
            keepon_jobs::copy_output(&folder, &mut lines).and_then(|()| lines.flush()).map_err(Failure::output)
        }
        JobCommand::Kill { id, which } => {
            let job = store.job_named(&place.session(&store, which.session.as_deref())?.id, &id)?;
            let (status, _) = state(&store, &job);
            stop(&store, &[job])?;
            match status {
                JobStatus::Running => out::say(format!("Stopped {id}.")),
                status => out::say(format!("{id} had ended already: {status}.")),
            }
        }
    }
}

/// Stops the jobs, and waits for their ends. Their host learns of those from the supervisors, as of any other.
pub fn stop(store: &Store, jobs: &[Job]) -> Result<(), Failure> {
    let folders: Vec<_> = jobs.iter().map(|job| store.job_folder(job)).collect();
    for folder in &folders {
        keepon_jobs::stop(folder).map_err(Failure::file("stop the job in", folder))?;
    }
    for folder in folders.iter().filter(|folder| keepon_jobs::finished(folder).is_none()) {
        // A supervisor holds this lock for as long as its command runs.
        File::open(folder)
            .and_then(|folder| folder.lock_shared())
            .map_err(Failure::file("wait for the job in", folder))?;
    }
    Ok(())
}

/// The status and the exit code. With no host the store lags behind, and the job's folder knows better.
pub fn state(store: &Store, job: &Job) -> (JobStatus, Option<i32>) {
    if job.status != JobStatus::Running {
        return (job.status, job.exit_code);
    }
    match keepon_jobs::finished(&store.job_folder(job)).map(|exit| exit.end) {
        None => (JobStatus::Running, None),
        Some(End::Exited(0)) => (JobStatus::Completed, Some(0)),
        Some(End::Exited(code)) => (JobStatus::Failed, Some(code)),
        Some(End::Signalled(signal)) => (JobStatus::Failed, Some(signal.saturating_add(128))),
        Some(End::NotStarted(_)) => (JobStatus::Failed, None),
        Some(End::TimedOut | End::Killed) => (JobStatus::Killed, None),
        Some(End::Interrupted) => (JobStatus::Interrupted, None),
    }
}

fn shown(store: &Store, job: &Job) -> Result<Shown, Failure> {
    let (status, exit_code) = state(store, job);
    Ok(Shown {
        id: job.name.clone().unwrap_or_default(),
        agent: store.agent(job.agent)?.name,
        kind: job.kind,
        command: job.command.clone(),
        status,
        exit_code,
        started: out::timestamp(job.started),
        ended: job.ended.map(out::timestamp),
        output: None,
    })
}

fn list(place: &Place, store: &Store, look: &Look) -> Result<(), Failure> {
    let jobs = match place.session_if_any(store, look.which.session.as_deref())? {
        Some(session) => store.background_jobs(&session.id)?,
        None => Vec::new(),
    };
    let all = jobs.iter().map(|job| shown(store, job)).collect::<Result<Vec<_>, _>>()?;
    if look.json {
        return out::json(&all);
    }
    if all.is_empty() {
        return out::say("No background jobs.");
    }
    let rows = all.into_iter().zip(&jobs).map(|(shown, job)| {
        let status = match shown.exit_code {
            Some(code @ 1..) => format!("{} ({code})", shown.status),
            _ => shown.status.to_string(),
        };
        [shown.id, shown.agent, status, out::local_time(job.started), shown.command]
    });
    out::table(["ID", "AGENT", "STATUS", "STARTED", "COMMAND"], rows)
}

/// Cleans output a line at a time, so that a long log is never in memory whole.
struct PrintableLines<W> {
    out: W,
    line: Vec<u8>,
}

impl<W: Write> PrintableLines<W> {
    fn new(out: W) -> Self {
        Self { out, line: Vec::new() }
    }

    fn emit(&mut self) -> io::Result<()> {
        let text = keepon_text::printable(&String::from_utf8_lossy(&self.line));
        self.line.clear();
        self.out.write_all(text.as_bytes())
    }
}

impl<W: Write> Write for PrintableLines<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.emit()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.emit().and_then(|()| self.out.flush())
    }
}
