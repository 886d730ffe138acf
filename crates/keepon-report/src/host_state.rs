//! How a host stands.

use keepon_store::Exit;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    Running,
    /// Its host is gone, and recorded no ending.
    Killed,
    #[serde(untagged)]
    Ended(Exit),
}

impl HostState {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Killed => "killed",
            Self::Ended(Exit::Limit) => "at a limit",
            Self::Ended(exit) => exit.as_str(),
        }
    }
}
