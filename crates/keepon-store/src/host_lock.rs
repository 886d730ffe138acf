//! One host for a session: an `fcntl` lock, which children do not inherit and which names its holder.
//!
//! Whoever waits for a host to end waits on a second file, under `flock`. Two hosts that each waited for the other's
//! `fcntl` lock would be told by the kernel that they are deadlocked.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::store::private_folder;
use crate::{Db, Error, Result};

/// Closing any descriptor of a file drops the process's `fcntl` locks on it, so a lock held here is never reopened.
static HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn held() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct HostLock {
    file: Option<File>,
    path: PathBuf,
    _alive: File,
}

impl Db {
    pub(crate) fn lock_path(&self, session: &str) -> PathBuf {
        self.folder().join("hosts").join(session)
    }

    pub(crate) fn alive_path(&self, session: &str) -> PathBuf {
        self.folder().join("hosts").join(format!("{session}.alive"))
    }

    /// Makes this process the session's host, until the lock is dropped.
    pub fn lock_session(&self, session: &str) -> Result<HostLock> {
        private_folder(&self.folder().join("hosts"))?;
        let path = self.lock_path(session);
        let mut held = held();
        loop {
            if let Some(pid) = holder(&held, &path).map_err(Error::io(&path))? {
                return Err(Error::Hosted { session: session.into(), pid });
            }
            let file = File::create(&path).map_err(Error::io(&path))?;
            match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => {
                    let alive = self.alive_path(session);
                    let locked = File::create(&alive).and_then(|file| file.lock().map(|()| file));
                    let _alive = locked.map_err(Error::io(&alive))?;
                    held.insert(path.clone());
                    return Ok(HostLock { file: Some(file), path, _alive });
                }
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::ACCESS) => {}
                Err(other) => return Err(Error::io(&path)(other.into())),
            }
        }
    }

    /// The process that hosts the session.
    pub fn host_of(&self, session: &str) -> Result<Option<i32>> {
        let path = self.lock_path(session);
        holder(&held(), &path).map_err(Error::io(&path))
    }

    /// A function that blocks until the session has no host.
    pub fn waiter_for_no_host(&self, session: &str) -> impl FnOnce() -> Result<()> + Send + use<> {
        let path = self.alive_path(session);
        move || File::create(&path).and_then(|file| file.lock_shared()).map_err(Error::io(&path))
    }
}

fn holder(held: &BTreeSet<PathBuf>, path: &Path) -> io::Result<Option<i32>> {
    if held.contains(path) {
        return Ok(Some(std::process::id() as i32));
    }
    match File::open(path) {
        Ok(file) => {
            let lock = fcntl_getlk(file, &Flock::from(FlockType::ReadLock))?;
            Ok(lock.map(|lock| lock.pid.map_or(0, |pid| pid.as_raw_nonzero().get())))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

impl Drop for HostLock {
    fn drop(&mut self) {
        let mut held = held();
        self.file.take();
        held.remove(&self.path);
    }
}
