//! A clone that is deleted under a teammate. What it had handed in is kept, and it is told of the rest.

use std::fs;
use std::path::PathBuf;

use keepon_script::{Answer, Request};
use serde_json::json;

use super::landed;
use crate::rig::{Rig, bash, call, say, until, worker};

const TOLD: &str = "clone was deleted";

fn checkouts(rig: &Rig) -> PathBuf {
    rig.home.join(".local/share/keepon")
}

/// Commits one file, writes another, runs `third` and completes. Once told of a loss, it writes both again.
fn teammate(request: &Request, third: impl FnOnce() -> Answer) -> Answer {
    let (write, complete) = ("echo loose > loose.txt", call("complete_task", json!({"id": "a"})));
    match request.step() {
        0 => bash("echo kept > kept.txt; git add .; git commit -qm Half"),
        1 => bash(write),
        2 => third(),
        _ if request.news().contains(TOLD) || request.new_results().iter().any(|result| result.text.contains(TOLD)) => {
            bash(&format!("echo kept > kept.txt; {write}"))
        }
        3..8 => complete,
        _ => say("I give up."),
    }
}

#[track_caller]
fn expect_all_of_the_work(rig: &Rig) {
    assert_eq!(landed(rig), ["a"]);
    assert_eq!([rig.read("kept.txt"), rig.read("loose.txt")], ["kept\n", "loose\n"]);
    assert_eq!(rig.git(&["status", "--porcelain"]), "", "nothing was written in the project folder instead");
    assert_eq!(rig.json(&["task", "show", "a"])["status"], "completed");
}

#[test]
fn deleted_while_the_model_thinks() {
    for next in [bash("ls"), call("complete_task", json!({"id": "a"}))] {
        println!("before {next:?}");
        let mut rig = Rig::new();
        let folder = checkouts(&rig);
        rig.board(json!(["a"]));
        rig.model(move |request| {
            teammate(request, || {
                fs::remove_dir_all(&folder).unwrap();
                next.clone()
            })
        });
        rig.keepon(&["run", "--workers", "1"]).ok();
        expect_all_of_the_work(&rig);
    }
}

#[test]
fn deleted_during_a_command_with_or_without_a_host() {
    for kill in [false, true] {
        println!("the host is killed: {kill}");
        let mut rig = Rig::new();
        let began = rig.root.join("began");
        let command = format!("echo once >> '{}'; {}", began.display(), rig.gate("deleted"));
        rig.model(move |request| teammate(request, || bash(&command))).board(json!(["a"]));
        let host = rig.start(&["run", "--workers", "1"]);
        until("the command to begin", || began.exists());
        // Dropping it kills it.
        let host = (!kill).then_some(host);
        fs::remove_dir_all(checkouts(&rig)).unwrap();
        rig.open("deleted");
        host.unwrap_or_else(|| rig.start(&["run", "--continue"])).wait().ok();
        expect_all_of_the_work(&rig);
        assert_eq!(rig.read(began), "once\n");
    }
}

#[test]
fn deleted_during_the_check() {
    let mut rig = Rig::new();
    let began = rig.root.join("began");
    let check = format!("touch '{}'; {}; test -f loose.txt", began.display(), rig.gate("deleted"));
    rig.model(|request| teammate(request, || bash("true"))).board(json!([{"id": "a", "check": check}]));
    let host = rig.start(&["run", "--workers", "1"]);
    until("the check to begin", || began.exists());
    fs::remove_dir_all(checkouts(&rig)).unwrap();
    rig.open("deleted");
    host.wait().ok();
    expect_all_of_the_work(&rig);
}

#[test]
fn deleted_between_tasks_it_is_set_up_again() {
    let mut rig = Rig::new();
    rig.write(".git/info/exclude", "installed\n");
    rig.settings(json!({"team": {"setup": "touch installed", "check": "test -f installed"}}));
    rig.model(worker(&["echo {id} >> work.txt"]));
    for task in ["a", "b"] {
        rig.board(json!([task]));
        rig.keepon(&["run", "--workers", "1"]).ok();
        fs::remove_dir_all(checkouts(&rig)).unwrap();
    }
    assert_eq!(landed(&rig), ["a", "b"]);
    assert_eq!(rig.read("work.txt"), "a\nb\n");
}
