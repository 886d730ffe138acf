//! The supervisor: a detached copy of this program that reads a job from its standard input, a socket, runs or
//! collects it, and answers on the same socket. After a clean end it takes another, since starting one costs as much
//! as a short command does.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, PipeReader, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use keepon_sandbox::{Confined, Enforcer};
use rustix::process::{Pid, Resource, Rlimit, getpid, getrlimit, setrlimit, setsid};
use serde::{Deserialize, Serialize};

use crate::blank::Blank;
use crate::signals::Signals;
use crate::watch::Watch;
use crate::{End, Exit, Spec, capture, folder, platform};

pub(crate) const FLAG: &str = "--supervise-job";
const NO_SANDBOX: &str = "cannot set up the sandbox";

#[derive(Serialize, Deserialize)]
pub(crate) struct Request<'a> {
    pub dir: OsString,
    pub spec: Cow<'a, Spec>,
    /// The soft limit for the command, if the host has raised its own.
    pub open_files: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub exit: Exit,
    pub takes_another: bool,
}

pub(crate) type Answer = Result<Report, String>;

/// Call this first in `main`. In a process that was started as a supervisor, or by one, it never returns.
pub fn supervise_if_asked() {
    keepon_sandbox::keep_network_if_asked();
    if std::env::args_os().nth(1).is_some_and(|argument| argument == FLAG) {
        let result = supervise();
        if let Err(error) = &result {
            answer(&Err(error.to_string()));
        }
        std::process::exit(result.is_err().into());
    }
}

fn supervise() -> io::Result<()> {
    setsid()?;
    close_inherited_descriptors();
    platform::become_supervisor();
    let identity =
        folder::identity(getpid()).ok_or_else(|| io::Error::other("cannot read this process's start time"))?;
    let signals = Signals::catch()?;
    let (mut enforcer, mut blank) = (Enforcer::default(), Blank::default());
    loop {
        let request = receive()?;
        let dir = Path::new(&request.dir);
        match take_on(dir, &identity, &signals, &mut blank)? {
            Job::Over(exit) => answer(&Ok(Report { exit, takes_another: true })),
            Job::New { lock, started } => {
                if !see_through(&request, lock, started, &signals, &mut enforcer)? {
                    return Ok(());
                }
                blank.refill(dir, &identity);
            }
        }
    }
}

enum Job {
    Over(Exit),
    New { lock: File, started: io::Result<File> },
}

/// Claims the job, or waits for whoever has. Until the claim nobody knows that this process has the job, so a signal
/// that has come before it was not meant for it.
fn take_on(dir: &Path, identity: &str, signals: &Signals, blank: &mut Blank) -> io::Result<Job> {
    signals.take();
    if let Some((lock, started)) = blank.claim(dir) {
        return Ok(Job::New { lock, started: Ok(started) });
    }
    let lock = folder::open(dir).and_then(|folder| folder.lock().map(|()| folder));
    let lock = lock.map_err(|error| context(format_args!("cannot use the job folder {}", dir.display()), error))?;
    if let Some(exit) = folder::outcome(dir) {
        return Ok(Job::Over(exit));
    }
    signals.take();
    Ok(Job::New { lock, started: folder::claim(dir, identity) })
}

/// Returns whether this process is fit for another job.
fn see_through(
    request: &Request,
    lock: File,
    started: io::Result<File>,
    signals: &Signals,
    enforcer: &mut Enforcer,
) -> io::Result<bool> {
    let dir = Path::new(&request.dir);
    if let Some(current) = request.open_files {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(current), ..getrlimit(Resource::Nofile) });
    }
    Ok(match start(dir, &request.spec, started, signals, enforcer) {
        Ok(Some((mut watch, confined))) => {
            let set_aside =
                || confined.iter().flat_map(Confined::set_aside).for_each(|line| capture::add_line(dir, &line));
            let alarm = request.spec.timeout.map(platform::Alarm::after);
            let exit = watch.until_end()?;
            drop(alarm);
            set_aside();
            let has_strays = exit.strays;
            let takes_another = publish(dir, exit, lock);
            watch.until_strays_are_gone()?;
            if has_strays {
                set_aside();
            }
            takes_another
        }
        Ok(None) => publish(dir, End::Killed.into(), lock),
        Err(error) => publish(dir, End::NotStarted(error.to_string()).into(), lock),
    })
}

