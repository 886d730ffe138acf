//! Work, checks and landings across machines, and what a machine that dies, freezes or is cut off leaves.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::cluster::Cluster;
use super::wire::Wire;
use crate::rig::{bash, call, say, script, until, worker};

const SIGN: &str = "echo $MACHINE > {id}.txt";

#[test]
fn a_machine_checks_another_s_candidates_and_the_laptop_sees_the_whole_night() {
    let Some(mut cluster) = Cluster::new() else { return };
    let (log, checks) = (cluster.rig.root.join("checks"), cluster.rig.gate("checks may end"));
    let check = format!("[ -e a.txt ] || [ -e b.txt ] || exit 0; echo $MACHINE >> '{}'; {checks}", log.display());
    cluster.rig.model(worker(&[SIGN])).settings(json!({"team": {"check": check, "parallel_checks": 1}}));
    cluster.rig.board(json!(["a", "b", {"id": "last", "blockedBy": ["a", "b"], "needs": ["nothing special"]}]));
    let east = cluster.start("east", &["run", "--workers", "2"]);
    until("both tasks to be in line", || cluster.rig.json(&["status"])["landing"][1]["place"] == 2);
    let west = cluster.work("west");
    until("a check on each machine", || cluster.rig.read(&log).lines().count() == 2);
    assert_eq!(cluster.rig.read(&log), "east\nwest\n");
    let agents = cluster.rig.json(&["status"])["agents"].clone();
    assert_eq!((&agents[1]["name"], &agents[1]["machine"]), (&json!("worker-1@east"), &json!("east")));

    cluster.rig.open("checks may end");
    [east, west].into_iter().for_each(|run| drop(run.wait().ok()));
    assert_eq!((cluster.landed().len(), cluster.landed().pop().unwrap()), (3, "last".into()));
    assert_eq!(cluster.rig.read(&log).lines().count(), 3, "a tree was checked twice");
    assert_eq!(cluster.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert!(cluster.folder("west").join("last.txt").exists() || cluster.folder("east").join("last.txt").exists());

    let report = cluster.rig.json(&["report"]);
    assert_eq!((report["landed"].as_array().unwrap().len(), report["hosts"].as_array().unwrap().len()), (3, 2));
    assert_eq!(
        (&report["landed"][0]["checked"], &report["landed"][0]["files"][0]["path"]),
        (&json!(true), &json!("a.txt"))
    );
    assert!(cluster.rig.keepon(&["task", "diff", "a"]).ok().out.contains("+east"));
    cluster.rig.keepon(&["task", "reject", "last"]).ok();
    assert_eq!(cluster.git(&["ls-tree", "--name-only", "main"]), "a.txt\nb.txt");
}

#[test]
fn a_check_that_fails_only_on_another_machine_refuses_no_task() {
    let Some(mut cluster) = Cluster::new() else { return };
    let check =
        format!("[ -e a.txt ] || [ -e b.txt ] || exit 0; [ $MACHINE = east ] || exit 1; {}", cluster.rig.gate("go"));
    cluster.rig.model(worker(&[SIGN])).settings(json!({"team": {"check": check, "parallel_checks": 1}}));
    cluster.rig.board(json!(["a", "b"]));
    let east = cluster.start("east", &["run", "--workers", "2"]);
    until("both tasks to be in line", || cluster.rig.json(&["status"])["landing"][1]["place"] == 2);
    let west = cluster.work("west");
    until("the other machine's verdict", || {
        cluster.database.sql("SELECT count(*) FROM keepon.records WHERE kind = 'check' AND body LIKE '%failed%'") == "1"
    });
    cluster.rig.open("go");
    [east, west].into_iter().for_each(|run| drop(run.wait().ok()));
    assert_eq!((cluster.landed().len(), cluster.rig.requests().len()), (2, 4));
}

#[test]
fn what_a_dead_machine_had_handed_in_lands_with_no_model_call() {
    let Some(mut cluster) = Cluster::new() else { return };
    let check = format!("[ $MACHINE = west ] || {}", cluster.rig.gate("never"));
    cluster.rig.model(worker(&[SIGN])).settings(json!({"team": {"check": check}})).board(json!(["a"]));
    let east = cluster.work("east");
    until("the task to be in line", || cluster.task("a")["queue_place"] == 1);
    east.kill();
    cluster.database.let_leases_run_out("east");
    cluster.work("west").wait().ok().says("taken over from worker-1@east");
    assert_eq!((cluster.git(&["show", "main:a.txt"]), cluster.rig.requests().len()), ("east".into(), 2));

    cluster.keepon("east", &["run", "--continue"]).ok();
    assert_eq!(cluster.landed(), ["a"]);
}

#[test]
fn a_run_waits_for_a_task_that_another_machine_has_yet_to_take_up() {
    let Some(mut cluster) = Cluster::new() else { return };
    let check = format!("[ $MACHINE = west ] || {}", cluster.rig.gate("never"));
    cluster.rig.model(worker(&[SIGN])).settings(json!({"team": {"check": check}})).board(json!(["a"]));
    let host = |machine: &str, field: &str| {
        let of_machine = format!("kind = 'host' AND body::json ->> 'machine' = '{machine}'");
        cluster.database.sql(&format!("SELECT {field} FROM keepon.records WHERE {of_machine}"))
    };
    let (east, north) = (cluster.work("east"), cluster.start("north", &["serve"]));
    until("both hosts", || cluster.task("a")["queue_place"] == 1 && !host("north", "key").is_empty());
    east.kill();
    north.signal(Signal::STOP);
    cluster.database.let_leases_run_out("east");
    // The hub has just leased the task to north, whose summary still says that it is idle.
    cluster.database.sql(&format!(
        "UPDATE keepon.projects SET version = version + 1;
         UPDATE keepon.records SET holder = '{}', machine = 'north', version = (SELECT version FROM keepon.projects)
         WHERE (kind, key) = ('task', 'a')",
        host("north", "key")
    ));
    let west = cluster.work("west");
    until("west to have nothing to do", || host("west", "body::json ->> 'is_moving'") == "false");
    cluster.rig.board(json!(["b"]));
    until("west to take the other task", || cluster.task("b")["status"] != "pending");
    cluster.database.let_leases_run_out("north");
    west.wait().ok();
    assert_eq!(cluster.landed().len(), 2);
}

#[test]
fn a_task_that_fails_on_one_machine_fails_the_run_on_all() {
    let Some(mut cluster) = Cluster::new() else { return };
    let work = format!("echo half > a.txt; {}", cluster.rig.gate("both run"));
    cluster
        .rig
        .model(script([bash(&work), call("update_task", json!({"id": "a", "status": "failed"}))]))
        .board(json!(["a"]));
    let east = cluster.work("east");
    until("the claim", || cluster.task("a")["status"] == "in_progress");
    let west = cluster.work("west");
    until("both hosts", || cluster.rig.json(&["status"])["agents"].as_array().unwrap().len() == 4);
    cluster.rig.open("both run");
    east.wait().exits(1);
    west.wait().exits(1).says("task a failed").says("the branch keepon/a of east");
    cluster.work("north").wait().ok();
}

#[test]
fn a_stopped_machine_leaves_its_work_so_far_to_the_next() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = format!("[ $MACHINE = west ] || {}", cluster.rig.gate("never"));
    cluster.rig.model(worker(&["echo $MACHINE >> a.txt", &wait])).board(json!(["a"]));
    let east = cluster.work("east");
    until("the second command", || cluster.rig.requests().len() == 2);
    east.signal(Signal::TERM);
    east.wait().exits(143);
    assert!(cluster.rig.keepon(&["task", "diff", "a"]).ok().out.contains("+east"));
    cluster.work("west").wait().ok();
    assert_eq!(cluster.git(&["show", "main:a.txt"]), "east\nwest");
}

