//! What is asked about a diff, and the answer. All of it is stored in this JSON shape.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It comes from the project folder and the board, never from the diff.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// The commands that the task must pass.
    pub checks: Vec<String>,
    /// The commands of the project's hooks.
    pub hooks: Vec<String>,
    /// `team.protect`, in the syntax of `.gitignore`.
    pub protect: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    pub files: Vec<FileChange>,
    pub flags: Vec<Flag>,
    pub holds: Vec<Hold>,
    /// Tells this diff from any other.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// Where it was moved from.
    pub from: Option<String>,
    pub added: usize,
    pub removed: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag {
    pub kind: FlagKind,
    /// Empty where it is about the whole task.
    pub path: String,
    /// The names of the tests that it is about.
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    TestDeleted,
    TestSkipped,
    AssertionsRemoved,
    CheckChanged,
    CiChanged,
    ReviewRulesChanged,
    LockFile,
    Binary,
    NothingChanged,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub kind: HoldKind,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldKind {
    Settings,
    Secret,
    Huge,
    Protected,
}

impl Findings {
    /// Such as `2 files, +10 -3`.
    pub fn size_in_words(&self) -> String {
        let (added, removed) =
            self.files.iter().fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed));
        format!("{}, +{added} -{removed}", keepon_text::count(self.files.len(), "file"))
    }
}

impl Hold {
    /// Whether it is most often a slip, which the author can take out.
    pub fn may_be_a_slip(&self) -> bool {
        self.kind != HoldKind::Protected
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let from = self.from.as_ref().map(|from| format!(", moved from {from}")).unwrap_or_default();
        write!(out, "{} (+{} -{}{from})", self.path, self.added, self.removed)
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const MOST_NAMED: usize = 8;
        let what = match self.kind {
            FlagKind::TestDeleted => "test deleted",
            FlagKind::TestSkipped => "test skipped",
            FlagKind::AssertionsRemoved => "test lost assertions",
            FlagKind::CheckChanged => "the check itself changed",
            FlagKind::CiChanged => "CI changed",
            FlagKind::ReviewRulesChanged => "the rules of review changed",
            FlagKind::LockFile => "lock file changed",
            FlagKind::Binary => "binary file",
            FlagKind::NothingChanged => return out.write_str("the task changed nothing"),
        };
        write!(out, "{what}: {}", self.path)?;
        match self.tests.len() {
            0 => Ok(()),
            1..=MOST_NAMED => write!(out, " ({})", self.tests.join(", ")),
            all => write!(out, " ({} and {} more)", self.tests[..MOST_NAMED].join(", "), all - MOST_NAMED),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let why = match self.kind {
            HoldKind::Settings => "belongs to keepon's or Claude Code's settings or hooks",
            HoldKind::Secret => "looks as if it holds a secret",
            HoldKind::Huge => "is over 10 MB",
            HoldKind::Protected => "is protected by `team.protect`",
        };
        write!(out, "{} {why}", self.path)
    }
}
