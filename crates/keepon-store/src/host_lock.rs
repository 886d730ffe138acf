//! One host for a session: an `fcntl` lock, which children do not inherit and which names its holder.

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
}

impl Db {
    pub(crate) fn lock_path(&self, session: &str) -> PathBuf {
        self.folder().join("hosts").join(session)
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
                    held.insert(path.clone());
                    return Ok(HostLock { file: Some(file), path });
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

    /// Blocks until the session has no host.
    pub fn wait_for_no_host(&self, session: &str) -> Result<()> {
        let path = self.lock_path(session);
        let wait = |file| Ok(fcntl_lock(file, FlockOperation::LockShared)?);
        File::open(&path).and_then(wait).map_err(Error::io(&path))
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
