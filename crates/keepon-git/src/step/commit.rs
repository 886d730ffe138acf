//! A commit, as the steps name it.

use serde::{Deserialize, Serialize};

/// It is part of the stored format, and so are [`Work`] and [`Stacked`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub tree: String,
}
