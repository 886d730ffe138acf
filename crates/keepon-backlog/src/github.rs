//! The output of `gh issue list --json` and `gh issue view --json`, and of `gh api` on a repository's issues.

use keepon_store::{NewTask, Status};

use crate::backlog::{Backlog, Format};
use crate::draft::{Draft, labelled, name, paragraphs};
use crate::entry::{Entry, brief, fold, is_array, scalar};
use crate::list::List;

/// Those that are read, and then those that say nothing of the work.
const KNOWN: &str = "number title body state statereason closed url htmlurl labels comments blockedby blocking parent \
    subissues pullrequest id nodeid author user assignee assignees authorassociation createdat updatedat closedat \
    closedby ispinned locked reactions reactiongroups subissuessummary issuedependenciessummary repositoryurl \
    labelsurl commentsurl eventsurl timelineurl";
/// How many `gh issue list` gives unless it is told otherwise.
const DEFAULT_LIMIT: usize = 30;

pub fn read(list: &List) -> Result<Backlog, String> {
    let mut draft = Draft::default();
    let numbers = list.map(|entry| {
        let number = number(entry)?;
        if entry.has("pull_request") {
            draft.remarks.add("Left out, as pull requests", format!("#{}", number.unwrap_or_default()));
        } else {
            draft.name_unread(entry, KNOWN);
            let task = task(entry, number, &mut draft)?;
            draft.add(task)?;
        }
        Ok(number)
    })?;
    // gh lists the newest first unless it is asked for an order, and later issues build on earlier ones.
    if numbers.is_sorted_by(|newer, older| newer > older) {
        draft.tasks.reverse();
    }
    if numbers.len() == DEFAULT_LIMIT {
        draft.remarks.add("`gh issue list` stops at 30 issues, so there may be more", "give it --limit 1000");
    }
    let sample = list.sample();
    for key in ["number", "body"].into_iter().filter(|key| sample.iter().all(|entry| !entry.has(key))) {
        draft.remarks.add("No issue has these fields; add them to gh's --json", key);
    }
    Ok(draft.finish(Format::GitHub))
}

fn task(entry: &Entry, number: Option<i64>, draft: &mut Draft) -> Result<NewTask, String> {
    let mut task = NewTask {
        id: number.map(id),
        subject: entry.text("title")?.ok_or("an issue needs a `title`; add it to gh's --json")?,
        ..NewTask::default()
    };
    if is_closed(entry)? {
        let is_dropped =
            entry.word("stateReason")?.is_some_and(|why| matches!(&*fold(&why), "notplanned" | "duplicate"));
        task.status = if is_dropped { Status::Cancelled } else { Status::Completed };
    }
    let (labels, comments) = (labels(entry)?.join(", "), comments(entry, &name(&task), draft)?);
    let url = url(entry)?.unwrap_or_default();
    let body = entry.text("body")?.unwrap_or_default();
    task.description = paragraphs([body, comments, labelled("Labels", &labels), labelled("Issue", &url)]);
    if let Some(own) = task.id.clone().filter(|_| task.status == Status::Pending) {
        task.blocked_by = open_ones(entry, "blockedBy", &url)?;
        // A parent is done after its parts.
        open_ones(entry, "subIssues", &url)?.iter().try_for_each(|part| draft.derive_link(&own, part))?;
        for waiter in [open_ones(entry, "parent", &url)?, open_ones(entry, "blocking", &url)?].concat() {
            draft.derive_link(&waiter, &own)?;
        }
    }
    Ok(task)
}

fn id(number: i64) -> String {
    format!("gh-{number}")
}

fn url(entry: &Entry) -> Result<Option<String>, String> {
    Ok(entry.word("html_url")?.or(entry.word("url")?))
}

fn number(entry: &Entry) -> Result<Option<i64>, String> {
    let from_url = url(entry)?.and_then(|url| url.rsplit_once("/issues/")?.1.parse().ok());
    match entry.number("number")?.or(from_url) {
        Some(number @ ..=0) => Err(format!("`number` must be above 0, not {number}")),
        number => Ok(number),
    }
}

fn is_closed(entry: &Entry) -> Result<bool, String> {
    match entry.word("state")?.map(|state| fold(&state)).as_deref() {
        Some("open") => Ok(false),
        Some("closed" | "merged") => Ok(true),
        Some(other) => Err(format!("`state` must be OPEN or CLOSED, not {}", brief(other, 40))),
        None => Ok(entry.flag("closed")?.unwrap_or(false)),
    }
}

fn labels(entry: &Entry) -> Result<Vec<String>, String> {
    let name = |label| match Entry::of(label) {
        Ok(label) => Ok(label.word("name")?.unwrap_or_default()),
        Err(_) => scalar("labels", label),
    };
    entry.values("labels")?.into_iter().map(name).collect()
}

/// Anybody can comment on a public issue, and what a task says is done without a person looking.
fn comments(entry: &Entry, issue: &str, draft: &mut Draft) -> Result<String, String> {
    // The REST API gives only their number.
    if !entry.all("comments").any(is_array) {
        return Ok(String::new());
    }
    let mut texts = Vec::new();
    for comment in entry.entries("comments")? {
        let login = comment.entries("author")?.first().map(|author| author.word("login")).transpose()?.flatten();
        let (login, standing) = (login.unwrap_or("somebody".into()), comment.word("authorAssociation")?);
        if matches!(standing.as_deref(), Some("OWNER" | "MEMBER" | "COLLABORATOR"))
            && comment.flag("isMinimized")? != Some(true)
        {
            texts.push(labelled(&format!("Comment by {login}"), &comment.prose("body")?));
        } else {
            let which = format!("{issue} ({})", brief(&login, 40));
            draft.remarks.add("Left out, as comments that are hidden or from outside the repository", which);
        }
    }
    Ok(paragraphs(texts))
}

/// The open issues in a field. One of another repository goes by its URL, which is no task's id.
fn open_ones(entry: &Entry, key: &str, own_url: &str) -> Result<Vec<String>, String> {
    let repository = |url: &str| url.rsplit_once("/issues/").map(|(start, _)| start.to_owned());
    let mut ids = Vec::new();
    for found in entry.entries(key)? {
        for other in if found.has("nodes totalCount") { found.entries("nodes")? } else { vec![found] } {
            let is_foreign = |url: &String| repository(own_url).is_some_and(|own| Some(own) != repository(url));
            if !is_closed(&other)? {
                ids.extend(url(&other)?.filter(is_foreign).or(number(&other)?.map(id)));
            }
        }
    }
    Ok(ids)
}
