//! `task diff`, `task reject`, `transcript --task`, and what the report says of landed work.

use serde_json::json;

use super::MAKE;
use super::review::{verdict, with_reviewer};
use crate::rig::{Rig, worker};

fn landed_ids(rig: &Rig) -> Vec<String> {
    rig.json(&["report"])["landed"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().into()).collect()
}

#[test]
fn a_diff_stays_text_and_can_be_applied() {
    let mut rig = Rig::new();
    rig.commit_file("tests/test_x.py", "def test_x():\n    assert False\n");
    let make = r"[ {id} = b ] && printf 'crlf\r\n' > b || { rm tests/*; printf '\033[8m<i>\n' > $'<u>\033x'; }";
    rig.model(worker(&[make])).board(json!(["a", {"id": "b", "check": "false"}]));
    rig.work_alone().exits(1);
    assert!(rig.keepon(&["task", "diff", "a"]).ok().out.contains(r"+\u{1b}[8m<i>"));
    rig.git(&["apply", rig.write("../b.diff", rig.keepon(&["task", "diff", "b"]).ok().out).to_str().unwrap()]);
    assert_eq!(rig.read("b"), "crlf\r\n");

    rig.keepon(&["report", "--html", "../page.html"]).ok();
    let (text, page) = (rig.keepon(&["report"]).ok().out, rig.read("../page.html"));
    for shown in [&text, &page] {
        assert!(shown.contains("test deleted: tests/test_x.py (test_x)") && !shown.contains('\x1b'), "{shown}");
    }
    assert!(page.contains("-    assert False") && !page.contains("<u>") && !page.contains("[8m<i>"));
    let landed = &rig.json(&["report"])["landed"][0];
    assert_eq!(
        (&landed["added"], &landed["removed"], &landed["flags"][0]["kind"]),
        (&json!(1), &json!(2), &json!("test_deleted"))
    );
}

#[test]
fn a_reject_names_the_later_task_in_its_way_and_blocks_what_depends_on_it_again() {
    let mut rig = Rig::new();
    rig.model(worker(&["echo made by {id} > shared"])).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    rig.work_alone().ok();
    let tip = rig.git(&["rev-parse", "main"]);
    rig.keepon(&["task", "reject", "a"]).exits(1).says("later work of b changed the same lines of shared");
    rig.write("shared", "mine\n");
    rig.keepon(&["task", "reject", "b"]).exits(1).says("in the way");
    assert_eq!(
        (rig.git(&["rev-parse", "main"]), rig.read("shared"), landed_ids(&rig).len()),
        (tip, "mine\n".into(), 2)
    );

    rig.git(&["checkout", "shared"]);
    rig.keepon(&["task", "reject", "b"]).ok();
    rig.keepon(&["task", "reject", "a", "--note", "Say please."]).ok();
    rig.keepon(&["task", "reject", "a"]).exits(1).says("only a completed task");
    assert_eq!((rig.exists("shared"), &rig.task("b")["ready"]), (false, &json!(false)));
    let before = rig.server().count();
    rig.work_alone().ok();
    let assignment = rig.requests()[before].heard();
    assert!(assignment.contains("Say please.") && assignment.contains("+made by a"), "{assignment}");
    assert_eq!(rig.landed_tasks(), "a b a b");
}

#[test]
fn a_commit_that_left_the_branch_is_not_reported_as_landed_and_is_reverted_only_if_its_changes_are_there() {
    let mut rig = Rig::new();
    rig.model(worker(&[MAKE])).board(json!(["a", "b", "c"]));
    rig.work_alone().ok();
    rig.git(&["reset", "-q", "--hard", "HEAD^"]);
    rig.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    assert_eq!(landed_ids(&rig), ["a"]);
    rig.keepon(&["task", "reject", "c"]).ok().says("nothing is reverted");
    rig.keepon(&["task", "reject", "b", "--drop"]).ok().says("Reverted on main");
    assert_eq!((rig.git(&["ls-files"]), &rig.task("b")["status"]), ("a.txt".into(), &json!("cancelled")));
}

#[test]
fn a_tasks_transcript_has_its_attempt_and_its_review_and_no_other_tasks() {
    let mut rig = Rig::new();
    rig.model(with_reviewer(worker(&[MAKE]), |_| verdict(true))).board(json!(["a", "b", "c"]));
    rig.keepon(&["run", "--workers", "1", "--review"]).ok();
    let text = rig.keepon(&["transcript", "--task", "b"]).ok().out;
    for words in ["=== worker-1", "echo b >> b.txt", "Task b is completed", "=== review.b", "Sound."] {
        assert!(text.contains(words), "no {words:?} in:\n{text}");
    }
    assert!(!text.contains("Task a") && !text.contains("Task c"), "{text}");
    assert_eq!(rig.json(&["transcript", "--task", "b"])[0]["agent"], "worker-1");
}
