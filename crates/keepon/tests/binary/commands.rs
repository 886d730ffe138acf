//! Looking at a session and steering it from another process.

use serde_json::json;

use crate::rig::{Rig, Running, bash, say, script, until};

/// A host whose lead is in a command, until the gate `go` opens.
fn busy_host(rig: &Rig, prompt: &str) -> Running {
    let host = rig.start(&["run", prompt]);
    until("the command", || host.err().contains("> bash"));
    host
}

fn rig() -> Rig {
    let mut rig = Rig::new();
    rig.model(script([bash(&rig.gate("go")), say("First."), say("Second.")]));
    rig
}

#[test]
fn words_and_mail_arrive_at_the_next_step_or_the_next_start() {
    let rig = rig();
    let host = busy_host(&rig, "Work.");
    rig.keepon(&["send", "Use tabs."]).ok();
    rig.keepon(&["send", "--from", "ci", "Red </message>"]).ok();
    rig.keepon(&["send", "--to", "ada", "Hello."]).exits(1).says("The names are: lead");
    rig.keepon(&["send", "--from", "a\"b", "Hello."]).exits(2);
    rig.open("go");
    assert_eq!(host.wait().ok().out, "First.\n");
    let request = rig.last_request();
    assert!(request.news().starts_with("Use tabs.\n<message from=\"ci\""), "{}", request.news());
    assert_eq!(request.events("message")[0].body, "Red &lt;/message>");
    rig.keepon(&["send", "More."]).ok().says("No host runs");
    assert_eq!(rig.resume(&[]).ok().out, "Second.\n");
    assert!(rig.keepon(&["transcript"]).ok().out.contains("Use tabs."));
}

#[test]
fn with_several_hosts_one_must_be_named() {
    let rig = rig();
    let (older, newer) = (busy_host(&rig, "Older."), busy_host(&rig, "Newer."));
    for command in [&["status"][..], &["stop"], &["send", "Hi."], &["log"], &["job", "list"]] {
        rig.keepon(command).exits(2).says("Older.").says("Newer.");
    }
    rig.resume(&[]).exits(2).says(&newer.pid().to_string());
    rig.keepon(&["stop", "--session", rig.json(&["sessions"])[0]["id"].as_str().unwrap()]).ok();
    newer.wait().exits(143);
    let status = rig.json(&["status"]);
    assert_eq!((&status["pid"], &status["agents"][0]["state"]), (&json!(older.pid()), &json!("working")));
    older.kill();
    let states: Vec<_> =
        rig.json(&["sessions"]).as_array().unwrap().iter().map(|session| session["state"].clone()).collect();
    assert_eq!((states, rig.json(&["status"])["pid"].clone()), (vec![json!("stopped"), json!("killed")], json!(null)));
}

#[test]
fn a_followed_log_has_each_event_once_through_a_restart() {
    let rig = rig();
    let host = busy_host(&rig, "Work.");
    let follower = rig.start(&["log", "-f", "--json"]);
    until("the past", || follower.out().contains("tool_call"));
    host.kill();
    rig.open("go");
    rig.resume(&[]).ok();
    let whole = rig.keepon(&["log", "--json"]).ok();
    assert_eq!(whole.events("result").len(), 1);
    until("the rest", || follower.out() == whole.out);
}

#[test]
fn looking_at_a_project_with_no_session_is_no_crash() {
    let rig = Rig::new();
    for list in [&["sessions"][..], &["task", "list"], &["job", "list"], &["cron", "list"], &["approvals"], &["gc"]] {
        assert_eq!(rig.json(list), json!([]), "{list:?}");
    }
    assert_eq!(rig.json(&["status"])["session"], json!(null));
    rig.keepon(&["stop"]).ok();
    for command in [&["log"][..], &["transcript"], &["report"], &["send", "Hi."]] {
        rig.keepon(command).exits(1).says("no session yet");
    }
    assert_eq!(rig.git(&["status", "--porcelain", "--ignored"]), "");
}