/// Whoever started the host may be waiting for a pipe that it passed down to close.
fn close_inherited_descriptors() {
    let entries = fs::read_dir(platform::OWN_DESCRIPTORS).into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: this runs first in a process of one thread, so nothing owns these descriptors.
        unsafe { libc::close(descriptor) };
    }
}

fn receive() -> io::Result<Request<'static>> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The host may be gone; the next one reads the folder.
fn answer(answer: &Answer) {
    if let (Ok(line), Ok(socket)) = (serde_json::to_string(answer), io::stdin().as_fd().try_clone_to_owned()) {
        let _ = File::from(socket).write_all((line + "\n").as_bytes());
    }
}

/// Returns whether nothing of the job is left, not even a signal on its way.
fn publish(dir: &Path, exit: Exit, lock: File) -> bool {
    // A host that is listening learns the outcome even if the disk refuses it.
    let takes_another = folder::record(dir, &exit).is_ok() && !exit.strays && !folder::is_stopped(dir);
    drop(lock);
    answer(&Ok(Report { exit, takes_another }));
    takes_another
}

/// `None` means that the job was stopped first.
fn start<'a>(
    dir: &Path,
    spec: &Spec,
    started: io::Result<File>,
    signals: &'a Signals,
    enforcer: &mut Enforcer,
) -> io::Result<Option<(Watch<'a>, Option<Confined>)>> {
    let mut started = started.map_err(|error| context("cannot record the job's start", error))?;
    if folder::is_stopped(dir) {
        return Ok(None);
    }
    let (pid, pipes, confined) = spawn(dir, spec, enforcer)?;
    // The rest overlaps with the command's own start, and a failure here must not abandon it.
    let _ = started.write_all(folder::identity(pid).unwrap_or_default().as_bytes());
    let _ = folder::reserve_exit(dir);
    Ok(Some((Watch::new(pid, capture::all(dir, pipes), signals), confined)))
}

fn spawn(dir: &Path, spec: &Spec, enforcer: &mut Enforcer) -> io::Result<(Pid, Vec<PipeReader>, Option<Confined>)> {
    let (program, arguments) = spec.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let confined = spec.sandbox.as_ref().map(|sandbox| enforcer.command(sandbox, program, &spec.cwd, dir));
    let (command, confined) = confined.transpose().map_err(|error| context(NO_SANDBOX, error))?.unzip();
    let mut command = command.unwrap_or_else(|| Command::new(program));
    command.args(arguments).process_group(0).stdin(input(dir, spec.stdin.as_deref())?);
    if !spec.cwd.as_os_str().is_empty() {
        command.current_dir(&spec.cwd);
    }
    for name in spec.unset.iter().chain(spec.sandbox.iter().flat_map(|sandbox| &sandbox.unset)) {
        command.env_remove(name);
    }
    command.envs(spec.env.iter().map(|(name, value)| (name, value)));
    let (reader, writer) = io::pipe()?;
    let mut pipes = vec![reader];
    if spec.split_stderr {
        let (reader, writer) = io::pipe()?;
        pipes.push(reader);
        command.stderr(writer);
    } else {
        command.stderr(writer.try_clone()?);
    }
    command.stdout(writer);
    let child = command.spawn().map_err(|error| match confined.as_ref().and_then(Confined::complaint) {
        Some(complaint) => context(NO_SANDBOX, io::Error::other(complaint)),
        None => explain(error, program, &spec.cwd),
    })?;
    Ok((Pid::from_child(&child), pipes, confined))
}

/// A file rather than a pipe, so that a command that never reads it blocks nobody.
fn input(dir: &Path, text: Option<&str>) -> io::Result<Stdio> {
    let Some(text) = text else { return Ok(Stdio::null()) };
    let path = dir.join("input");
    let file = folder::writable().read(true).open(&path)?;
    fs::remove_file(path)?;
    file.write_all_at(text.as_bytes(), 0)?;
    Ok(file.into())
}

fn explain(error: io::Error, program: &str, cwd: &Path) -> io::Error {
    io::Error::other(match error.kind() {
        _ if !cwd.as_os_str().is_empty() && !cwd.is_dir() => format!("the folder {} does not exist", cwd.display()),
        io::ErrorKind::ArgumentListTooLong => "the command is too long; write it to a file and run that".into(),
        io::ErrorKind::NotFound => format!("{program} was not found; install it, or add its folder to PATH"),
        _ => format!("cannot run {program}: {error}"),
    })
}

fn context(what: impl std::fmt::Display, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{what}: {error}"))
}
