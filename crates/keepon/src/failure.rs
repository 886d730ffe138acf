//! Why a command did not do its job, and the exit status that says so.

use std::fmt::Display;
use std::io;
use std::path::Path;

#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    /// Status 2: the command line or the settings are wrong, or the session cannot be had.
    pub fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// Status 1: a refusal, or anything else.
    pub fn failed(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// For `map_err`: "cannot `verb` `path`: cause".
    pub fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::failed(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// A write to standard output failed. A reader that has left, such as `head`, has had all that it wanted.
    pub fn output(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Self { status: 0, message: String::new() },
            _ => Self::failed(format!("cannot write the output: {cause}")),
        }
    }
}

impl From<keepon_store::Error> for Failure {
    fn from(error: keepon_store::Error) -> Self {
        match error {
            keepon_store::Error::Hosted { .. } => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<keepon_host::Error> for Failure {
    fn from(error: keepon_host::Error) -> Self {
        match error {
            keepon_host::Error::Usage(why) => Self::usage(why),
            keepon_host::Error::Failed(why) => Self::failed(why),
            keepon_host::Error::Store(error) => error.into(),
        }
    }
}

impl From<keepon_settings::Error> for Failure {
    fn from(error: keepon_settings::Error) -> Self {
        Self::usage(error)
    }
}

impl From<keepon_cron::Error> for Failure {
    fn from(error: keepon_cron::Error) -> Self {
        Self::usage(error)
    }
}

impl From<keepon_git::Error> for Failure {
    fn from(error: keepon_git::Error) -> Self {
        Self::failed(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::failed(error)
    }
}
