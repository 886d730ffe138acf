//! `keepon undo` after real turns.

use serde_json::json;

use crate::rig::{Rig, bash, call, say, steps, until, worker};

#[test]
fn turns_go_back_one_by_one_and_the_model_hears_of_it() {
    let mut rig = Rig::new();
    let write = call("write_file", json!({"path": "a", "content": "1\n"}));
    rig.model(steps([write, say("One."), bash("echo 2 | tee a b c"), say("Two."), bash("cat a")]));
    for flags in [&["run", "First."][..], &["run", "--continue", "Second."], &["run", "--continue", "Look."]] {
        rig.keepon(flags).ok();
    }
    rig.write("c", "mine\n");
    let undone = rig.json(&["undo"]);
    assert_eq!((&undone["restored"], &undone["left"]), (&json!(["a", "b"]), &json!({"c": "changed_since"})));
    assert_eq!((rig.read("a"), rig.exists("b"), rig.read("c")), ("1\n".into(), false, "mine\n".into()));
    rig.keepon(&["undo"]).ok();
    rig.keepon(&["undo"]).exits(1).says("no turn");
    assert!(!rig.exists("a"));
    rig.keepon(&["undo", "--redo"]).ok();
    assert_eq!(rig.read("a"), "1\n");
    rig.keepon(&["run", "--continue", "Go on."]).ok();
    assert!(rig.last_request().news().contains("Took back the changes of the turn \"Second.\".\nRestored: a, b"));
}

#[test]
fn a_turn_that_only_reads_makes_no_snapshot() {
    let mut rig = Rig::new();
    rig.model(steps([bash("ls; git status"), call("glob", json!({"pattern": "*"}))])).run(&[]).ok();
    let found = rig.program("find").arg(&rig.home).args(["-name", "undo"]).output().unwrap();
    assert!(found.status.success() && found.stdout.is_empty());
}

#[test]
fn a_running_turn_is_not_taken_back_and_a_killed_one_is() {
    let mut rig = Rig::new();
    rig.model(steps([bash("touch a"), bash(&format!("touch ../began; {}", rig.gate("never")))]));
    let host = rig.start(&["run", "Go."]);
    until("the second command", || rig.exists("../began"));
    rig.keepon(&["undo"]).exits(1).says("still changing files");
    rig.power_cut();
    host.wait();
    rig.keepon(&["undo"]).ok();
    assert!(!rig.exists("a"));
}

#[test]
fn work_in_a_clone_is_no_turn_of_the_persons() {
    let mut rig = Rig::new();
    rig.board(json!([{"id": "a", "subject": "Make it"}]));
    rig.model(worker(&["touch {id}"])).run(&["--workers", "1"]).ok();
    rig.keepon(&["undo"]).exits(1);
    assert!(rig.exists("a"));
}
