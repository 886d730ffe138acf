//! A stored value that cannot be read is an error, and stored prose decides nothing.

use serde_json::json;

use crate::extend::with_server;
use crate::rig::{Rig, bash, call, say, script, steps, until};
use crate::stored::connect;

fn approve_the_question(rig: &Rig) {
    rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
}

#[test]
fn a_call_whose_note_cannot_be_read_is_not_sent_again() {
    let rig = with_server(&["hang"]);
    let running = rig.start(&["run", "Go.", "--trust", "--mode", "bypass"]);
    until("the call", || rig.read("hung").len() == 1);
    running.kill();
    assert_eq!(connect(&rig).execute("UPDATE calls SET notes = json_set(notes, '$.sent', 'perhaps')", []), Ok(1));
    rig.resume(&[]).ok();
    assert!(rig.results()[0].contains("cannot be read"), "{:?}", rig.results());
    assert_eq!(rig.read("hung").len(), 1);
}

#[test]
fn an_unknown_mode_does_not_become_the_settings() {
    let mut rig = Rig::new();
    rig.model(script([bash("touch made")])).run(&["--mode", "ask"]).exits(4);
    connect(&rig).execute_batch("UPDATE sessions SET flags = json_set(flags, '$.mode', 'wary')").unwrap();
    rig.resume(&[]).exits(2).says("wary").says("--mode");
    assert!(!rig.exists("made"));
    rig.resume(&["--mode", "bypass"]).ok();
    assert!(rig.exists("made"));
}

#[test]
fn an_event_that_cannot_be_read_fails_the_output() {
    let mut rig = Rig::new();
    rig.model(steps([say("One."), say("Two.")])).run(&[]).ok();
    let spoil = r#"CREATE TRIGGER spoil AFTER INSERT ON events WHEN new.event ->> 'type' = 'text'
                   BEGIN UPDATE events SET event = '{"type": "song"}' WHERE id = new.id; END"#;
    connect(&rig).execute_batch(spoil).unwrap();
    rig.resume(&["Again."]).exits(1).says("the output is not complete").says("song");
}

#[test]
fn an_approval_holds_however_its_question_is_worded() {
    let mut rig = Rig::new();
    rig.model(script([bash("touch made")])).run(&["--mode", "ask"]).exits(4);
    approve_the_question(&rig);
    connect(&rig).execute_batch("UPDATE approvals SET summary = 'May it make a file?'").unwrap();
    rig.resume(&[]).ok();
    assert!(rig.exists("made"));
}

#[test]
fn an_approval_does_not_cover_another_command_that_starts_alike() {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"ask": ["Bash(touch:*)"]}}));
    let tasks = ["touch a\nrm a", "touch a"].map(|check| json!({"subject": "Do", "check": check, "needs": ["luck"]}));
    rig.model(script([call("create_tasks", json!({"tasks": tasks}))])).run(&["--team"]).exits(4);
    approve_the_question(&rig);
    rig.resume(&[]).exits(4);
    let summary = rig.json(&["approvals"])[0]["summary"].to_string();
    assert!(summary.contains("touch a") && !summary.contains("rm a"), "{summary}");
    assert_eq!(rig.json(&["task", "list"]), json!([]));
}
