//! GitHub, and GitHub Enterprise, by their REST API.

mod api;
mod wire;

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::json;

use self::api::{Api, encoded};
pub use self::api::{Gh, Ran};
use crate::address::Repository;
use crate::error::{Error, Result};
use crate::forge::{ChangeRequest, Comment, FailedCheck, Forge, Issue, Person, Pull, Text};

/// A matrix of jobs mostly fails for one cause.
const MOST_LOGS: usize = 5;
const NOT_FOUND: u16 = 404;

pub struct GitHub(Api);

/// Who can write, as far as one call has found out.
type Writers = HashMap<String, bool>;

impl GitHub {
    pub fn new(repository: Repository, gh: Box<dyn Gh>) -> Self {
        Self(Api { repository, gh })
    }

    /// A comment's `author_association` cannot say: members and collaborators may have read access alone.
    async fn person(&self, user: &wire::User, known: &mut Writers) -> Result<Person> {
        let name = user.login.clone();
        if !known.contains_key(&name) {
            let path = format!("/collaborators/{}/permission", encoded(&name));
            let can_write = match self.0.get::<wire::Permission>(&path).await {
                Ok(found) => ["admin", "maintain", "write"].contains(&found.permission.as_str()),
                Err(Error::Refused { status: NOT_FOUND, .. }) => false,
                Err(error) => return Err(error),
            };
            known.insert(name.clone(), can_write);
        }
        Ok(Person { can_write: known[&name], name })
    }

    async fn explain(&self, run: wire::CheckRun, wants_log: bool) -> Result<FailedCheck> {
        let is_a_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == "github-actions");
        let said = run.output.into_iter().flat_map(|output| [output.title, output.summary, output.text]);
        let mut log: Vec<_> = said.flatten().collect();
        if is_a_job && wants_log {
            log.push(match self.0.log(&format!("/actions/jobs/{}/logs", run.id)).await {
                Ok(whole) => up_to_the_error(&whole),
                Err(limit @ Error::Limited { .. }) => return Err(limit),
                Err(error) => format!("Its log cannot be had: {error}"),
            });
        }
        Ok(FailedCheck { name: run.name, url: run.html_url.unwrap_or_default(), log: log.join("\n") })
    }
}

#[async_trait::async_trait(?Send)]
impl Forge for GitHub {
    async fn default_branch(&self) -> Result<String> {
        Ok(self.0.get::<wire::Repository>("").await?.default_branch)
    }

    async fn pulls(&self, branch: &str) -> Result<Vec<(Pull, Text)>> {
        let head = encoded(&format!("{}:{branch}", self.0.repository.owner));
        let all = self.0.list::<wire::Pull>(&format!("/pulls?state=all&head={head}")).await?;
        let mut pulls: Vec<_> =
            all.into_iter().filter(|pull| pull.head.branch == branch).map(wire::Pull::read).collect();
        pulls.sort_by_key(|(pull, _)| std::cmp::Reverse(pull.number));
        Ok(pulls)
    }

    async fn open_draft(&self, branch: &str, base: &str, Text { title, body }: &Text) -> Result<Pull> {
        let new = json!({"head": branch, "base": base, "title": title, "body": body, "draft": true});
        Ok(self.0.write::<wire::Pull>("POST", "/pulls", new).await?.read().0)
    }

    async fn edit(&self, pull: u64, Text { title, body }: &Text) -> Result<()> {
        let change = json!({"title": title, "body": body});
        self.0.write::<IgnoredAny>("PATCH", &format!("/pulls/{pull}"), change).await.map(drop)
    }

    async fn failed_checks(&self, commit: &str) -> Result<Vec<FailedCheck>> {
        let (path, mut failed) = (format!("/commits/{}", encoded(commit)), Vec::new());
        let pages = self.0.pages::<wire::CheckRuns>(&format!("{path}/check-runs")).await?;
        let runs: Vec<_> = pages.into_iter().flat_map(|page| page.check_runs).collect();
        if runs.iter().any(|run| run.conclusion.is_none()) {
            return Ok(failed);
        }
        for run in runs.into_iter().filter(|run| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out"))) {
            failed.push(self.explain(run, failed.len() < MOST_LOGS).await?);
        }
        // One that is pending is not waited for: some stay so until a person acts.
        let pages = self.0.pages::<wire::Statuses>(&format!("{path}/status")).await?;
        for status in pages.into_iter().flat_map(|page| page.statuses) {
            let (url, log) = (status.target_url.unwrap_or_default(), status.description.unwrap_or_default());
            let has_failed = matches!(status.state.as_str(), "failure" | "error");
            failed.extend(has_failed.then_some(FailedCheck { name: status.context, url, log }));
        }
        Ok(failed)
    }

