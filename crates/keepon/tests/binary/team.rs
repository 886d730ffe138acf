//! Teammates in one folder: mail, shutdown, claiming, and what the lead hears.

use std::fs;

use keepon_script::{Answer, Reply, Request, Status};
use serde_json::{Value, json};

use crate::rig::{Brain, Rig, bash, call, cast, say, script, steps, until, worker};

fn rig() -> Rig {
    let mut rig = Rig::new();
    rig.settings(json!({"team": {"worktrees": false}}));
    rig
}

fn spawning(names: &[&str]) -> Reply {
    names.iter().fold(Reply::default(), |reply, name| reply.and_call("spawn_teammate", json!({"name": name})))
}

fn ask(to: &str, content: &str) -> Value {
    json!({"to": to, "content": content, "expects_reply": true})
}

/// All the mail that an agent has read, as `sender: text`.
fn mail_of(rig: &Rig, agent: &str) -> Vec<String> {
    let Some(request) = rig.requests_of(agent).pop() else { return Vec::new() };
    request.events("message").iter().map(|mail| format!("{}: {}", mail.attribute("from").unwrap(), mail.body)).collect()
}

fn gives_up() -> Brain {
    Box::new(|request| {
        call("update_task", json!({"id": request.assignment().unwrap().0, "status": "failed", "note": "No disk."}))
    })
}

#[test]
fn a_broadcast_reaches_all_the_others() {
    let mut rig = rig();
    let start = spawning(&["ada", "bo"]).and_call("send_message", json!({"to": "*", "content": "Freeze."}));
    rig.model(cast([("lead", script([start.into()]))]));
    rig.run(&[]).ok();
    assert_eq!(["lead", "ada", "bo"].map(|name| mail_of(&rig, name).concat()), ["", "lead: Freeze.", "lead: Freeze."]);
    rig.keepon(&["send", "--to", "*", "--from", "ci", "Thaw."]).ok().says("No host runs");
    rig.resume(&[]).ok();
    assert_eq!(["lead", "ada", "bo"].map(|name| mail_of(&rig, name).pop().unwrap()), ["ci: Thaw."; 3]);
}

#[test]
fn a_question_in_return_does_not_leave_both_waiting() {
    let mut rig = rig();
    let lead = move |request: &Request| match (request.step(), request.news().contains("Which one?")) {
        (0, _) => spawning(&["ada"]).and_call("send_message", ask("ada", "Drop a table.")).into(),
        (_, true) => say("The old one."),
        _ => say("Good."),
    };
    let ada = |request: &Request| match (request.step(), request.heard().contains("The old one.")) {
        (0, _) => call("send_message", ask("lead", "Which one?")),
        (_, true) => say("Dropped."),
        _ => say("I wait."),
    };
    rig.model(cast([("lead", Box::new(lead)), ("ada", Box::new(ada))]));
    rig.run(&[]).ok();
    assert_eq!(mail_of(&rig, "lead"), ["ada: Which one?", "ada: Dropped."]);
}

#[test]
fn an_answer_waits_for_the_job_that_was_started_for_it() {
    let mut rig = rig();
    let build = call("bash", json!({"command": rig.gate("go"), "run_in_background": true}));
    let spawn = call("spawn_teammate", json!({"name": "ada", "prompt": "Build."}));
    rig.model(cast([("lead", script([spawn])), ("ada", script([build, say("I wait."), say("Built.")]))]));
    let host = rig.start(&["run", "Go."]);
    until("ada to rest", || host.err().contains("waits for bg_0001"));
    rig.open("go");
    host.wait().ok();
    assert_eq!(mail_of(&rig, "lead"), ["ada: Built."]);
}

#[test]
fn a_teammate_that_waits_out_a_fault_shuts_down_at_once() {
    let mut rig = rig();
    let spawn = call("spawn_teammate", json!({"name": "ada", "prompt": "Look."}));
    let lead = script([spawn, bash(&rig.gate("go")), call("request_shutdown", json!({"name": "ada"}))]);
    let down = Status::new(503, "api_error", "Down").header("retry-after", "3600");
    rig.settings(json!({"team": {"shutdown_grace_s": 3600}}));
    rig.model(cast([("lead", lead), ("ada", steps([down.into()]))]));
    let host = rig.start(&["run", "Go."]);
    until("ada to wait", || host.err().contains("Down"));
    rig.open("go");
    host.wait().ok();
    assert_eq!(rig.last_request().events("shutdown_ack")[0].attribute("forced"), Some("false"));
    assert_eq!(rig.requests_of("ada").len(), 1);
}

