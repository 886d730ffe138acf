//! What the program gives the view, and what it gets back.

use std::path::PathBuf;
use std::process::Command;

pub struct Options {
    pub store_folder: PathBuf,
    pub session: String,
    /// The project's root.
    pub project: PathBuf,
    /// Where the lead works.
    pub folder: PathBuf,
    /// Another process hosts the session.
    pub watching: bool,
    pub library: keepon_skills::Library,
    pub services: Box<dyn Services>,
    /// Shown once, at the start.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelInfo {
    pub name: String,
    pub context_window: u64,
}

/// What the view needs of the settings.
pub trait Services {
    /// The model of this name, or the default one. An error says why it cannot be used.
    fn model(&self, name: Option<&str>) -> Result<ModelInfo, String>;
    fn default_mode(&self) -> String;
    /// `bash -c` in the lead's folder, without the providers' keys.
    fn command(&self, command: &str) -> Command;
    /// Takes back the last turn, or brings it back. Both answers are words for the person.
    fn undo(&self, redo: bool) -> Result<String, String>;
    /// Keys to keep out of the store, should a prompt or a command's output hold one.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Why the view closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leave {
    Quit,
    Signal(i32),
    /// The person wants a new session.
    New,
    /// The person picked the session with this id.
    Resume(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the interactive view needs a terminal. In a script or a pipe, use `keepon run \"PROMPT\"`, or `keepon log -f` to follow one"
    )]
    NoTerminal,
    #[error("the terminal failed: {0}")]
    Terminal(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] keepon_store::Error),
}
