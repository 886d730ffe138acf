//! Why a project cannot be used, or a host not started.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The flags or the settings are wrong, or the session cannot be had.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Store(#[from] keepon_store::Error),
}

impl Error {
    pub(crate) fn usage(why: impl Display) -> Self {
        Self::Usage(why.to_string())
    }
}

impl From<keepon_settings::Error> for Error {
    fn from(error: keepon_settings::Error) -> Self {
        Self::usage(error)
    }
}

impl From<keepon_hub::Error> for Error {
    fn from(error: keepon_hub::Error) -> Self {
        match error {
            keepon_hub::Error::Store(error) => Self::Store(error),
            error => Self::usage(error),
        }
    }
}
