//! The step by which machines on a hub share commits, as a request and its answer.

use serde::{Deserialize, Serialize};

use super::Commit;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hub {
    /// A name that `git remote` lists.
    pub remote: String,
    pub project: String,
}

/// Pushes and deletes refs for these commits, each with its task, and then fetches the branch and all such refs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub push: Vec<(String, String)>,
    pub delete: Vec<(String, String)>,
    pub fetch: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shared {
    Yes {
        tip: Commit,
        /// After a fetch: the commits of the person's own branch that the remote's lacks.
        unpushed: Vec<String>,
        /// Those that are both here and on the remote.
        commits: Vec<(String, String)>,
        /// Those that were to be pushed, and that the person's `git gc` has deleted.
        gone: Vec<(String, String)>,
    },
    /// By a hook, or a rule of the forge.
    Refused {
        why: String,
    },
    Away {
        why: String,
    },
}
