//! What can go wrong with a request, and with a file.

use std::io;
use std::path::{Path, PathBuf};

use crate::limits::{MAX_FILE, MAX_FRONT_MATTER};
use crate::markdown::one_line;

/// A failed request. Its `Display` is meant for the model or the person who asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no skill or command named `{name}`. Known: {known}")]
    Unknown { name: String, known: String },
    #[error("{}: {flaw}", path.display())]
    File { path: PathBuf, flaw: Flaw },
    #[error("the skill is too long with these arguments filled in. Put them in a file, and pass its path")]
    ArgumentsTooLong,
    #[error("the note was not saved: {0}")]
    Note(&'static str),
}

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is over {} KiB; shorten it", MAX_FILE >> 10)]
    TooLarge,
    #[error("it is binary or UTF-16; save it as UTF-8")]
    NotText,
    #[error("it has no front matter with a `name` or a `description`, so it is no role")]
    NoFrontMatter,
    #[error("its front matter has no closing `---` line")]
    Unclosed,
    #[error("its front matter is over {} KiB; shorten it", MAX_FRONT_MATTER >> 10)]
    FrontMatterTooLarge,
    #[error("its front matter is not valid YAML: {0}")]
    Yaml(String),
    #[error("`{key}` in its front matter must be {expected}")]
    Field { key: &'static str, expected: &'static str },
}

/// The one line that a file earns when it is passed over.
pub(crate) fn warning(path: &Path, reason: impl std::fmt::Display) -> String {
    one_line(&format!("{} is left out: {reason}", path.display()), 2000)
}
