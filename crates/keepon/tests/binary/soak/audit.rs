//! Holds what the model asked for against what happened, from the transcripts, the ledger and the repository.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::path::PathBuf;

use keepon_model::{Block, Call, ToolResult};
use serde::Deserialize;

use super::answers::{self, Message};
use super::work::{TEAM_CHECK, own_file, own_test, shared_file, task_id};
use super::{BRANCH, REMOTE, Size, refusals};
use crate::rig::{Rig, until};
use crate::stored::connect;

pub fn ledger(rig: &Rig) -> PathBuf {
    rig.root.join("ledger/lines")
}

#[derive(Deserialize)]
struct Entry {
    kind: String,
    blocks: Vec<Block>,
}

/// All teammates' transcripts.
#[derive(Default)]
struct Record {
    calls: Vec<(Call, ToolResult)>,
    /// The receiver and the text.
    events: Vec<(String, String)>,
    compactions: usize,
}

impl Record {
    fn add(&mut self, rig: &Rig, name: &str) {
        let mut open = HashMap::new();
        for Entry { kind, blocks } in Vec::deserialize(rig.json(&["transcript", name])).unwrap() {
            self.compactions += usize::from(kind == "summary");
            for block in blocks {
                match block {
                    Block::Call(call) => assert_eq!(open.insert(call.id.clone(), call), None),
                    Block::Result(result) => self.calls.push((open.remove(&result.call_id).unwrap(), result)),
                    Block::Text { text, .. } if kind == "event" => self.events.push((name.into(), text)),
                    _ => {}
                }
            }
        }
        assert!(open.is_empty(), "calls with no result: {open:#?}");
    }

    fn calls_of(&self, tool: &'static str) -> impl Iterator<Item = &(Call, ToolResult)> {
        self.calls.iter().filter(move |(call, _)| call.name == tool)
    }

    fn events_of(&self, tag: &'static str) -> impl Iterator<Item = &(String, String)> {
        self.events.iter().filter(move |(_, text)| text.starts_with(tag))
    }
}

pub(super) fn all(rig: &Rig, size: Size, heard: &HashSet<(String, String)>, posted: Vec<(String, String)>) {
    let mut record = Record::default();
    (1..=size.workers).for_each(|number| record.add(rig, &format!("worker-{number}")));
    only_scripted_errors(&record, size.tasks);
    all_is_pushed(rig);
    every_commit_passes_in_a_fresh_clone(rig);
    tasks_landed_once(rig, &record, size.tasks);
    tasks_were_approved_once(rig, size.tasks);
    commands_ran_once(rig, &record);
    messages_came_once(&record, heard, posted);
    repository_is_clean(rig);
    rig.keepon(&["doctor"]).ok();
    until("every process to end", || !rig.has_processes());
}

/// Compares two bags, and shows only what differs: by how many times it was `found` too often.
#[track_caller]
fn same<T: Ord + Debug>(what: &str, expected: impl IntoIterator<Item = T>, found: impl IntoIterator<Item = T>) {
    let mut surplus = BTreeMap::<T, i64>::new();
    expected.into_iter().for_each(|item| *surplus.entry(item).or_default() -= 1);
    let count = -surplus.values().sum::<i64>();
    found.into_iter().for_each(|item| *surplus.entry(item).or_default() += 1);
    surplus.retain(|_, times| *times != 0);
    assert!(surplus.is_empty(), "{what}: {surplus:#?}");
    assert!(count > 0, "there were no {what}");
    println!("{count} {what}, each once");
}

/// A kill changes nothing that the model sees, so no result tells of one.
fn only_scripted_errors(record: &Record, tasks: usize) {
    for (call, result) in record.calls.iter().filter(|(call, _)| call.name != "complete_task") {
        match call.name.as_str() {
            "teleport" | "read_file" => assert!(result.is_error, "{result:?}"),
            _ => assert!(!result.is_error && !result.text.contains("Interrupted"), "{call:#?}\n{result:#?}"),
        }
    }
    refusals::only_those_planted(tasks, &Vec::from_iter(record.calls_of("complete_task")));
    println!("{} compactions", record.compactions);
    assert!(record.compactions > 0);
}

/// The digits that follow `prefix` in `text`, with the prefix.
fn serial(prefix: &str, text: &str) -> String {
    let rest = text.split_once(prefix).unwrap_or_else(|| panic!("{prefix:?} is not in {text:?}")).1;
    prefix.chars().chain(rest.chars().take_while(char::is_ascii_digit)).collect()
}

fn argument<'a>(call: &'a Call, name: &str) -> &'a str {
    call.input[name].as_str().unwrap()
}

fn commands_ran_once(rig: &Rig, record: &Record) {
    let ledger = rig.read(ledger(rig));
    let lines = |prefix| ledger.lines().filter(move |line| line.starts_with(prefix)).map(String::from);
    let commands = || record.calls_of("bash").map(|(call, _)| argument(call, "command"));
    same("commands", commands().map(|command| serial("run-", command)), lines("run-"));

    // Failures are forgotten at a resume, and a check behind a refused task is stopped. One that passed is not repeated.
    let landed =
        rig.git(&["log", "--format=check-%(trailers:key=Task,valueonly,separator=)-%T", "--grep=^Task:", BRANCH]);
    let landed: HashSet<_> = landed.lines().map(String::from).collect();
    same(
        "passed checks of a landed tree",
        landed.clone(),
        lines("passed-check-").map(|line| line[7..].to_owned()).filter(|line| landed.contains(line)),
    );
    let checked: HashSet<_> = lines("check-").map(|line| serial("check-t", &line)).collect();
    let completed = record.calls_of("complete_task").filter(|(_, result)| !result.is_error);
    same("checked tasks", completed.map(|(call, _)| format!("check-{}", argument(call, "id"))), checked);

    let ends = record.events_of("<task_notification").filter(|(_, text)| text.contains("<status>completed"));
    same(
        "ends of background jobs",
        commands().filter(|command| command.contains("echo job-")).map(|command| serial("echo job-", command)),
        ends.map(|(_, text)| format!("echo {}", serial("job-", text.split_once("<summary>").unwrap().1))),
    );
}

