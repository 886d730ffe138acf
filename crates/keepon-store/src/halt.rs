//! What ends a run from inside.

use crate::ending::{Ending, Exit};
use crate::error::Error;

/// Why the whole run cannot go on. The agent's turn stays as it is stored, and a later host takes it up.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("{}", .0.why)]
    End(Ending),
}

impl Halt {
    pub fn failed(why: impl ToString) -> Self {
        Self::End(Ending::new(Exit::Failed, why.to_string()))
    }

    pub fn into_ending(self) -> Ending {
        match self {
            Self::Store(error) => Ending::new(Exit::Failed, error.to_string()),
            Self::End(ending) => ending,
        }
    }
}
