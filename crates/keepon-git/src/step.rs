//! The steps of a task's life in git, as requests and their answers.
//!
//! ```text
//! Pin ─> Open ─> (agent) ─> Pack ─> Receive ─> Stack ─> Show ─> (checks) ─> Land
//!                   ^                            │ conflict        │ failed
//!                   └────────── MergeTip <───────┴─────────────────┘
//! ```
//!
//! A step in a checkout may run whatever an agent has put there, so it is run in the sandbox and writes nowhere else.
//! A step in the person's repository runs nothing from a checkout.

mod commit;
mod hub;
mod remote;

use std::path::PathBuf;

use keepon_review::{Findings, Policy};
use keepon_toolchains::Supplies;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::commit::Commit;
pub use self::hub::*;
pub use self::remote::*;
use crate::project::Project;

/// The repository that steps work on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub project: Project,
    /// The branch that tasks land on.
    pub branch: String,
    pub settings: Settings,
    /// On a hub the tip is the remote's, as it was last fetched, and a landing is a push.
    #[serde(default)]
    pub hub: Option<Hub>,
}

/// What [`Inspect`] has read of git's settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// All that hold in the project folder, conditional ones too.
    pub files: Vec<PathBuf>,
    pub signs: bool,
    pub is_partial: bool,
}

/// A task's own changes are those from `base` to `head`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub base: String,
    pub head: Commit,
}

/// What came of putting a task's work on a commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stacked {
    /// It is the commit below, where the task changes nothing.
    Candidate(Commit),
    /// `tasks` have changed these files since the work's base.
    Conflict { files: Vec<String>, tasks: Vec<String> },
    /// Only the person can help, as with a key that is locked.
    Stuck { why: String },
    /// git did not finish in its time.
    Hung,
}

/// What a checkout is given besides the files of its commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provisions {
    pub supplies: Supplies,
    /// The globs of `team.copy`.
    pub copy: Vec<String>,
    /// What it has been given so far, by keepon or by `team.setup`.
    pub provided: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provisioned {
    /// A digest of the dependency lock files that are now in the checkout.
    pub lock_files: String,
    pub provided: Vec<PathBuf>,
}

/// Checks that tasks can land, and finds out what checkouts need. It only reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspect {
    pub has_setup: bool,
    pub copy: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspected {
    pub settings: Settings,
    pub tip: Commit,
    pub supplies: Supplies,
    /// Changes when something is installed in the project folder, or a file of `team.copy` is edited.
    pub stamp: String,
    /// What the project folder has, git ignores, and a checkout is not given.
    pub lacking: Vec<PathBuf>,
}

/// The changed, staged and untracked paths of the project folder. It takes none of git's locks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncommitted;

/// Keeps the tip, and the task's earlier work on `branch`, from the person's `git gc`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub task: String,
    /// `None` pins the tip alone.
    pub branch: Option<String>,
    /// The work as another machine may have saved it, which wins over a `branch` that lacks it.
    #[serde(default)]
    pub saved: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pinned {
    pub tip: Commit,
    /// The earlier work, if any of it has not landed.
    pub work: Option<String>,
    /// The tips that it has taken in, if keepon 0.1 noted them.
    pub bases: Vec<String>,
}

/// Takes away the pins of the tasks `only` these, or of all `except` these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unpin {
    Only(Vec<String>),
    Except(Vec<String>),
}

/// Makes `dir` a new clone with the task's branch at `start`. Of what was there, only ignored files stay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Open {
    pub dir: PathBuf,
    pub task: String,
    pub start: String,
    pub provisions: Provisions,
}

/// Makes `dir` a new clone at `commit`. Of what was there, only caches and what was provided stay. The answer is
/// `None` if the person's `git gc` has deleted the commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Show {
    pub dir: PathBuf,
    pub commit: String,
    /// The name of the branch there. `None` is the one that tasks land on, as in a fresh clone of what has landed.
    pub branch: Option<String>,
    pub provisions: Provisions,
}

/// After `team.setup`: undoes its changes to tracked files, and answers with all that has now been provided.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TakeStock {
    pub dir: PathBuf,
    pub provisions: Provisions,
    /// No ignored file in it is an agent's.
    pub with_ignored: bool,
}

/// Gives a clone whose git folder is gone a new one, and touches no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    pub dir: PathBuf,
    pub task: String,
    pub provided: Vec<PathBuf>,
}

/// Commits what is left in a clone, whatever state its git is in, and packs it for [`Receive`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pack {
    pub dir: PathBuf,
    pub task: String,
    /// The tips that the task has taken in, oldest first.
    pub bases: Vec<String>,
    pub provided: Vec<PathBuf>,
    /// It is to land, so a conflict must have been mended.
    pub is_finished: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packed {
    Parcel(Parcel),
    /// A file is mended once it has no markers and was edited, or given to `git add` or `git rm`.
    Unmended(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub work: Work,
    /// A commit whose parents are the stash and the branches that the work lacks.
    pub aside: Option<String>,
    /// Each submodule that has moved, with its commit.
    pub submodules: Vec<(PathBuf, String)>,
    /// Provided files, and links to ignored paths, which the agent had added.
    pub left_out: Vec<String>,
}

/// Takes a parcel into the person's repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receive {
    pub dir: PathBuf,
    pub task: String,
    pub parcel: Parcel,
    /// It is to land, so its diff is examined.
    pub policy: Option<Policy>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    /// The branch that holds it, unless it is empty.
    pub branch: Option<String>,
    pub findings: Option<Findings>,
}

