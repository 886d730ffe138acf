//! Stores that released versions wrote must open and resume for ever.
//!
//! `tests/fixtures/store-N.sql` is a store in format N, and is never edited once that format is released. A new format
//! gets its own from `cargo test -p keepon --test binary make_the_fixture -- --ignored`.

use std::fs;
use std::path::{Path, PathBuf};

use keepon_script::{Answer, Break, Dialect, Reply};
use keepon_store::Store;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::rig::{Brain, KEY, Rig, cast, say, script, until, worker};

const ASKED: &str = "tee -a published";

pub fn store_path(rig: &Rig) -> PathBuf {
    rig.home.join(".local/state/keepon").join(Store::folder_name(&rig.project)).join("store.db")
}

pub fn connect(rig: &Rig) -> Connection {
    Connection::open(store_path(rig)).unwrap()
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn format_of(store: &Connection) -> u32 {
    store.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// Its first reply has three calls, and the second is a question for the person.
fn lead() -> Brain {
    let reply = Reply::call("bash", json!({"command": "echo first | tee -a before"}))
        .and_call("bash", json!({"command": format!("{ASKED} <<< second")}))
        .and_call("write_file", json!({"path": "after", "content": "third\n"}));
    let step = script([reply.thinking("First things first.").into()]);
    Box::new(move |request| if request.step() == 0 { step(request) } else { say("All is published.") })
}

fn teammate() -> Brain {
    worker(&["echo {id} > {id}.txt"])
}

fn rig_with(teammate: Brain) -> Rig {
    // This API does not sign thinking. A signature would cover the paths, which the fixture replaces.
    let mut rig = Rig::speaking(Dialect::Chat);
    rig.settings(json!({"permissions": {"ask": [format!("Bash({ASKED}:*)")]}}));
    rig.model(cast([("lead", lead()), ("worker", teammate)]));
    rig
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_store_of_each_format_opens_and_resumes() {
    let fresh = Rig::new();
    fresh.keepon(&["status"]).ok();
    for format in 1..=format_of(&connect(&fresh)) {
        println!("format {format}");
        let sql =
            fs::read_to_string(fixtures().join(format!("store-{format}.sql"))).expect("each format has a fixture");
        let rig = rig_with(teammate());
        rig.write(store_path(&rig), "");
        connect(&rig).execute_batch(&sql).unwrap();
        look_at(&rig);
        resume(&rig);
    }
}

fn look_at(rig: &Rig) {
    let status = rig.json(&["status"]);
    assert_eq!(status["state"], "killed");
    assert_eq!(column(&status["agents"], "name"), json!(["lead", "worker-1"]));
    assert_eq!(column(&status["agents"], "task"), json!([null, "build"]));
    assert_eq!(column(&rig.json(&["sessions"]), "title"), json!(["Publish it."]));
    let tasks = rig.json(&["task", "list"]);
    assert_eq!(column(&tasks, "id"), json!(["plan", "build", "ship"]));
    assert_eq!(column(&tasks, "status"), json!(["completed", "in_progress", "pending"]));
    assert_eq!(column(&rig.json(&["cron", "list"]), "cron"), json!(["0 9 * * 1-5"]));
    for (command, text) in [
        (&["approvals"][..], ASKED),
        (&["transcript"], "Publish it."),
        (&["transcript", "worker-1"], "Task plan is completed."),
        (&["log"], "echo first"),
        (&["report"], "plan"),
        (&["doctor"], "store"),
    ] {
        let out = rig.keepon(command).ok().out;
        assert!(out.contains(text), "{text:?} is not in {command:?}:\n{out}");
    }
}

fn resume(rig: &Rig) {
    rig.resume(&[]).exits(4).says("keepon approve");
    assert_eq!(rig.git(&["log", "--format=%s", "main"]), "Do ship\nDo build\nStart");
    rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    assert_eq!(rig.resume(&[]).ok().out, "All is published.\n");
    // The first call had its result, so it has not run in this project.
    assert_eq!(["before", "published", "after"].map(|file| rig.read(file)), ["", "second\n", "third\n"]);
    let last = rig.requests_of("lead").pop().unwrap();
    assert_eq!(last.results()[0].text.trim(), "first");
    assert_eq!(last.events("message").iter().map(|message| message.body).collect::<Vec<_>>(), ["The build is green."]);
}

#[test]
#[ignore = "writes tests/fixtures/store-N.sql for the current format"]
fn make_the_fixture() {
    let works = teammate();
    let rig = rig_with(Box::new(move |request| match request.assignment() {
        Some(("build", _)) => Answer::Broken(Break::Stall, Reply::text("Let me see.")),
        _ => works(request),
    }));
    rig.board(json!([
        "plan",
        {"id": "build", "blockedBy": ["plan"], "check": "test -f build.txt"},
        {"id": "ship", "blockedBy": ["build"]},
    ]));
    rig.keepon(&["cron", "add", "0 9 * * 1-5", "Look at the night's builds."]).ok();
    let host = rig.start(&["run", "Publish it.", "--workers", "1"]);
    until("the second task", || {
        rig.requests().iter().any(|request| matches!(request.assignment(), Some(("build", _))))
    });
    until("the question", || rig.json(&["approvals"]) != json!([]));
    rig.keepon(&["send", "--from", "ci", "The build is green."]).ok();
    host.kill();

    let store = connect(&rig);
    let mut sql = dump(&store).replace(&Store::folder_name(&rig.project), "project");
    for (path, neutral) in [(&rig.project, "/nowhere/project"), (&rig.home, "/nowhere/home")] {
        sql = sql.replace(path.to_str().unwrap(), neutral);
    }
    for private in [env!("CARGO_TARGET_TMPDIR"), env!("CARGO_MANIFEST_DIR"), KEY] {
        assert!(!sql.contains(private), "the dump holds {private}");
    }
    fs::write(fixtures().join(format!("store-{}.sql", format_of(&store))), sql).unwrap();
}

/// SQL that makes the same store again.
fn dump(store: &Connection) -> String {
    let texts = |sql: &str| -> Vec<String> {
        store.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut statements = vec!["PRAGMA journal_mode = WAL".into(), "PRAGMA foreign_keys = OFF".into(), "BEGIN".into()];
    statements.extend(texts("SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'"));
    // The counters come first, so that the rows raise them and add none.
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name <> 'sqlite_sequence', name") {
        let values = texts(&format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"));
        let rows = texts(&format!("SELECT {} FROM {table}", values.join(" || ', ' || ")));
        statements.extend(rows.iter().map(|row| format!("INSERT INTO {table} VALUES ({row})")));
    }
    statements.push(format!("PRAGMA user_version = {}", format_of(store)));
    statements.join(";\n") + ";\nCOMMIT;\n"
}
