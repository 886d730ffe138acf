//! The parts of GitHub's replies that are read.

use serde::Deserialize;

use crate::forge::{self, PullState, Text};

#[derive(Deserialize)]
pub struct Repository {
    pub default_branch: String,
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    title: String,
    body: Option<String>,
    pub head: Head,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    pub branch: String,
    sha: String,
}

impl Pull {
    pub fn read(self) -> (forge::Pull, Text) {
        let state = match (self.state.as_str(), self.merged_at) {
            ("open", _) => PullState::Open,
            (_, Some(_)) => PullState::Merged,
            (_, None) => PullState::Closed,
        };
        let pull = forge::Pull { number: self.number, url: self.html_url, state, head: self.head.sha };
        (pull, Text { title: self.title, body: self.body.unwrap_or_default() })
    }
}

#[derive(Deserialize)]
pub struct CheckRuns {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
pub struct CheckRun {
    /// For GitHub Actions, also the id of the job.
    pub id: u64,
    pub name: String,
    /// `None` while it runs.
    pub conclusion: Option<String>,
    pub html_url: Option<String>,
    pub app: Option<App>,
    pub output: Option<CheckOutput>,
}

#[derive(Deserialize)]
pub struct App {
    pub slug: Option<String>,
}

#[derive(Deserialize)]
pub struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

/// A deleted account is null wherever a user is named.
#[derive(Clone, Deserialize, PartialEq)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct Permission {
    pub permission: String,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: Option<String>,
}

#[derive(Deserialize)]
pub struct ReviewComment {
    pub id: u64,
    pub pull_request_review_id: Option<u64>,
    pub in_reply_to_id: Option<u64>,
    pub user: Option<User>,
    pub path: String,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    pub body: String,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub updated_at: String,
    /// Pull requests are listed among the issues.
    pub pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}
