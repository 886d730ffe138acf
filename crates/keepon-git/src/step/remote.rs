//! The steps that keep a branch level with a remote's, as requests and their answers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::commit::Commit;

/// Finds where pushes to the remote of this name go, without a password that the address may hold. It only reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address(pub String);

/// Makes refs of the person's repository say what the remote's do. One that the remote lacks is deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetch {
    /// A name that `git remote` lists, and never an address.
    pub remote: String,
    pub refspecs: Vec<Refspec>,
}

/// Two full names of refs, or two folders of refs, which end in `/`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refspec {
    pub theirs: String,
    pub ours: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fetched {
    /// Those that the remote has, by its names for them.
    Refs(BTreeMap<String, Commit>),
    Away {
        why: String,
    },
}

/// Moves the remote's ref `to` forward to `commit`, or makes it. Nothing is forced.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    pub remote: String,
    pub commit: String,
    pub to: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pushed {
    /// Also where the ref was there already.
    Yes,
    /// The ref has commits that `commit` lacks, or another push came first.
    NotFastForward,
    /// By a hook, or a rule of the forge.
    Refused { why: String },
    /// It cannot be reached, or does not take the credentials. The push may have arrived all the same.
    Away { why: String },
}

/// Makes the branch, unless it is there, and says whether it was not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    /// `HEAD`, a commit's id or the full name of a ref.
    pub from: String,
    /// Likewise. It is taken instead if it is there, and has all of `from`.
    pub newer: Option<String>,
}

/// Moves the branch forward until it has `theirs`, where that takes no merge or the merge has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TakeIn {
    /// The remote's tip, if it has the branch.
    pub theirs: Option<Commit>,
    /// The newest commit that both sides are known to have had.
    pub shared: Option<String>,
    /// A merge that an earlier step answered with, and that has passed its check.
    pub checked: Option<String>,
    /// Where it may make a folder for a moment.
    pub scratch: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TakenIn {
    Yes,
    /// Both sides have moved. The branch has not, and this commit would join them.
    Merge(Commit),
    /// Only the person can help.
    Stuck {
        why: String,
    },
}