/// Reads a diff for its flags and holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examine {
    pub work: Work,
    pub policy: Policy,
}

/// The diff as text, unless it has more than `most` bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub work: Work,
    pub most: usize,
}

/// Commits the project folder's files aside. The answer is what is uncommitted there, as work on top of HEAD, and the
/// commits that HEAD has gained `since`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub since: Option<String>,
    /// Where it may make a folder for a moment.
    pub scratch: PathBuf,
}

/// Merges the tip into a clone that has just been packed, leaving markers where it conflicts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeTip {
    pub dir: PathBuf,
    pub task: String,
    pub tip: Commit,
    pub base: String,
    pub provided: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    pub conflicts: Vec<String>,
    /// What git ignores in it, and is neither provided nor a cache.
    pub ignored: Vec<PathBuf>,
    pub lock_files: String,
}

/// Makes a task's work one commit on top of `onto`, or of the tip. It needs no checkout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub work: Work,
    pub onto: Option<Commit>,
    pub message: String,
    /// Where it may make a folder for a moment.
    pub scratch: PathBuf,
}

/// An answer, with the tip that the step saw last.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AtTip<T> {
    pub tip: Commit,
    pub answer: T,
}

/// Fast-forwards the branch from `from` to the last of `run`, and deletes the branches that have landed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Land {
    /// `None` only finds out whether an earlier step did it.
    pub from: Option<String>,
    pub run: Vec<Passed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passed {
    pub task: String,
    pub commit: String,
    pub work: Option<Work>,
    /// The branch that holds the work.
    pub branch: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Landed {
    /// `kept` are the tasks whose branches hold more than what landed, or are checked out.
    Yes { kept: Vec<String> },
    /// The tip has moved, or a candidate is gone: stack again.
    No,
    /// Something of the person's is in the way of this task.
    Blocked { task: String, why: String },
    /// The remote cannot be reached, so it is not known.
    Away { why: String },
}

/// What of the person's is in the way of each work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look(pub Vec<Work>);

/// Turns a worktree of keepon 0.1 into a clone. It touches none of the files that are checked out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adopt {
    pub dir: PathBuf,
    /// The task whose work may be in it.
    pub task: Option<String>,
    pub has_landed: bool,
    pub copy: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adopted {
    /// If not, the work is on the task's branch, and the checkout must be opened anew.
    pub holds_work: bool,
    pub was_deleted: bool,
    pub bases: Vec<String>,
    pub provided: Vec<PathBuf>,
}

/// A step, with the type of its answer.
pub trait Request: Into<GitStep> {
    type Answer: Serialize + DeserializeOwned;
}

macro_rules! steps {
    ($($name:ident => $answer:ty),+ $(,)?) => {
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
        pub enum GitStep {
            $($name($name)),+
        }

        impl GitStep {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name)),+
                }
            }
        }

        $(
            impl From<$name> for GitStep {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl Request for $name {
                type Answer = $answer;
            }
        )+
    };
}

steps! {
    Inspect => Inspected,
    Uncommitted => Vec<String>,
    Pin => Pinned,
    Unpin => (),
    Open => Provisioned,
    Show => Option<Provisioned>,
    TakeStock => Vec<PathBuf>,
    Repair => (),
    Pack => Packed,
    Receive => Received,
    Examine => Findings,
    Patch => Option<String>,
    Snapshot => (Work, Vec<String>),
    MergeTip => Merged,
    Stack => AtTip<Stacked>,
    Land => AtTip<Landed>,
    Look => AtTip<Vec<Option<String>>>,
    Adopt => Adopted,
    Address => String,
    Fetch => Fetched,
    Push => Pushed,
    Cut => AtTip<bool>,
    TakeIn => AtTip<TakenIn>,
    Share => Shared,
}

impl GitStep {
    /// Whether it writes to the person's repository or needs their credentials, and so cannot be run in the sandbox.
    pub fn writes_to_the_project(&self) -> bool {
        match self {
            Self::Pin(_) | Self::Unpin(_) | Self::Receive(_) | Self::Stack(_) | Self::Land(_) | Self::Adopt(_) => true,
            Self::Snapshot(_) | Self::Address(_) | Self::Fetch(_) | Self::Push(_) => true,
            Self::Cut(_) | Self::TakeIn(_) | Self::Share(_) => true,
            Self::Inspect(_) | Self::Uncommitted(_) | Self::Look(_) | Self::Examine(_) | Self::Patch(_) => false,
            Self::Open(_)
            | Self::Show(_)
            | Self::TakeStock(_)
            | Self::Repair(_)
            | Self::Pack(_)
            | Self::MergeTip(_) => false,
        }
    }
}
