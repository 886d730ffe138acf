//! A folder for the next job, which a supervisor makes while it is idle: making a folder and its files is a good part
//! of what a short command costs. It has `started` already, so to rename it into place is to claim the job.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use crate::capture::STREAMS;
use crate::folder;

/// One that is never used is deleted with this, or after a kill with the session's other jobs.
#[derive(Default)]
pub(crate) struct Blank(Option<TempDir>);

impl Blank {
    /// Makes one beside the folder of the `last` job. Without one, the next job makes its own.
    pub fn refill(&mut self, last: &Path, supervisor: &str) {
        if self.0.is_none() {
            self.0 = last.parent().and_then(|parent| make(parent, supervisor).ok());
        }
    }

    /// Makes it the job's folder, and returns the lock and `started`. A folder that is there already is left alone,
    /// even an empty one, since another process may have it open.
    pub fn claim(&mut self, dir: &Path) -> Option<(File, File)> {
        let claimed = put_in_place(self.0.as_ref()?.path(), dir).ok()?;
        let _ = self.0.take().map(TempDir::keep);
        Some(claimed)
    }
}

fn make(parent: &Path, supervisor: &str) -> io::Result<TempDir> {
    let blank =
        tempfile::Builder::new().prefix("blank-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
    folder::claim(blank.path(), supervisor)?;
    folder::reserve_exit(blank.path())?;
    folder::writable().open(blank.path().join(STREAMS[0]))?;
    Ok(blank)
}

fn put_in_place(blank: &Path, dir: &Path) -> io::Result<(File, File)> {
    let (lock, started) = (File::open(blank)?, File::options().append(true).open(blank.join(folder::STARTED))?);
    lock.lock()?;
    renameat_with(CWD, blank, CWD, dir, RenameFlags::NOREPLACE)?;
    Ok((lock, started))
}
