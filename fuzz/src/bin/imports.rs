//! Any text as a file of tasks or schedules: line endings change nothing, and every task can have a branch.
#![no_main]

#[path = "../../../crates/keepon/src"]
mod keepon {
    #[rustfmt::skip]
    pub mod import;
}

/// The real module prints, and would bring in the rest of the binary.
mod out {
    pub fn brief(text: &str, most: usize) -> String {
        text.chars().take(most).collect()
    }
}

use keepon::import::{natural_order, schedules, tasks};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let crlf = text.replace('\n', "\r\n");
    let found = tasks(text).ok();
    for task in found.iter().flatten().map(|found| &found.task) {
        assert!(!task.subject.trim().is_empty());
        task.id.iter().for_each(|id| keepon_git::check_task_id(id).unwrap());
    }
    assert_eq!(tasks(&crlf).ok(), found);
    assert_eq!(schedules(&crlf).ok(), schedules(text).ok());
    let (left, right) = text.split_once('\n').unwrap_or_default();
    assert_eq!(natural_order(left, right), natural_order(right, left).reverse());
});