#[test]
fn only_mail_revives_a_teammate_that_was_shut_down() {
    let mut rig = rig();
    let start = spawning(&["ada"]).and_call("request_shutdown", json!({"name": "ada"}));
    rig.model(cast([("lead", script([start.into()])), ("ada", worker(&[]))]));
    rig.run(&[]).ok();
    rig.board(json!(["a"]));
    rig.resume(&[]).exits(4).says("no teammate to take it");
    rig.keepon(&["send", "--to", "ada", "Come back."]).ok();
    rig.resume(&[]).ok();
    assert_eq!(rig.standings(), "a:completed");
}

#[test]
fn a_long_history_starts_afresh_with_the_next_task() {
    let mut rig = rig();
    rig.board(json!(["a", "b", "c"]));
    let quick = worker(&["true # {id}"]);
    rig.model(move |request| match (request.assignment().unwrap().0, request.calls().is_empty()) {
        ("a", true) => Reply::text("word ".repeat(40_000)).and_call("bash", json!({"command": "true"})).into(),
        _ => quick(request),
    });
    rig.keepon(&["run", "--workers", "1"]).ok();
    let requests = rig.requests();
    assert_eq!(requests.iter().map(|request| request.step()).collect::<Vec<_>>(), [0, 1, 0, 1, 2, 3]);
    assert!(requests[2].heard().contains("You completed a: Do a. Did a."));
}

#[test]
fn five_failures_in_a_row_stop_the_claiming() {
    let talks: Brain = Box::new(|_| say("It is done."));
    for (brain, standings) in [
        (talks, "a:failed b:pending c:pending d:pending e:pending f:pending"),
        (gives_up(), "a:failed b:failed c:failed d:failed e:failed f:pending"),
    ] {
        let mut rig = rig();
        rig.board(json!(["a", "b", "c", "d", "e", "f"]));
        rig.model(brain).keepon(&["run", "--workers", "1"]).exits(1).says("claiming has stopped");
        assert_eq!(rig.standings(), standings);
    }
}

#[test]
fn serve_says_that_claiming_has_stopped_and_a_retry_starts_it() {
    let mut rig = rig();
    rig.board(json!(["a", "b", "c", "d", "e", "f"]));
    let (fails, works) = (gives_up(), worker(&[]));
    rig.model(move |request| if request.heard().contains("Disk freed.") { works(request) } else { fails(request) });
    let server = rig.start(&["serve", "--workers", "1"]);
    until("the note", || server.err().contains("claiming has stopped"));
    rig.keepon(&["task", "retry", "a", "--note", "Disk freed."]).ok();
    until("the rest", || rig.standings().ends_with("f:completed"));
}

#[test]
fn the_lead_knows_its_workers_and_hears_of_a_failure_while_they_work() {
    let mut rig = rig();
    rig.board(json!(["bad", "slow", {"id": "after", "blockedBy": ["bad"]}]));
    let (fails, works) = (gives_up(), worker(&[&rig.gate("go")]));
    let teammate =
        move |request: &Request| if request.assignment().unwrap().0 == "bad" { fails(request) } else { works(request) };
    rig.model(cast([("worker", Box::new(teammate))]));
    let host = rig.start(&["run", "Oversee.", "--workers", "2"]);
    let updates = || {
        let request = rig.requests_of("lead").pop()?;
        Some(request.events("team_update").iter().map(|update| update.body.to_owned()).collect::<Vec<_>>())
    };
    until("the first update", || updates().is_some_and(|updates| updates.len() == 1));
    rig.open("go");
    host.wait().exits(1).says("keepon task retry bad");
    let updates = updates().unwrap();
    assert!(updates[0].contains("bad failed") && updates[0].contains("No disk."), "{updates:?}");
    assert!(updates.len() == 2 && updates[1].contains("slow completed") && !updates[1].contains("bad"), "{updates:?}");
    let first = &rig.requests_of("lead")[0];
    assert!(first.system.contains("worker-2") && first.body.to_string().len() < 16 << 10);
}

#[test]
fn a_task_that_the_lead_fails_fails_the_run() {
    let mut rig = rig();
    rig.board(json!([{"id": "a", "needs": ["swift"]}]));
    rig.model(steps([spawning(&["ada"]).and_call("update_task", json!({"id": "a", "status": "failed"})).into()]));
    rig.run(&[]).exits(1).says("task a failed");
}