fn messages_came_once(record: &Record, heard: &HashSet<(String, String)>, mut sent: Vec<(String, String)>) {
    let mail = record.calls_of("send_message").map(|(call, _)| [argument(call, "to"), argument(call, "content")]);
    sent.extend(mail.map(|[to, content]| (to.into(), content.into())));
    let unheard: Vec<_> = sent.iter().filter(|&message| !heard.contains(message)).collect();
    assert!(unheard.is_empty(), "messages that were in no request: {unheard:?}");
    let messages: Vec<_> = record.events_of("<message").map(Message::read).collect();
    let written = messages.iter().filter(|message| !message.is_automatic());
    same("messages", sent, written.map(|message| (message.to.into(), message.body.into())));
    answers::requests_ended_once(&messages, &Vec::from_iter(record.events_of("<request_timeout")));
}

fn tasks_landed_once(rig: &Rig, record: &Record, tasks: usize) {
    let ids = || (0..tasks).map(task_id);
    let assigned = record.events_of("<task_assigned").map(|(_, text)| text.split('"').nth(1).unwrap().into());
    same("assignments", ids(), assigned);
    let trailers = rig.git(&["log", "--format=%(trailers:key=Task,valueonly)", BRANCH]);
    same("landings", ids(), trailers.split_whitespace().map(String::from));
    assert_eq!(rig.git(&["rev-list", "--count", BRANCH]), (tasks + 1).to_string());
    assert_eq!(rig.json(&["status"])["tasks"]["completed"], tasks);

    let mut lines: Vec<_> = (0..tasks).map(|task| format!("{}:done", own_file(task))).collect();
    lines.extend((0..tasks).filter_map(|task| Some(format!("{}:{}", shared_file(task)?, task_id(task)))));
    let found = rig.git(&["grep", "", BRANCH]);
    same("lines in the project", lines, found.lines().map(|line| line.split_once(':').unwrap().1.to_owned()));
}

fn every_commit_passes_in_a_fresh_clone(rig: &Rig) {
    let clone = rig.root.join("fresh");
    rig.git(&["clone", "-q", "--no-local", REMOTE, clone.to_str().unwrap()]);
    let commits = rig.git(&["log", "--format=%H %(trailers:key=Task,valueonly,separator=)", "--grep=^Task:", BRANCH]);
    for (commit, task) in commits.lines().map(|line| line.split_once(" t").unwrap()) {
        let script = format!(
            "git checkout -q {commit} && git clean -qfdx && {} && {TEAM_CHECK}",
            own_test(task.parse().unwrap())
        );
        let ended = rig.spawn(rig.program("bash").args(["-c", &script]).current_dir(&clone)).wait();
        assert_eq!(ended.code, 0, "the commit of task t{task} fails its checks in a fresh clone: {ended:?}");
    }
    println!("{} commits passed in a fresh clone", commits.lines().count());
}

/// From the event log, as a reviewer is gone once it has judged.
fn tasks_were_approved_once(rig: &Rig, tasks: usize) {
    let verdicts = "SELECT agent, event ->> '$.input.approve' FROM events
                    WHERE event ->> 'type' = 'tool_call' AND event ->> 'name' = 'submit_review' ORDER BY id";
    let store = connect(rig);
    let mut statement = store.prepare(verdicts).unwrap();
    let mut last = HashMap::new();
    for row in statement.query_map([], |row| <(String, bool)>::try_from(row)).unwrap() {
        let (reviewer, approves) = row.unwrap();
        last.insert(serial("t", &reviewer), approves);
    }
    same(
        "approved tasks",
        (0..tasks).map(task_id),
        last.into_iter().filter_map(|(id, approved)| approved.then_some(id)),
    );
}

fn all_is_pushed(rig: &Rig) {
    let remote = |args: &[&str]| rig.git(&[&["-C", REMOTE], args].concat());
    assert_eq!(remote(&["rev-parse", BRANCH]), rig.git(&["rev-parse", BRANCH]));
    assert_eq!(remote(&["for-each-ref", "--format=%(refname:short)"]), format!("main\n{BRANCH}"));
    let pushes = remote(&["reflog", "--format=%H", BRANCH]);
    let line = remote(&["rev-list", BRANCH]);
    assert!(pushes.lines().all(|tip| line.contains(tip)), "a commit was pushed, and then dropped");
    assert!(pushes.lines().count() > 1, "nothing was pushed before the end");
    println!("{} pushes", pushes.lines().count());
}

fn repository_is_clean(rig: &Rig) {
    assert_eq!(rig.git(&["status", "--porcelain"]), "");
    assert_eq!(rig.git(&["rev-list", "--count", "main"]), "1");
    let refs = rig.git(&["for-each-ref", "--format=%(refname)"]);
    let remotes = ["refs/remotes/origin", "refs/keepon-remote"].map(|folder| format!("{folder}/{BRANCH}"));
    let own: Vec<_> = refs.lines().filter(|name| !remotes.iter().any(|remote| remote == name)).collect();
    assert_eq!(own, ["refs/heads/main".to_owned(), format!("refs/heads/{BRANCH}")]);
    rig.git(&["fsck", "--no-dangling"]);
}
