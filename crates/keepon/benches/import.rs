//! Whether an import grows in proportion: 10,000 tasks may take 15 times as long as 1,000, in each format.
//! Each time is the least of five runs of the program on an empty board, with its start.

use std::error::Error;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const MOST_TIMES: f64 = 15.0;
const TEXT: &str = "Keep the API as it is, and add a test for each case that the change brings in.";

/// The text of a list of so many tasks.
type Writer = fn(usize) -> String;

fn main() -> Result<(), Box<dyn Error>> {
    let lists: [(&str, Writer); 9] = [
        ("keepon", |count| array(count, |n| json!({"subject": format!("Do {n}"), "description": TEXT})).to_string()),
        ("keepon, a chain", |count| chain(count, false)),
        ("keepon, a chain backwards", |count| chain(count, true)),
        ("checklist", |count| (1..=count).map(|n| format!("## Part {n}\nWhy.\n- [ ] Do {n}\n  {TEXT}\n")).collect()),
        ("spec-kit, a chain", |count| (1..=count).map(|n| format!("- [ ] T{n:03} Do {n}\n  {TEXT}\n")).collect()),
        ("github, a chain", github),
        ("beads, a chain", beads),
        ("task-master, a chain", task_master),
        ("ralph", ralph),
    ];
    let mut too_slow = Vec::new();
    for (name, write) in lists {
        let (small, large) = (fastest(write, 1000)?, fastest(write, 10_000)?);
        let times = large.div_duration_f64(small);
        println!(
            "{name:<26} 1,000: {:>5} ms   10,000: {:>5} ms   {times:.1} times",
            small.as_millis(),
            large.as_millis()
        );
        too_slow.extend((times > MOST_TIMES).then_some(name));
    }
    if too_slow.is_empty() { Ok(()) } else { Err(format!("over {MOST_TIMES} times: {}", too_slow.join("; ")).into()) }
}

fn fastest(write: Writer, count: usize) -> Result<Duration, Box<dyn Error>> {
    let (text, mut least) = (write(count), Duration::MAX);
    for _ in 0..5 {
        let home = tempfile::tempdir()?;
        fs::write(home.path().join("list"), &text)?;
        let keepon = |arguments: &[&str]| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_keepon"));
            command.env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin").current_dir(home.path());
            command.args(arguments).stdin(Stdio::null()).output()
        };
        // Making the store would count for the small list far more than for the large one.
        keepon(&["task", "list"])?;
        let began = Instant::now();
        let ended = keepon(&["task", "import", "list"])?;
        least = least.min(began.elapsed());
        if !ended.stdout.starts_with(format!("Imported {count} tasks").as_bytes()) {
            return Err(format!("the import failed: {ended:?}").into());
        }
    }
    Ok(least)
}

fn array(count: usize, entry: impl Fn(usize) -> Value) -> Value {
    (1..=count).map(entry).collect()
}

/// The one before `n`, if there is one.
fn before(n: usize, link: impl Fn(usize) -> Value) -> Value {
    (n > 1).then(|| link(n - 1)).into_iter().collect()
}

fn chain(count: usize, backwards: bool) -> String {
    let task =
        |n| json!({"id": n, "subject": format!("Do {n}"), "description": TEXT, "blockedBy": before(n, Value::from)});
    array(count, |n| task(if backwards { count + 1 - n } else { n })).to_string()
}

fn github(count: usize) -> String {
    let issue = |n| {
        let nodes = before(n, |other| json!({"number": other, "state": "OPEN"}));
        json!({"number": n, "title": format!("Do {n}"), "body": TEXT, "state": "OPEN", "blockedBy": {"nodes": nodes}})
    };
    array(count, |n| issue(count + 1 - n)).to_string()
}

fn beads(count: usize) -> String {
    let line = |n| {
        let links = before(n, |other| json!({"depends_on_id": format!("bd-{other}"), "type": "blocks"}));
        let (id, title) = (format!("bd-{n}"), format!("Do {n}"));
        format!(
            "{}\n",
            json!({"id": id, "title": title, "description": TEXT, "issue_type": "task", "dependencies": links})
        )
    };
    (1..=count).map(line).collect()
}

fn task_master(count: usize) -> String {
    let task = |n| {
        let parts = json!([{"id": 1, "title": "A part", "details": TEXT}]);
        json!({"id": n, "title": format!("Do {n}"), "dependencies": before(n, Value::from), "subtasks": parts})
    };
    json!({"master": {"tasks": array(count, task)}}).to_string()
}

fn ralph(count: usize) -> String {
    let story =
        |n| json!({"id": n, "title": format!("Do {n}"), "acceptanceCriteria": [TEXT], "priority": n, "passes": false});
    json!({"project": "Shop", "userStories": array(count, story)}).to_string()
}
