//! What can go wrong, each with the way to go on.

use std::io;
use std::path::Path;

use crate::disk::MAX_FILE;
use crate::hint;
use crate::text::clip;

/// A failure at a path. Its `Display` is meant to be handed to the model as it is.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct Error {
    path: String,
    pub cause: Cause,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: Cause) -> Self {
        let cause = match cause {
            Cause::Io(error) if error.kind() == io::ErrorKind::NotFound => Cause::Missing(hint::near_name(path)),
            other => other,
        };
        Self { path: clip(&path.to_string_lossy(), 1000), cause }
    }
}

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no such file or folder. {0}")]
    Missing(String),
    #[error("this is a folder, not a file. List it with glob.")]
    Folder,
    #[error("this is a pipe, socket or device, not a regular file. Use bash if you really need it.")]
    Special,
    #[error("this is a binary file. Look at it with bash (file, xxd, strings).")]
    Binary,
    #[error("this is UTF-16 text. Convert it with bash (iconv -f UTF-16 -t UTF-8).")]
    Utf16,
    #[error("offset {offset} is past the end: the file has {lines} line(s). Use a smaller offset.")]
    PastEnd { offset: usize, lines: usize },
    #[error("this image cannot be shown: {0}. Make a smaller or sound PNG or JPEG copy with bash, and read that.")]
    Image(String),
    #[error("a file over {} MiB cannot be written or edited with this tool. Use bash.", MAX_FILE >> 20)]
    TooLarge,
    #[error("the file exists and you have not read it, so nothing was written. Read it first with read_file.")]
    Unseen,
    #[error("the file has changed since you last saw it, so nothing was written. Read it again with read_file.")]
    Changed,
    #[error("the file is read-only, so nothing was written. If it is meant to change, make it writable first.")]
    ReadOnly,
    #[error("old_text is empty. Give the text to replace, or use write_file to write the whole file.")]
    EmptyOldText,
    #[error("old_text and new_text are the same, so there is nothing to change.")]
    SameText,
    #[error("old_text was not found, so nothing was changed. {0}")]
    NoMatch(String),
    #[error(
        "old_text matches {count} places (at lines {lines}), so nothing was changed. \
         Add surrounding lines to make it unique, or set replace_all."
    )]
    Ambiguous { count: usize, lines: String },
    #[error("the glob pattern is not usable: {0}. Give one relative to `path`, such as src/**/*.rs.")]
    Glob(String),
    #[error(
        "the regular expression is not usable: {0}\n\
         Put a backslash before a literal ( [ {{ . * + ? or |. A match cannot span lines."
    )]
    Regex(String),
    #[error("{0}. Check the path, its permissions and the free space.")]
    Io(io::Error),
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
