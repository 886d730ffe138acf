//! Endings that hold and are heard of, and what one task may cost.

use keepon_script::Request;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, say, steps, until, worker};

const MAKE: &str = "echo {id} > {id}.txt";

fn with_a_phone(rig: &mut Rig, then: &str) {
    let command = format!("{{ cat; echo; }} >> '{}/phone'; {then}", rig.root.display());
    rig.settings(json!({"hooks": {"Notification": [{"hooks": [{"type": "command", "command": command}]}]}}));
}

fn last_call(rig: &Rig) -> Value {
    serde_json::from_str(rig.read("../phone").lines().rfind(|line| !line.is_empty()).unwrap()).unwrap()
}

#[test]
fn each_ending_calls_the_notification_hook_with_the_way_on() {
    // Under `nohup` the program would inherit an ignored SIGHUP. One that is handled here has its default there.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Default::default()).unwrap();
    let mut rig = Rig::new();
    with_a_phone(&mut rig, "true");
    rig.model(steps([bash(&format!("touch begun; {}", rig.gate("never")))]));
    let host = rig.start(&["run", "Work.", "--json"]);
    until("the command", || rig.exists("begun"));
    host.signal(Signal::HUP);
    let result = host.wait().exits(129).says("--continue").events("result").remove(0);
    assert_eq!((&result["status"], &result["exit_code"]), (&json!("stopped"), &json!(129)));
    assert!(last_call(&rig)["message"].as_str().unwrap().contains("keepon run --resume"));
    assert_eq!(last_call(&rig)["notification_type"], "run_stopped");
    rig.resume(&[]).ok();
    assert_eq!(last_call(&rig)["notification_type"], "run_done");
    rig.board(json!([{"id": "a", "needs": ["rare"]}]));
    rig.keepon(&["run", "--team"]).exits(4);
    assert_eq!(last_call(&rig)["notification_type"], "run_blocked");
}

#[test]
fn a_hang_up_that_was_ignored_at_the_start_stays_so() {
    let mut rig = Rig::new();
    rig.model(steps([bash(&format!("touch begun; {}", rig.gate("go")))]));
    let host = rig.spawn(rig.program("bash").args([
        "-c",
        r#"trap '' HUP; exec "$0" run Work."#,
        env!("CARGO_BIN_EXE_keepon"),
    ]));
    until("the command", || rig.exists("begun"));
    host.signal(Signal::HUP);
    rig.open("go");
    host.wait().ok();
}

#[test]
fn a_signal_ends_a_run_whose_last_hook_hangs() {
    let mut rig = Rig::new();
    let gate = rig.gate("go");
    with_a_phone(&mut rig, &gate);
    let host = rig.model(steps([])).start(&["run", "Work."]);
    until("the hook", || rig.exists("../phone"));
    host.signal(Signal::TERM);
    host.wait().ok();
    rig.open("go");
}

#[test]
fn stop_holds_while_a_run_at_its_limit_awaits_a_reply() {
    let mut rig = Rig::new();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let (released, busy) = (std::sync::Mutex::new(released), worker(&["true", "true; true", "true; true; true"]));
    rig.settings(json!({"team": {"worktrees": false}})).board(json!(["a", "b"]));
    rig.model(move |request| {
        if request.agent() == "worker-1" {
            let _ = released.lock().unwrap().recv();
        }
        busy(request)
    });
    let host = rig.start(&["run", "--workers", "2", "--max-steps", "2"]);
    until("the limit", || rig.requests_of("worker-2").len() == 2 && host.err().matches("true; true").count() > 0);
    rig.keepon(&["stop"]).ok();
    host.wait().exits(143);
    drop(release);
}

fn task_of(request: &Request) -> String {
    request.assignment().map(|(id, _)| id.into()).unwrap_or_default()
}

#[test]
fn a_further_attempt_waits_for_another_teammate_and_the_last_gets_the_sessions_model() {
    let mut rig = Rig::new();
    let (slow, sound) = (worker(&[&rig.gate("go"), MAKE]), worker(&[MAKE]));
    rig.settings(json!({"team": {"model": "test/cheap", "max_attempts": 2}})).board(json!(["slow", "hard", "easy"]));
    rig.model(move |request| match task_of(request).as_str() {
        "slow" => slow(request),
        "hard" if request.model == "cheap" => say("I cannot."),
        _ => sound(request),
    });
    let host = rig.start(&["run", "--workers", "2"]);
    until("the task behind the one that is kept back", || rig.task("easy")["status"] == "completed");
    assert_eq!(rig.task("hard")["status"], "pending");
    rig.open("go");
    host.wait().ok();
    let dear: Vec<_> = rig.requests().into_iter().filter(|request| request.model == "main").collect();
    assert!(
        !dear.is_empty()
            && dear.iter().all(|request| (request.agent(), task_of(request)) == ("worker-1", "hard".into()))
    );
}

#[test]
fn a_task_past_its_cost_fails_with_its_work_kept_also_through_a_subagent_and_a_retry_starts_afresh() {
    let mut rig = Rig::new();
    let sound = worker(&[MAKE]);
    rig.settings(
        json!({"limits": {"max_task_cost": 0.05}, "models": {"test/main": {"price": {"input": 3, "output": 15}}}}),
    );
    rig.model(move |request| match request.agent().contains(".sub-") {
        true => bash(&format!("echo {} | tee a.txt", request.step())),
        false if task_of(request) == "a" && !request.heard().contains("Be brief") => {
            call("subagent", json!({"prompt": "Wander."}))
        }
        false => sound(request),
    });
    rig.board(json!(["a", "b"]));
    rig.keepon(&["run", "--workers", "1"]).exits(1).says("limits.max_task_cost");
    let spent = rig.json(&["report"])["cost_by_task"][0]["cost_usd"].as_f64().unwrap();
    assert!((0.05..0.07).contains(&spent) && !rig.git(&["show", "keepon/a:a.txt"]).is_empty(), "{spent}");
    assert_eq!(rig.task("b")["status"], "completed");
    rig.keepon(&["task", "retry", "a", "--note", "Be brief."]).ok();
    rig.resume(&[]).ok();
}
