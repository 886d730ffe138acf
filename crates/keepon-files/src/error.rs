//! What can go wrong, each with the way to go on.

use std::io;
use std::path::{Path, PathBuf};

use keepon_text::{clip, count};

use crate::hint;
use crate::text::relative;

/// A failure at a path. Its `Display` is meant to be handed to the model as it is.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", clip(&path.to_string_lossy(), 1000))]
pub struct Error {
    path: PathBuf,
    pub cause: Cause,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: Cause) -> Self {
        let cause = match cause {
            Cause::Io(error) if error.kind() == io::ErrorKind::NotFound => Cause::Missing(hint::near_name(path)),
            other => other,
        };
        Self { path: path.to_owned(), cause }
    }

    /// The same for a model that works in `cwd`.
    pub fn relative_to(self, cwd: &Path) -> Self {
        let cause = match self.cause {
            Cause::Missing(near) => Cause::Missing(near.map(|near| relative(&near, cwd).to_owned())),
            other => other,
        };
        Self { path: relative(&self.path, cwd).to_owned(), cause }
    }
}

fn advice(near: Option<&Path>) -> String {
    near.map_or("Look for it with glob.".to_owned(), |near| format!("Did you mean {}?", near.display()))
}

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no such file or folder. {}", advice(.0.as_deref()))]
    Missing(Option<PathBuf>),
    #[error("this is a folder, not a file. List it with glob.")]
    Folder,
    #[error("this is a pipe, socket or device, not a regular file. Use bash if you really need it.")]
    Special,
    #[error("this is a binary file. Look at it with bash (file, xxd, strings).")]
    Binary,
    #[error("this is UTF-16 text. Convert it with bash (iconv -f UTF-16 -t UTF-8).")]
    Utf16,
    #[error("offset {offset} is past the end: the file has {}. Use a smaller offset.", count(*.lines, "line"))]
    PastEnd { offset: usize, lines: usize },
    #[error("this image cannot be shown: {0}. Make a smaller or sound PNG or JPEG copy with bash, and read that.")]
    Image(String),
    #[error("a file over {} MiB cannot be written or edited with this tool. Use bash.", MAX_FILE >> 20)]
    TooLarge,
    #[error("the file exists and you have not read it, so nothing was written. Read it first with read_file.")]
    Unseen,
    #[error(
        "you have seen only part of the file, so nothing was written. Change it with edit_file, or read the rest \
         (offset={line}). To discard all of it, delete it with bash first."
    )]
    SeenInPart { line: usize },
    #[error(
        "the file is not UTF-8, and this would mix encodings or lose its characters, so nothing was written. \
         Use edit_file with ASCII text, or convert the file with bash (iconv) and back."
    )]
    NotUtf8,
    #[error("there is no file type `{0}`. Send a `glob` such as *.py instead.")]
    FileType(String),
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
         Put a backslash before a literal ( [ {{ . * + ? or |. A match spans lines only with multiline: true."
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

/// The largest file that is hashed, written or edited.
pub const MAX_FILE: usize = 128 << 20;