    async fn change_requests(&self, pull: u64, known: &[u64]) -> Result<Vec<ChangeRequest>> {
        let reviews = self.0.list::<wire::Review>(&format!("/pulls/{pull}/reviews")).await?;
        let (mut requests, mut writers) = (Vec::new(), Writers::new());
        for (review, user) in standing(&reviews).filter(|(review, _)| !known.contains(&review.id)) {
            let (by, mut comments) = (self.person(user, &mut writers).await?, Vec::new());
            if by.can_write {
                let words = review.body.clone().filter(|text| !text.trim().is_empty());
                comments.extend(words.map(|text| Comment { author: by.name.clone(), place: None, text }));
                let all = self.0.list::<wire::ReviewComment>(&format!("/pulls/{pull}/comments")).await?;
                for (remark, user) in
                    threads(&all, review.id).filter_map(|remark| Some(remark).zip(remark.user.as_ref()))
                {
                    let Person { name: author, can_write } = self.person(user, &mut writers).await?;
                    let line = remark.line.or(remark.original_line).map(|line| format!(":{line}")).unwrap_or_default();
                    let place = Some(format!("{}{line}", remark.path));
                    comments.extend(can_write.then(|| Comment { author, place, text: remark.body.clone() }));
                }
            }
            requests.push(ChangeRequest { id: review.id, by, comments });
        }
        Ok(requests)
    }

    async fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let path = format!("/issues?state=open&sort=created&direction=asc&labels={}", encoded(label));
        let read = |issue: wire::Issue| Issue {
            number: issue.number,
            url: issue.html_url,
            text: Text { title: issue.title, body: issue.body.unwrap_or_default() },
            version: issue.updated_at,
        };
        let all = self.0.list::<wire::Issue>(&path).await?;
        Ok(all.into_iter().filter(|issue| issue.pull_request.is_none()).map(read).collect())
    }

    async fn labeller(&self, issue: u64, label: &str) -> Result<Option<Person>> {
        let events = self.0.list::<wire::IssueEvent>(&format!("/issues/{issue}/events")).await?;
        let is_ours = |given: &wire::Label| given.name.to_lowercase() == label.to_lowercase();
        let last =
            events.into_iter().rfind(|event| event.event == "labeled" && event.label.as_ref().is_some_and(is_ours));
        match last.and_then(|event| event.actor) {
            Some(user) => self.person(&user, &mut Writers::new()).await.map(Some),
            None => Ok(None),
        }
    }
}

/// The requests for changes that their authors have not taken back by approving.
fn standing(reviews: &[wire::Review]) -> impl Iterator<Item = (&wire::Review, &wire::User)> {
    reviews.iter().enumerate().filter_map(|(place, review)| {
        let is_settled = reviews[place..].iter().any(|later| later.state == "APPROVED" && later.user == review.user);
        Some(review).zip(review.user.as_ref()).filter(|_| review.state == "CHANGES_REQUESTED" && !is_settled)
    })
}

/// A review's remarks on lines, each followed by its replies.
fn threads(all: &[wire::ReviewComment], review: u64) -> impl Iterator<Item = &wire::ReviewComment> {
    let is_own = move |remark: &&wire::ReviewComment| remark.pull_request_review_id == Some(review);
    all.iter().filter(is_own).flat_map(move |first| {
        let replies = all.iter().filter(move |reply| reply.in_reply_to_id == Some(first.id) && !is_own(reply));
        std::iter::once(first).chain(replies)
    })
}

/// A job's log goes on with its clean-up, and each line begins with the time.
fn up_to_the_error(log: &str) -> String {
    let is_a_time = |word: &str| word.len() >= 20 && word.ends_with('Z') && word.contains('T') && word.contains(':');
    let lines =
        log.lines().map(|line| line.split_once(' ').filter(|(time, _)| is_a_time(time)).map_or(line, |it| it.1));
    let mut lines: Vec<_> = lines.collect();
    lines.truncate(lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |last| last + 1));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_takes_back_only_its_authors_earlier_requests() {
        let review = |(id, login, state)| wire::Review {
            id,
            user: Some(wire::User { login: String::from(login) }),
            state: String::from(state),
            body: None,
        };
        let asks = "CHANGES_REQUESTED";
        let all =
            [(1, "a", asks), (2, "b", asks), (3, "a", "APPROVED"), (4, "a", asks), (5, "c", "DISMISSED")].map(review);
        assert_eq!(standing(&all).map(|(review, _)| review.id).collect::<Vec<_>>(), [2, 4]);
    }

    #[test]
    fn a_log_loses_its_times_and_its_clean_up() {
        let log = ["\u{feff}", "", ""].iter().zip(["a failed", "##[error]Exit 1", "Post job cleanup."]);
        let log: String = log.map(|(mark, line)| format!("{mark}2026-01-02T03:04:05.1234567Z {line}\r\n")).collect();
        assert_eq!(up_to_the_error(&log), "a failed\n##[error]Exit 1");
    }
}
