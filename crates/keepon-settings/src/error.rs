//! What can be wrong with settings. Each of these is the user's to mend.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {problem}", file.display())]
    File { file: PathBuf, problem: String },
    #[error("HOME is not set to an absolute path; set it, or set XDG_CONFIG_HOME, XDG_STATE_HOME and XDG_DATA_HOME")]
    NoHome,
    #[error(
        "no model key was found; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model ollama/NAME for a local \
         model. `keepon demo` shows a tour that needs no key"
    )]
    NoKey,
    #[error("the provider {provider} needs a key; set {variable}. `keepon demo` shows a tour that needs no key")]
    MissingKey { provider: String, variable: String },
    #[error("{0}")]
    Model(String),
}

impl Error {
    pub(crate) fn file(file: &Path, problem: impl ToString) -> Self {
        Self::File { file: file.into(), problem: printable(&problem.to_string()) }
    }
}

/// Escapes what could move the cursor or reorder a line, since a project's files are a stranger's text.
pub(crate) fn printable(text: &str) -> String {
    let hides = |c: char| {
        c.is_control() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if hides(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