#[test]
fn a_database_that_is_lost_in_mid_run_is_filled_again_and_no_work_is_done_twice() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = cluster.rig.gate("lost");
    cluster.rig.model(worker(&[&wait, SIGN])).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let east = cluster.work("east");
    until("the claim", || cluster.task("a")["status"] == "in_progress" && !cluster.rig.requests().is_empty());
    cluster.database.sql("DELETE FROM keepon.projects");
    cluster.rig.keepon(&["task", "list"]).ok().says("the hub has lost what it had");
    cluster.rig.open("lost");
    east.wait().ok();
    assert_eq!((cluster.landed().len(), cluster.rig.requests().len()), (2, 6));
    assert_eq!(cluster.task("b")["status"], "completed");
}

#[test]
fn a_machine_that_is_cut_off_finishes_its_work_and_lands_none_that_it_has_lost() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = format!("[ $MACHINE = west ] || {}", cluster.rig.gate("cut"));
    cluster.rig.model(worker(&[&wait, SIGN])).board(json!(["a"]));
    let wire = Wire::to(cluster.database.port);
    let east = cluster
        .rig
        .spawn(cluster.command("east", &["run", "--workers", "1"]).env("KEEPON_HUB", cluster.database.url(wire.port)));
    until("the claim", || cluster.task("a")["status"] == "in_progress");
    wire.cut();
    cluster.rig.open("cut");
    let is_pushed = || !cluster.git(&["for-each-ref", "refs/keepon-hub"]).is_empty();
    until("the work to be handed in", || is_pushed() && east.err().contains("Nothing is claimed or landed"));
    assert_eq!(cluster.landed(), [""; 0]);

    cluster.database.let_leases_run_out("east");
    cluster.work("west").wait().ok();
    wire.mend();
    east.wait().ok().says("task a has gone to west");
    assert_eq!((cluster.landed(), cluster.git(&["show", "main:a.txt"])), (vec!["a".into()], "west".into()));
    let kept = cluster.rig.git(&["-C", cluster.folder("east").to_str().unwrap(), "show", "keepon/a:a.txt"]);
    assert_eq!(kept, "east");
}

