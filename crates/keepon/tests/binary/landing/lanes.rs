//! Checks side by side, batches, flakes, and tasks that wait.

use serde_json::json;

use super::MAKE;
use crate::rig::{Rig, bash, call, until, worker};

/// So that a check says nothing about the tip at the start.
const ON_A_TASK: &str = "ls *.txt >/dev/null 2>&1 || exit 0";

impl Rig {
    fn places(&self) -> String {
        let status = self.json(&["status"]);
        let each = status["landing"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["place"], it["progress"].as_str().unwrap()));
        each.collect::<Vec<_>>().join(", ")
    }
}

#[test]
fn checks_run_side_by_side_each_on_the_tasks_before_it() {
    let mut rig = Rig::new();
    let check = format!("{ON_A_TASK}; ls *.txt | wc -l >> \"$KEEPON_PROJECT_DIR/../seen\"; {}", rig.gate("go"));
    rig.settings(json!({"team": {"check": check, "parallel_checks": 2}})).board(json!(["a", "b", "c"]));
    rig.model(worker(&[MAKE]));
    let host = rig.start(&["run", "--workers", "3"]);
    until("the queue to fill", || rig.places() == "1 checking, 2 checking, 3 queued" && rig.read("../seen").len() == 4);
    rig.open("go");
    host.wait().ok();
    let mut seen: Vec<_> = rig.read("../seen").lines().map(String::from).collect();
    seen.sort();
    assert_eq!(seen, ["1", "2", "3"]);
}

#[test]
fn a_batch_shares_a_check_and_says_so() {
    let mut rig = Rig::new();
    let check = format!("{}; echo >> \"$KEEPON_PROJECT_DIR/../runs\"", rig.gate("go"));
    rig.settings(json!({"team": {"check": check, "parallel_checks": 1, "batch": 3}})).board(json!(["a", "b", "c"]));
    rig.model(worker(&[MAKE]));
    let host = rig.start(&["run", "--workers", "3"]);
    let is_stacked = "SELECT count(*) FROM queue WHERE stacking IS NOT NULL";
    until("the queue to fill", || crate::stored::connect(&rig).query_row(is_stacked, [], |row| row.get(0)) == Ok(3));
    rig.open("go");
    let err = host.wait().ok().err;
    let order: Vec<_> = rig.landed_tasks().split(' ').map(|id| rig.task(id)).collect();
    let proofs: Vec<_> = order.iter().map(|task| (task["checked"].clone(), task["checked_with"].clone())).collect();
    let shared = (json!(false), order[2]["id"].clone());
    assert_eq!((proofs, rig.read("../runs").len()), (vec![shared.clone(), shared, (json!(true), json!(null))], 2));
    assert!(err.contains("checked only with"), "{err}");
}

#[test]
fn a_flake_lands_and_is_reported_with_its_output() {
    let mut rig = Rig::new();
    let check =
        format!("{ON_A_TASK}; ! mkdir \"$KEEPON_PROJECT_DIR/../once\" 2>/dev/null || {{ echo port in use; false; }}");
    rig.settings(json!({"team": {"check": check}})).board(json!(["a"]));
    rig.model(worker(&[MAKE])).work_alone().ok().says("Flaky checks");
    assert!(rig.json(&["report"])["landed"][0]["flaky"].as_str().unwrap().starts_with("port in use"));
    assert_eq!(rig.requests().len(), 2);
}

#[test]
fn a_check_that_hangs_fails_its_task_alone() {
    let mut rig = Rig::new();
    let team =
        json!({"check": format!("[ ! -e a.txt ] || {}", rig.gate("never")), "check_timeout_s": 1, "max_attempts": 1});
    rig.settings(json!({"team": team})).board(json!(["a", "b"]));
    rig.model(worker(&[MAKE])).keepon(&["run", "--workers", "2"]).exits(1);
    assert_eq!(rig.standings(), "a:failed b:completed");
    assert!(
        rig.requests().iter().flat_map(|request| request.results()).any(|it| it.text.contains("team.check_timeout_s"))
    );
}

#[test]
fn the_flags_check_holds_tasks_back_only_while_the_tip_passes_it() {
    for (check, lands, status) in [("test ! -e a.txt", "b", 1), ("test -e a.txt -a -e b.txt", "a b", 0)] {
        let mut rig = Rig::new();
        rig.settings(json!({"team": {"max_attempts": 1}})).board(json!(["a", "b"]));
        rig.model(worker(&[MAKE])).keepon(&["run", "--workers", "1", "--check", check]).exits(status);
        assert_eq!(rig.landed_tasks(), lands);
    }
}

#[test]
fn a_waiting_task_that_is_refused_later_is_pending_with_its_attempts() {
    let mut rig = Rig::new();
    rig.write("a.txt", "mine\n");
    rig.settings(json!({"team": {"max_attempts": 1}})).board(json!(["a", "b"]));
    rig.model(worker(&[MAKE])).work_alone().exits(4).says("a.txt");
    assert_eq!((rig.landed_tasks(), rig.json(&["status"])["agents"][1]["task"].clone()), ("b".into(), json!(null)));
    rig.commit_file("a.txt", "mine\n");
    rig.model(|request| match request.assignment().unwrap().1.len() {
        3 => bash("echo both > a.txt"),
        _ => call("complete_task", json!({"id": "a"})),
    });
    rig.resume(&[]).ok();
    assert!(rig.requests()[0].news().contains("It conflicts with"));
    assert_eq!((rig.read("a.txt"), rig.task("a")["attempts"].clone()), ("both\n".into(), json!(0)));
}

#[test]
fn another_session_lands_what_a_dead_one_had_queued_with_no_request() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"check": format!("{ON_A_TASK}; {}", rig.pause_at("checking"))}})).board(json!(["a"]));
    rig.model(worker(&[MAKE]));
    let first = rig.start(&["run", "--workers", "1"]);
    rig.reach("checking");
    first.kill();
    let second = rig.start(&["run", "--workers", "1"]);
    until("the takeover", || second.err().contains("goes on landing"));
    rig.open("go");
    second.wait().ok();
    assert_eq!(
        (rig.landed_tasks(), rig.requests().len(), rig.task("a")["result"].clone()),
        ("a".into(), 2, json!("Did a."))
    );
}

#[test]
fn a_host_waits_for_anothers_task_and_takes_it_over_at_a_kill() {
    let mut rig = Rig::new();
    rig.board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    rig.model(worker(&[&format!("{MAKE}; mkdir '{}/begun' || exit 0; {}", rig.root.display(), rig.gate("never"))]));
    let first = rig.start(&["run", "--workers", "1"]);
    rig.reach("begun");
    let second = rig.start(&["run", "--workers", "1"]);
    until("the second session", || rig.json(&["sessions"]).as_array().unwrap().len() == 2);
    first.kill();
    second.wait().ok();
    assert_eq!((rig.landed_tasks(), rig.read("a.txt")), ("a b".into(), "a\na\n".into()));
}

#[test]
fn the_persons_gc_during_a_check_loses_nothing() {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"check": format!("{ON_A_TASK}; {}", rig.pause_at("checking"))}})).board(json!(["a"]));
    rig.model(worker(&[MAKE]));
    let host = rig.start(&["run", "--workers", "1"]);
    rig.reach("checking");
    rig.git(&["branch", "-qD", "keepon/a"]);
    rig.git(&["gc", "-q", "--prune=now"]);
    rig.open("go");
    host.wait().ok();
    assert_eq!((rig.read("a.txt"), rig.requests().len()), ("a\n".into(), 2));
}
