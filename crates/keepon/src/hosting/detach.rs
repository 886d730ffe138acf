//! `--detach`: the command starts itself again as the host, and returns once that host has started well.
//!
//! Until then the host has the command's standard input and error, so a mistake shows and ends as it does without the
//! flag. Its standard output is a pipe, on which it says that it has started.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;

use keepon_host::block_on;
use keepon_store::Store;
use rustix::process::{Pid, Signal, kill_process, setsid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::failure::Failure;
use crate::out;
use crate::signals::stop_signal;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Started {
    session: String,
    pid: u32,
    /// The file that gets what the host prints.
    output: String,
}

/// The command's side. Returns the host's exit status if it did not start.
pub fn start_host(json: bool) -> Result<u8, Failure> {
    let cannot = |cause| Failure::failed(format!("cannot start the host: {cause}"));
    block_on(async {
        let mut stop = pin!(stop_signal()?);
        let mut arguments = std::env::args_os().skip(1);
        let mut command = Command::new(std::env::current_exe().map_err(cannot)?);
        command.args(arguments.next()).arg("--detached-host").args(arguments).stdout(Stdio::piped());
        // SAFETY: between fork and exec this makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        let mut host = command.spawn().map_err(cannot)?;
        let pid = host.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let outcome = tokio::select! {
            outcome = await_start(&mut host) => outcome?,
            // The terminal's signals no longer reach the host.
            ending = &mut stop => {
                pid.map(|pid| kill_process(pid, Signal::TERM));
                host.wait().await?;
                Err(ending.code())
            }
        };
        match outcome {
            Ok(started) => announce(&started, json).map(|()| 0),
            Err(status) => Ok(status),
        }
    })?
}

async fn await_start(host: &mut Child) -> Result<Result<Started, u8>, Failure> {
    let mut said = String::new();
    if let Some(mut pipe) = host.stdout.take().map(BufReader::new) {
        pipe.read_line(&mut said).await?;
        if let Ok(started) = serde_json::from_str(&said) {
            return Ok(Ok(started));
        }
        pipe.read_to_string(&mut said).await?;
    }
    let status = host.wait().await?;
    let _ = out::verbatim(&said);
    match status.signal() {
        Some(signal) => Err(Failure::failed(format!("signal {signal} killed the host while it started"))),
        None => Ok(Err(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))),
    }
}

fn announce(started: &Started, json: bool) -> Result<(), Failure> {
    if json {
        return out::json(started);
    }
    let Started { session, pid, output } = started;
    out::note(format!(
        "The host goes on as process {pid}, and prints to {output}\n\
         `keepon status` and `keepon watch` show it, and `keepon stop` ends it."
    ));
    out::say(session)
}

/// The host's side: shows the `warnings` while somebody is there to see them, and lets go of the command's streams.
pub fn leave_terminal(store: &Store, session: &str, warnings: &[String]) -> Result<(), Failure> {
    warnings.iter().for_each(out::note);
    // `gc` removes this folder with the session.
    let folder = store.jobs_folder(session);
    let path = folder.join("host.log");
    fs::create_dir_all(&folder).map_err(Failure::file("make", &folder))?;
    let log = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    let log = log.and_then(|log| log.set_len(0).map(|()| log)).map_err(Failure::file("write", &path))?;
    let started = Started { session: session.into(), pid: std::process::id(), output: path.display().to_string() };
    let (nothing, mut pipe) = (File::open("/dev/null")?, File::from(io::stdout().as_fd().try_clone_to_owned()?));
    dup2_stdin(nothing).and(dup2_stdout(&log)).and(dup2_stderr(&log)).map_err(io::Error::from)?;
    // If the command was killed meanwhile, the work was still asked for.
    let _ = writeln!(pipe, "{}", serde_json::to_string(&started).map_err(Failure::failed)?);
    Ok(())
}
