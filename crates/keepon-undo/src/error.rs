//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git could not be started ({0}); install it")]
    NoGit(io::Error),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("the folder has more than {files} files or {gib} GiB to save; name what is generated in a .gitignore")]
    TooMuch { files: usize, gib: u64 },
    #[error("{path} cannot be read ({cause}); delete its folder to start the snapshots afresh")]
    Journal { path: PathBuf, cause: serde_json::Error },
    #[error("an agent is still changing files here; wait for its turn and its jobs to end, or stop them")]
    Busy,
    #[error("there is no turn to take back")]
    NothingToUndo,
    #[error("there is nothing to redo: no turn was taken back since files last changed")]
    NothingToRedo,
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Names the file in an I/O error.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Io { path: path.to_owned(), cause }
}