#[test]
fn a_landing_that_the_hub_has_confirmed_is_finished_by_the_next_holder_as_the_same_commit() {
    let Some(mut cluster) = Cluster::new() else { return };
    let (hook, held) = (cluster.remote.join("hooks/pre-receive"), cluster.rig.root.join("held"));
    let hold =
        format!("[ $MACHINE = east ] && grep refs/heads/main > '{}' && {}", held.display(), cluster.rig.gate("late"));
    cluster.rig.write(&hook, format!("#!/bin/sh\n{hold}\nexit 0\n"));
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    cluster.rig.model(worker(&[SIGN])).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let east = cluster.work("east");
    until("the push to begin", || cluster.rig.read(&held).contains("main"));
    east.signal(Signal::STOP);
    cluster.database.let_leases_run_out("east");
    cluster.work("west").wait().ok();
    let planned = cluster.rig.read(&held);
    cluster.rig.open("late");
    east.signal(Signal::CONT);
    east.wait().ok();
    assert_eq!(cluster.landed(), ["a", "b"]);
    assert_eq!(planned.split(' ').nth(1).unwrap(), cluster.task("a")["commit"]);
}

#[test]
fn a_remote_that_is_away_holds_the_run_and_one_that_refuses_ends_it_blocked() {
    let Some(mut cluster) = Cluster::new() else { return };
    let (wait, away, hook) =
        (cluster.rig.gate("away"), cluster.rig.root.join("away.git"), cluster.remote.join("hooks/pre-receive"));
    cluster.rig.write(&hook, "#!/bin/sh\ngrep -q refs/heads/main || exit 0\necho PROTECTED >&2; exit 1\n");
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    cluster.rig.model(worker(&[&wait, SIGN])).board(json!(["a"]));
    let east = cluster.work("east");
    until("the first request", || !cluster.rig.requests().is_empty());
    fs::rename(&cluster.remote, &away).unwrap();
    cluster.rig.open("away");
    until("word of the remote", || east.err().contains("the git remote is away"));
    fs::rename(&away, &cluster.remote).unwrap();
    east.wait().exits(4).says("PROTECTED");

    fs::remove_file(hook).unwrap();
    cluster.work("west").wait().ok();
    assert_eq!((cluster.landed(), cluster.rig.requests().len()), (vec!["a".into()], 3));
}

#[test]
fn a_task_that_is_completed_elsewhere_under_its_holder_frees_what_waits_for_it() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = format!("[ {{id}} = b ] || {}", cluster.rig.gate("never"));
    let work = worker(&[&wait, SIGN]);
    cluster.rig.model(
        move |request| if request.news().ends_with("</task_withdrawn>") { say("I stop.") } else { work(request) },
    );
    cluster.rig.board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let east = cluster.work("east");
    until("the claim", || cluster.task("a")["status"] == "in_progress" && !cluster.rig.requests().is_empty());
    cluster.rig.keepon(&["task", "done", "a"]).ok();
    east.wait().ok();
    assert_eq!(cluster.landed(), ["b"]);
}

#[test]
fn a_task_that_is_cancelled_elsewhere_is_withdrawn_and_an_edit_reaches_its_holder() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = cluster.rig.gate("edited");
    cluster.rig.model(move |request| match request.step() {
        0 => bash(&format!("echo kept > a.txt; {wait}")),
        1 => call("bash", json!({"command": "sleep 600"})),
        _ => say("I stop."),
    });
    cluster.rig.board(json!(["a"]));
    let east = cluster.work("east");
    until("the claim", || cluster.task("a")["owner"] == "worker-1@east");
    cluster.rig.keepon(&["task", "retry", "a"]).exits(1).says("worker-1@east is working on");
    cluster.rig.keepon(&["task", "edit", "a", "--note", "Mind the gap."]).ok();
    cluster.keepon("east", &["task", "list"]).ok();
    cluster.rig.open("edited");
    until("the second request", || cluster.rig.requests().len() == 2);
    assert!(cluster.rig.last_request().news().contains("Mind the gap."));

    cluster.rig.keepon(&["task", "cancel", "a"]).ok();
    east.wait().ok();
    assert_eq!(cluster.rig.last_request().events("task_withdrawn").len(), 1);
    assert!(cluster.rig.keepon(&["task", "diff", "a"]).ok().out.contains("+kept"));
}
