//! The board as a drawing, in time and space that grow with its size alone.

use std::collections::HashMap;

use keepon_store::{Status, Task};
use keepon_text::brief;
use serde::Serialize;

use super::show::{completed, standing};

/// A deeper task starts again at the margin, or a long chain would run off the screen.
const MAX_DEPTH: usize = 12;

fn places(tasks: &[Task]) -> HashMap<&str, usize> {
    tasks.iter().map(|task| task.id.as_str()).zip(0..).collect()
}

/// Trees in which each task hangs under a prerequisite, one that still blocks it if there is any.
pub fn draw(tasks: &[Task]) -> Vec<String> {
    let (places, completed) = (places(tasks), completed(tasks));
    let mut children = vec![Vec::new(); tasks.len()];
    let mut roots = Vec::new();
    for (place, task) in tasks.iter().enumerate().rev() {
        let parent = task.blocked_by.iter().find(|id| !completed.contains(id.as_str())).or(task.blocked_by.last());
        match parent.and_then(|id| places.get(id.as_str())) {
            Some(&parent) => children[parent].push(place),
            None => roots.push(place),
        }
    }
    let mut lines = Vec::with_capacity(tasks.len());
    // Each has what stands before its own line, and before those of its children.
    let mut open: Vec<(usize, String, String)> = Vec::new();
    while let Some((place, lead, indent)) = open.pop().or_else(|| Some((roots.pop()?, String::new(), String::new()))) {
        let task = &tasks[place];
        let (word, detail) = standing(task, &completed);
        let state = brief(&format!("{word} {detail}"), 200);
        lines.push(format!("{lead}{} {}  {}  [{state}]", mark(task), task.id, brief(&task.subject, 60)));
        if indent.chars().count() >= 2 * MAX_DEPTH {
            roots.extend(&children[place]);
            continue;
        }
        for (from_last, &child) in children[place].iter().enumerate() {
            let (branch, trunk) = if from_last == 0 { ("└─", "  ") } else { ("├─", "│ ") };
            open.push((child, format!("{indent}{branch}"), format!("{indent}{trunk}")));
        }
    }
    lines
}

fn mark(task: &Task) -> char {
    match task.status {
        Status::Pending if task.ready => '●',
        Status::Pending => '○',
        Status::InProgress => '◐',
        Status::Completed => '✓',
        Status::Failed | Status::Cancelled => '✗',
    }
}

pub fn mermaid(tasks: &[Task]) -> Vec<String> {
    const COLOURS: [(&str, &str); 6] = [
        ("ready", "#cfe5ff"),
        ("pending", "#ffffff"),
        ("in_progress", "#fff1b8"),
        ("completed", "#cdeccd"),
        ("failed", "#ffc9c9"),
        ("cancelled", "#dddddd"),
    ];
    let places = places(tasks);
    let mut lines = vec!["flowchart TD".to_owned()];
    // Nodes are numbered, since an id such as `end` means something to Mermaid.
    for (place, task) in tasks.iter().enumerate() {
        let class = if task.ready { "ready" } else { task.status.as_str() };
        lines.push(format!("  n{place}[\"{}: {}\"]:::{class}", label(&task.id), label(&brief(&task.subject, 60))));
        let blockers = task.blocked_by.iter().filter_map(|id| places.get(id.as_str()));
        lines.extend(blockers.map(|blocker| format!("  n{blocker} --> n{place}")));
    }
    lines.extend(COLOURS.map(|(class, fill)| format!("  classDef {class} fill:{fill},color:#000")));
    lines
}

fn label(text: &str) -> String {
    let plain = |c: char| !c.is_ascii_punctuation() || "-_.,/'".contains(c);
    text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node<'a> {
    id: &'a str,
    subject: &'a str,
    status: Status,
    ready: bool,
    blocked_by: &'a [String],
    blocks: Vec<&'a str>,
}

pub fn nodes(tasks: &[Task]) -> Vec<Node<'_>> {
    let mut blocks: HashMap<&str, Vec<&str>> = HashMap::new();
    for task in tasks {
        task.blocked_by.iter().for_each(|blocker| blocks.entry(blocker).or_default().push(&task.id));
    }
    let nodes = tasks.iter().map(|Task { id, subject, status, ready, blocked_by, .. }| {
        let blocks = blocks.remove(id.as_str()).unwrap_or_default();
        Node { id, subject, status: *status, ready: *ready, blocked_by, blocks }
    });
    nodes.collect()
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use keepon_store::{NewTask, Store, SystemClock};

    use super::*;

    fn board(batch: Vec<NewTask>) -> Vec<Task> {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), Rc::new(SystemClock)).unwrap();
        store.write(|tx| tx.add_tasks(batch, None)).unwrap();
        store.tasks().unwrap()
    }

    fn task(id: &str, status: Status, blocked_by: &[&str]) -> NewTask {
        let blocked_by = blocked_by.iter().map(|id| id.to_string()).collect();
        NewTask { id: Some(id.into()), subject: "Do".into(), status, blocked_by, ..NewTask::default() }
    }

    #[test]
    fn a_task_hangs_under_what_blocks_it() {
        let tasks = board(vec![
            task("schema", Status::Completed, &[]),
            task("api", Status::Pending, &["schema"]),
            task("ui", Status::Failed, &["schema"]),
            task("e2e", Status::Pending, &["schema", "api", "ui"]),
        ]);
        let expected = [
            "✓ schema  Do  [completed]",
            "├─● api  Do  [ready]",
            "│ └─○ e2e  Do  [blocked by api, ui]",
            "└─✗ ui  Do  [failed]",
        ];
        assert_eq!(draw(&tasks), expected);
        assert_eq!(nodes(&tasks)[0].blocks, ["api", "ui", "e2e"]);
    }

    #[test]
    fn a_long_chain_stays_narrow() {
        let mut chain = board(vec![task("t0", Status::Pending, &[])]);
        for n in 1..50_000 {
            let blocked_by = vec![format!("t{}", n - 1)];
            chain.push(Task { id: format!("t{n}"), blocked_by, ready: false, ..chain[0].clone() });
        }
        let lines = draw(&chain);
        assert_eq!(lines.len(), 50_000);
        assert!(lines.iter().all(|line| line.chars().count() < 80));
        assert!(lines[49_999].ends_with("t49999  Do  [blocked by t49998]"));
    }

    #[test]
    fn a_subject_cannot_leave_its_mermaid_label() {
        let odd = NewTask { subject: "a\"]\n<b>".into(), ..task("end", Status::Pending, &[]) };
        let lines = mermaid(&board(vec![odd, task("b", Status::Pending, &["end"])]));
        assert_eq!(lines[1], "  n0[\"end: a#34;#93; #60;b#62;\"]:::ready");
        assert_eq!(lines[3], "  n0 --> n1");
    }
}
