//! Why a forge gave no answer, each with the way out.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("`gh` could not be started: {0}")]
    NoProgram(String),
    #[error(
        "`gh` is not signed in to {host}; run `gh auth login --hostname {host}`, or give it a token as `gh help environment` says"
    )]
    SignedOut { host: String },
    /// Nothing may be asked for this long.
    #[error("the forge's rate limit is reached, for {wait_s} s")]
    Limited { wait_s: u64 },
    #[error("the forge refused {request} with status {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    /// A change may have been made all the same.
    #[error("the forge gave no answer: {0}")]
    Away(String),
}

impl Error {
    /// Whether it may pass with nothing done by the person.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Limited { .. } | Self::Away(_))
    }
}
