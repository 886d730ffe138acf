//! What can go wrong in the store.

use std::path::PathBuf;

use rusqlite::ErrorCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operation is not allowed in this state. Nothing was changed, and the text says why.
    #[error("{0}")]
    Refused(String),
    #[error(
        "session {session} already has a host, process {pid}. Speak to it with `keepon send`, or end it with `keepon stop`"
    )]
    Hosted { session: String, pid: i32 },
    #[error("{} was written by a newer keepon (format {found}; this one reads up to {known}). Upgrade keepon", .path.display())]
    Newer { path: PathBuf, found: i64, known: usize },
    #[error("cannot open the store {}: {}", .path.display(), explain(.cause))]
    Open { path: PathBuf, cause: rusqlite::Error },
    #[error("the store failed: {}", explain(.0))]
    Sqlite(rusqlite::Error),
    #[error("a record of the hub cannot be read: {0}. A newer keepon may have written it")]
    HubRecord(serde_json::Error),
    #[error("cannot use {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: std::io::Error },
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Sqlite(cause)
    }
}

impl Error {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}

fn explain(cause: &rusqlite::Error) -> String {
    let fix = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            ". The disk may be full: free some space. Every finished step is kept"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            ". The file is damaged, and keepon leaves it as it is. Restore it from a backup, salvage it with \
             `sqlite3 FILE .recover`, or move it away to start afresh (`keepon doctor` shows where it is)"
        }
        Some(ErrorCode::DatabaseBusy) => ". Another process has held it for a minute: end that process and try again",
        _ => "",
    };
    format!("{cause}{fix}")
}

/// Returns an [`Error::Refused`], which rolls the transaction back.
#[macro_export]
macro_rules! refuse {
    ($($text:tt)*) => {
        return Err($crate::Error::Refused(format!($($text)*)).into())
    };
}
