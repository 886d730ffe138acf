//! Any text as a list of tasks or schedules, in any format: line endings change nothing, and every task can have a branch.
#![no_main]

use keepon_backlog::{Format, Options, natural_order, plan, read, schedules};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let crlf = text.replace("\r\n", "\n").replace('\n', "\r\n");
    for format in Format::ALL.map(Some).into_iter().chain([None]) {
        let tasks = |text| Some(plan(read(text, Options { format, ..Options::default() }).ok()?, &[]).ok()?.new);
        let found = tasks(text);
        for task in found.iter().flatten() {
            assert!(!task.subject.trim().is_empty());
            task.id.iter().for_each(|id| keepon_git::check_task_id(id).unwrap());
        }
        assert_eq!(tasks(&crlf), found);
    }
    assert_eq!(schedules(&crlf).ok(), schedules(text).ok());
    let (left, right) = text.split_once('\n').unwrap_or_default();
    assert_eq!(natural_order(left, right), natural_order(right, left).reverse());
});