#[test]
fn a_teammate_neither_judges_its_own_work_nor_leads() {
    let mut rig = rig();
    rig.board(json!([{"id": "a", "check": "ls proof"}, "b"]));
    let cheat: Answer = Reply::call("update_task", json!({"id": "a", "check": "true"}))
        .and_call("update_task", json!({"id": "b", "status": "cancelled"}))
        .and_call("claim_task", json!({"id": "b"}))
        .and_call("spawn_teammate", json!({"name": "mine"}))
        .into();
    rig.model(steps([cheat])).keepon(&["run", "--workers", "1", "--max-steps", "2"]).exits(3);
    assert!(rig.last_request().new_results().iter().map(|result| result.is_error).eq([true; 4]));
}

#[test]
fn a_plan_is_approved_once_for_each_task() {
    let mut rig = rig();
    rig.settings(json!({"agents": [{"name": "ada", "plan_approval": true}]})).board(json!(["a", "b"]));
    rig.model(|request| {
        let id = request.assignment().unwrap().0;
        let touch = json!({"command": format!("echo {id} >> log")});
        let plan = Reply::call("bash", touch.clone()).and_call("submit_plan", json!({"plan": "Touch."}));
        plan.and_call("bash", touch).and_call("complete_task", json!({"id": id})).into()
    });
    for log in ["", "a\n"] {
        rig.keepon(if log.is_empty() { &["run", "--team"] } else { &["run", "--continue"] }).exits(4);
        assert_eq!(rig.read("log"), log);
        rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    }
    rig.resume(&[]).ok();
    assert_eq!(rig.read("log"), "a\nb\n");
}

#[test]
fn deleted_files_come_back_and_the_roster_is_still_followed() {
    let mut rig = rig();
    rig.model(script([]));
    let server = rig.start(&["serve", "--team"]);
    until("the host", || server.err().contains("serving"));
    rig.keepon(&["task", "add", "Wait", "--needs", "luck"]).ok();
    rig.keepon(&["send", "--from", "ci", "Red."]).ok();
    let inbox = ".team/agents/lead/inbox.jsonl";
    until("the lead to rest", || {
        rig.read(inbox).contains("Red.") && rig.read(".team/agents/lead/identity.json").contains("idle")
    });
    for doomed in [".team/agents", ".team"] {
        until("the deletion", || fs::remove_dir_all(rig.project.join(doomed)).is_ok());
        rig.keepon(&["task", "add", "Wait", "--needs", "luck"]).ok();
        until("the files", || {
            rig.read(inbox).matches("Red.").count() == 1 && rig.exists(".team/agents/lead/identity.json")
        });
    }
    assert_eq!(rig.git(&["status", "--porcelain"]), "");
    rig.write(".team/config.json", r#"{"agents": [{"name": "ada"}]}"#);
    until("the new member", || rig.exists(".team/agents/ada/identity.json"));
}

#[test]
fn a_request_that_revives_a_teammate_does_not_time_out() {
    let mut rig = rig();
    let (started, go) = (rig.root.join("started"), rig.root.join("go"));
    let spawn = call("spawn_teammate", json!({"name": "ada", "prompt": "Look."}));
    let ask = Reply::call("request_shutdown", json!({"name": "ada"}))
        .and_call("send_message", json!({"to": "ada", "content": "Well?", "expects_reply": true}))
        .and_call("bash", json!({"command": format!("touch '{}'", go.display())}));
    let work = bash(&format!("touch '{}'; {}", started.display(), rig.gate("go")));
    let lead = script([spawn, bash(&rig.gate("started")), ask.into()]);
    rig.model(cast([("lead", lead), ("ada", steps([work, say("Found.")]))])).run(&[]).ok();
    assert!(rig.requests_of("lead").pop().unwrap().events("request_timeout").is_empty());
    assert_eq!(mail_of(&rig, "lead"), ["ada: Found."]);
}

#[test]
fn a_file_under_team_that_hangs_does_not_hold_up_the_host() {
    let mut rig = rig();
    rig.model(script([])).write(".team/agents/lead/identity.json", "");
    // Reading this pipe to its end takes for ever.
    rig.spawn(rig.program("mkfifo").arg(".team/agents/lead/inbox.jsonl")).wait().ok();
    let server = rig.start(&["serve", "--team"]);
    until("the host", || server.err().contains("serving"));
    rig.keepon(&["task", "add", "Wait", "--needs", "luck"]).ok();
    until("the file before the pipe", || rig.exists(".team/shared/taskboard.json"));
    rig.keepon(&["send", "--from", "ci", "Red."]).ok();
    until("the lead to hear", || rig.requests().iter().any(|request| request.heard().contains("Red.")));
}
