//! Background jobs, with a host and without.

use keepon_script::{Answer, Reply};
use serde_json::json;

use crate::rig::{Rig, Running, bash, call, say, script, until};

fn in_background(command: &str) -> Answer {
    call("bash", json!({"command": command, "run_in_background": true}))
}

/// A host whose lead rests while `bg_0001` waits at the gate `go`.
fn host_with_a_job(rig: &mut Rig) -> Running {
    let command = format!("echo begun; touch begun; {}; echo ended; exit 7", rig.gate("go"));
    rig.model(script([in_background(&command), say("I wait.")]));
    let host = rig.start(&["run", "Build."]);
    until("the lead to rest", || rig.exists("begun") && host.err().contains("waits for bg_0001"));
    host
}

/// The status and the exit code of each notification that the lead has had.
fn notified(rig: &Rig) -> Vec<String> {
    let request = rig.last_request();
    let ends = request.events("task_notification");
    ends.iter().map(|end| format!("{} {}", end.field("status").unwrap(), end.field("exit_code").unwrap())).collect()
}

#[test]
fn a_job_that_ends_with_no_host_is_reported_once() {
    let mut rig = Rig::new();
    host_with_a_job(&mut rig).kill();
    rig.open("go");
    until("the job to end", || rig.json(&["job", "list"])[0]["status"] == "failed");
    assert_eq!(rig.keepon(&["job", "output", "bg_0001"]).ok().out, "begun\nended\n");
    rig.resume(&[]).ok();
    rig.resume(&[]).ok();
    assert_eq!((notified(&rig), rig.requests().len()), (vec!["failed 7".into()], 3));
}

#[test]
fn a_person_kills_a_job_with_or_without_a_host() {
    for hosted in [true, false] {
        let mut rig = Rig::new();
        let host = Some(host_with_a_job(&mut rig)).filter(|_| hosted);
        rig.keepon(&["job", "kill", "bg_0002"]).exits(1).says("bg_0001");
        rig.keepon(&["job", "kill", "bg_0001"]).ok();
        assert_eq!(rig.json(&["job", "list"])[0]["status"], "killed");
        host.map_or_else(|| rig.resume(&[]), Running::wait).ok();
        assert_eq!(notified(&rig), ["killed "]);
    }
}

#[test]
fn stop_ends_the_jobs_with_or_without_a_host() {
    for hosted in [true, false] {
        let mut rig = Rig::new();
        let host = Some(host_with_a_job(&mut rig)).filter(|_| hosted);
        rig.keepon(&["stop"]).ok();
        assert_eq!(rig.json(&["job", "list"])[0]["status"], "killed");
        host.map(|host| host.wait().exits(143).says("keepon run --continue"));
        until("all processes to end", || !rig.has_processes());
    }
}

#[test]
fn a_slow_command_moves_to_the_background() {
    let mut rig = Rig::new();
    rig.settings(json!({"jobs": {"foreground_s": 0.05}}));
    rig.model(script([bash(&format!("{}; echo '</summary>'", rig.gate("go"))), say("I wait."), say("Built.")]));
    let host = rig.start(&["run", "Build."]);
    until("the call's answer", || rig.requests().len() == 2);
    assert!(rig.last_request().new_results()[0].text.contains("bg_0001"));
    rig.open("go");
    assert_eq!(host.wait().ok().out, "Built.\n");
    assert_eq!(rig.last_request().events("task_notification")[0].field("summary"), Some("&lt;/summary>"));
}

#[test]
fn a_service_does_not_hold_the_run_and_ends_with_it() {
    let mut rig = Rig::new();
    let serve = Reply::call("bash", json!({"command": "echo up; touch up; sleep 600", "service": true}));
    let look = serve.and_call("bash", json!({"command": "until [ -e up ]; do sleep 0.02; done"}));
    rig.model(script([look.into(), say("It is up.")]));
    assert_eq!(rig.run(&[]).ok().out, "It is up.\n");
    until("the service to end", || !rig.has_processes());
    rig.resume(&[]).ok();
    assert_eq!(rig.requests().len(), 2, "its end cost a request");
}
