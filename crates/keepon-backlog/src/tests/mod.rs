//! Each format from its text to what a board would get.

mod markdown;
mod native;
mod planning;
mod tools;

use keepon_store::NewTask;

use crate::{Options, Plan, plan, read};

fn planned(text: &str, options: Options) -> Result<Plan, String> {
    plan(read(text, options)?, &[])
}

fn tasks(text: &str) -> Vec<NewTask> {
    planned(text, Options::default()).unwrap().new
}

fn error(text: &str) -> String {
    planned(text, Options::default()).unwrap_err()
}

/// Each task as `id:status<blockers`, with the subject for a missing id.
fn board(tasks: &[NewTask]) -> String {
    let word = |task: &NewTask| {
        let mut blockers = task.blocked_by.clone();
        blockers.sort();
        blockers.dedup();
        let blockers = if blockers.is_empty() { String::new() } else { format!("<{}", blockers.join(",")) };
        format!("{}:{}{blockers}", task.id.as_ref().unwrap_or(&task.subject), task.status)
    };
    Vec::from_iter(tasks.iter().map(word)).join(" ")
}

#[track_caller]
fn expect_remark(plan: &Plan, what: &str, which: &[&str]) {
    let found = plan.remarks.iter().find(|remark| remark.what.contains(what));
    assert_eq!(found.unwrap_or_else(|| panic!("no {what:?} in {:#?}", plan.remarks)).which, which);
}
