//! What the queue tells agents and the person.

use std::fmt::Display;
use std::path::PathBuf;

use keepon_git::step::Merged;
use keepon_review::{Findings, Hold};
use keepon_store::{Judgement, Review, Task};
use keepon_text::{shorten, some_of};

const MOST_FILES: usize = 40;

pub(crate) fn failed_check(command: &str, report: &str) -> String {
    format!("The check `{command}` failed in a clean checkout of your work:\n{report}")
}

pub(crate) fn conflict(branch: &str, files: &[String], tasks: &[String]) -> String {
    let with = if tasks.is_empty() { String::new() } else { format!(" (task {})", some_of(tasks, 10)) };
    format!("It conflicts with what has landed on {branch} meanwhile{with}, in: {}", some_of(files, MOST_FILES))
}

pub(crate) fn unmended(files: &[String]) -> String {
    format!(
        "There are conflict markers in your clone, or conflicts to decide, in: {}\nKeep both sides' intent and remove \
         the markers; `git add` or `git rm` a binary or deleted file.",
        some_of(files, MOST_FILES)
    )
}

/// What an agent finds in its clone after a refusal. `check_failed`: the files that the check lacked may be why.
pub(crate) fn handed_back(branch: &str, merged: &Merged, left_out: &[String], check_failed: bool) -> String {
    let mut lines = vec![format!("The tip of {branch} is merged into your clone.")];
    lines.extend((!merged.conflicts.is_empty()).then(|| unmended(&merged.conflicts)));
    if check_failed && !merged.ignored.is_empty() {
        lines.push(format!(
            "git ignores these files of your clone, so the check did not have them: {}. If the work needs one, rename \
             it, change .gitignore, or `git add -f` it.",
            paths(&merged.ignored, MOST_FILES)
        ));
    }
    lines.extend(self::left_out(left_out));
    lines.extend(check_failed.then(|| "The same files would get the same verdict.".into()));
    lines.join("\n")
}

pub fn left_out(files: &[String]) -> Option<String> {
    let why = "were left out, as provided files and links to ignored paths always are";
    (!files.is_empty()).then(|| format!("These {why}: {}.", some_of(files, MOST_FILES)))
}

/// `lacking` are the project folder's ignored files that checkouts are not given.
pub(crate) fn tip_fails(branch: &str, report: &str, lacking: &[PathBuf]) -> String {
    let end = &report[report.ceil_char_boundary(report.len().saturating_sub(1200))..];
    let hint = match lacking {
        [] => String::new(),
        _ => format!(
            " A checkout lacks these ignored files, unless `team.copy` or `team.setup` brings them: {}.",
            shorten(&paths(lacking, 8), 400)
        ),
    };
    format!(
        "`team.check` fails on {branch} itself, so only a task that mends it can land.{hint} Its output ends:\n{end}"
    )
}

/// A line for each, up to a point.
fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: String = items.by_ref().take(MOST_FILES).map(|item| format!("\n- {item}")).collect();
    match items.count() {
        0 => shown,
        more => format!("{shown}\n- and {more} more"),
    }
}

pub(crate) fn slips(holds: &[&Hold]) -> String {
    format!(
        "Work like this does not land by itself:{}\nTake out what does not belong to the task. If it does belong, leave \
         it and say why in your result: the person will then be asked.",
        listed(holds)
    )
}

pub(crate) fn rejected(feedback: &str) -> String {
    format!(
        "A reviewer rejected it:\n{feedback}\nIf the reviewer is wrong, say why in your result, which the next one reads."
    )
}

/// Why the person is needed.
fn doubts(review: &Review) -> String {
    let unjudged = review.judgement.iter().filter(|judgement| matches!(judgement, Judgement::Missing { .. }));
    listed(unjudged.map(Judgement::in_words).chain(review.findings.holds.iter().map(Hold::to_string)))
}

pub(crate) fn nobody_to_ask(review: &Review) -> String {
    format!("It needs a person's approval, and none is there:{}", doubts(review))
}

pub(crate) fn question(task: &Task, review: &Review) -> String {
    let (Review { findings, judgement, .. }, id) = (review, &task.id);
    let approval = judgement.iter().filter(|judgement| matches!(judgement, Judgement::Approved { .. }));
    let remarks = findings
        .flags
        .iter()
        .map(|flag| format!("Flag: {flag}"))
        .chain(approval.map(|said| shorten(&said.in_words(), 1000)));
    let size = findings.size_in_words();
    format!(
        "land task {id} ({}; {size}), which `keepon task diff {id}` shows{}{}",
        task.subject,
        doubts(review),
        listed(remarks)
    )
}

/// For a reviewer. Empty if there are none.
pub fn flags_and_holds(findings: &Findings) -> String {
    listed(findings.flags.iter().map(ToString::to_string).chain(findings.holds.iter().map(Hold::to_string)))
}

fn paths(paths: &[PathBuf], most: usize) -> String {
    some_of(&paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(), most)
}
