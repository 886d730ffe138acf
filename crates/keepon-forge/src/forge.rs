//! The interface. It has no way to approve, merge or close anything.

use serde::{Deserialize, Serialize};

use crate::error::Result;

/// One repository on a forge.
#[async_trait::async_trait(?Send)]
pub trait Forge {
    /// It also shows that the person is signed in and can see the repository.
    async fn default_branch(&self) -> Result<String>;

    /// All pull requests that were ever opened for the branch, the newest first.
    async fn pulls(&self, branch: &str) -> Result<Vec<(Pull, Text)>>;

    async fn open_draft(&self, branch: &str, base: &str, text: &Text) -> Result<Pull>;

    async fn edit(&self, pull: u64, text: &Text) -> Result<()>;

    /// Empty while CI still runs on the commit.
    async fn failed_checks(&self, commit: &str) -> Result<Vec<FailedCheck>>;

    /// Those that still stand, but for the `known` ones.
    async fn change_requests(&self, pull: u64, known: &[u64]) -> Result<Vec<ChangeRequest>>;

    /// The open issues with this label, the oldest first.
    async fn issues(&self, label: &str) -> Result<Vec<Issue>>;

    /// Who put the label on the issue last, if the forge knows.
    async fn labeller(&self, issue: u64, label: &str) -> Result<Option<Person>>;
}

/// It is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    /// Its newest commit.
    pub head: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

impl PullState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    pub name: String,
    pub url: String,
    /// Up to its last error, or whatever else the check says of itself.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Person {
    pub name: String,
    pub can_write: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeRequest {
    pub id: u64,
    pub by: Person,
    /// The review's own words, its remarks on lines, and the replies of people who can write. Empty unless `by` can.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub author: String,
    /// A path, with its line if it has one.
    pub place: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub text: Text,
    /// It changes whenever the issue or its labels do.
    pub version: String,
}
