//! A job's folder, and the rules that let any process act on it at any moment.
//!
//! - The lock on the folder is held by whoever may write `exit`: the supervisor, while the command runs.
//! - `started` is made exclusively before the command runs. It names the supervisor, then the command.
//!   Where the job has no folder yet, one that has this file and is locked may be renamed into place instead.
//! - `exit` is renamed into place. `started` without `exit` or a lock holder means interrupted.
//! - `stop` is made before `started` is read, and the supervisor looks for it after writing `started`.
//!   So either the supervisor gets the signal or it sees the file, and nobody has to wait.
//! - `stop` is also made before `exit` is looked for, and the supervisor looks for it after writing `exit`.
//!   So a supervisor that goes on to another job is never signalled for this one.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::{End, Exit, platform};

pub(crate) const STARTED: &str = "started";
const STOP: &str = "stop";
const EXIT: &str = "exit";
const EXIT_DRAFT: &str = "exit.part";

/// How the job ended, if it has. An `exit` that a power cut has left unreadable makes it interrupted, in `outcome`.
pub fn finished(dir: &Path) -> Option<Exit> {
    // The outcome is written over reserved space, so the file may go on after it.
    serde_json::Deserializer::from_slice(&fs::read(dir.join(EXIT)).ok()?).into_iter().next()?.ok()
}

/// Stops the job and any children that it left, without waiting for them. A job that has not started never will.
pub fn stop(dir: &Path) -> io::Result<()> {
    if finished(dir).is_some() {
        return signal_supervisor(dir);
    }
    let folder = open(dir)?;
    let marked = writable().open(dir.join(STOP));
    match folder.try_lock() {
        Ok(()) if outcome(dir).is_none() => return record(dir, &End::Killed.into()),
        Ok(()) | Err(TryLockError::WouldBlock) => signal_supervisor(dir)?,
        Err(TryLockError::Error(error)) => return Err(error),
    }
    marked.map(drop)
}

/// Keeps a job that has not started from ever starting, and leaves any other alone.
pub fn stop_before_start(dir: &Path) -> io::Result<()> {
    let folder = open(dir)?;
    match folder.try_lock() {
        Ok(()) if outcome(dir).is_none() => record(dir, &End::Killed.into()),
        Ok(()) | Err(TryLockError::WouldBlock) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Makes the folder and opens it, to be locked.
pub(crate) fn open(dir: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    File::open(dir)
}

/// Opens or makes a file that only the user can read.
pub(crate) fn writable() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

/// How an earlier run ended, or `None` if there was none. The caller holds the lock.
pub(crate) fn outcome(dir: &Path) -> Option<Exit> {
    if !dir.join(STARTED).exists() && !dir.join(EXIT).exists() {
        return None;
    }
    finished(dir).or_else(|| {
        // Nobody is left to keep its output or its timeout.
        if let Some(command) = live_process(dir, 1) {
            let _ = kill_process_group(command, Signal::KILL);
        }
        let exit = End::Interrupted.into();
        // If this cannot be written, the next to look concludes the same.
        let _ = record(dir, &exit);
        Some(exit)
    })
}

/// Takes the one right to run the command, and returns `started`.
pub(crate) fn claim(dir: &Path, supervisor: &str) -> io::Result<File> {
    let mut started = writable().create_new(true).open(dir.join(STARTED))?;
    started.write_all(supervisor.as_bytes())?;
    Ok(started)
}

pub(crate) fn is_stopped(dir: &Path) -> bool {
    dir.join(STOP).exists()
}

/// Takes the disk space for the outcome before the command can use it up.
pub(crate) fn reserve_exit(dir: &Path) -> io::Result<()> {
    writable().open(dir.join(EXIT_DRAFT))?.write_all(&[b' '; 64])
}

pub(crate) fn record(dir: &Path, exit: &Exit) -> io::Result<()> {
    let draft = dir.join(EXIT_DRAFT);
    writable().open(&draft)?.write_all(&serde_json::to_vec(exit)?)?;
    fs::rename(draft, dir.join(EXIT))
}

/// A line of `started`. It fits one process only, even after its pid is reused.
pub(crate) fn identity(pid: Pid) -> Option<String> {
    Some(format!("{} {}\n", pid.as_raw_nonzero(), platform::birth(pid)?))
}

fn live_process(dir: &Path, line: usize) -> Option<Pid> {
    let started = fs::read_to_string(dir.join(STARTED)).ok()?;
    let line = started.split_inclusive('\n').nth(line)?;
    let pid = Pid::from_raw(line.split(' ').next()?.parse().ok().filter(|&pid| pid > 1)?)?;
    (identity(pid)? == line).then_some(pid)
}

fn signal_supervisor(dir: &Path) -> io::Result<()> {
    if finished(dir).is_some_and(|exit| !exit.strays) {
        return Ok(());
    }
    match live_process(dir, 0).map(|pid| kill_process(pid, Signal::TERM)) {
        None | Some(Ok(()) | Err(Errno::SRCH)) => Ok(()),
        Some(Err(error)) => Err(error.into()),
    }
}
