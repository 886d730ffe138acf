//! Ways around a check, a rule or a shutdown that must stay shut.

use std::sync::atomic::{AtomicBool, Ordering};

use keepon_script::{Options, Reply, Status};
use serde_json::json;

use crate::rig::{KEY, Rig, SUMMARY, bash, call, say, steps, until, worker};

#[test]
fn a_check_cannot_be_smuggled_past_the_rules_in_an_array() {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"deny": ["Bash(touch:*)"]}}));
    let task = json!(["a", "Subject", "", [], [], "touch marker", 0, "pending", ""]);
    rig.model(steps([call("create_tasks", json!({"tasks": [task]}))])).run(&[]).ok();
    assert_eq!(rig.json(&["task", "list"]), json!([]));
}

#[test]
fn a_waiting_task_meets_the_check_as_it_is_now() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    let in_the_way = rig.write("a.txt", "mine");
    rig.settings(json!({"team": {"check": "true", "max_attempts": 1}}));
    rig.model(worker(&["echo a > a.txt"])).keepon(&["run", "--workers", "1"]).exits(4);
    std::fs::remove_file(in_the_way).unwrap();
    rig.settings(json!({"team": {"check": "test ! -e a.txt"}}));
    rig.resume(&[]).exits(1);
    assert!(!rig.exists("a.txt"));
}

#[test]
fn a_key_in_a_flag_or_in_mail_is_not_stored() {
    let mut rig = Rig::new();
    rig.env.push(("OPENAI_API_KEY".into(), KEY.into()));
    rig.model(steps([])).run(&["--check", &format!("true '{KEY}'")]).ok();
    rig.keepon(&["send", "--from", "ci", KEY]).ok();
    let holders = rig.program("grep").args(["-rlF", KEY]).arg(&rig.home).output().unwrap().stdout;
    assert_eq!(String::from_utf8_lossy(&holders), "");
}

#[test]
fn a_bad_key_during_a_summary_costs_no_history() {
    let (mut rig, refused) = (Rig::new(), AtomicBool::new(false));
    let work = steps([bash("seq 100000 103000")]);
    rig.settings(json!({"compact_at": 7000})).serve(Options::default(), move |request| match request.is_compaction() {
        true if !refused.swap(true, Ordering::SeqCst) => Status::new(401, "authentication_error", "Bad key").into(),
        true => Reply::text(SUMMARY).into(),
        false => work(request),
    });
    rig.run(&[]).exits(1);
    rig.resume(&[]).ok();
    assert!(rig.last_request().heard().contains("# Your summary"));
}

#[test]
fn a_teammates_subagent_makes_no_request_after_the_shutdown() {
    let mut rig = Rig::new();
    let (began, command) = (rig.project.join("began"), format!("touch began; {}", rig.gate("go")));
    let go = rig.root.join("go");
    rig.model(move |request| match (request.agent(), request.step()) {
        ("lead", 0) => call("spawn_teammate", json!({"name": "ada", "prompt": "Look."})),
        ("lead", 1) => {
            until("the subagent's command", || began.exists());
            call("request_shutdown", json!({"name": "ada"}))
        }
        ("lead", _) => std::fs::write(&go, "").map(|()| say("Waiting.")).unwrap(),
        ("ada", _) => call("subagent", json!({"prompt": "Dig."})),
        _ => bash(&command),
    });
    rig.settings(json!({"team": {"shutdown_grace_s": 600}})).run(&[]).ok();
    assert_eq!(rig.requests().iter().filter(|request| request.agent().starts_with("ada.")).count(), 1);
    assert_eq!(rig.last_request().events("shutdown_ack")[0].attribute("forced"), Some("false"));
}

#[test]
fn a_worker_can_complete_its_task_whatever_tools_are_named() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    rig.model(worker(&["echo a > a.txt"])).keepon(&["run", "--workers", "1", "--tools", "bash"]).ok();
    assert_eq!(rig.read("a.txt"), "a\n");
}
