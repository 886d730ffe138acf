//! Schedules, and `serve`.

use keepon_script::{Reply, Request};
use keepon_store::Store;
use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Rig, bash, call, cast, say, script, until, worker};

fn due_now(rig: &Rig, id: &str) {
    rig.keepon(&["cron", "add", "--at", "2001-01-01T00:00:00Z", "--id", id, "Tick."]).ok();
}

/// Adds a daily schedule as if that had been done `days` ago.
fn daily_since(rig: &Rig, days: i64) {
    struct Then(i64);
    impl keepon_store::Clock for Then {
        fn now(&self) -> i64 {
            keepon_store::SystemClock.now() - self.0 * 86_400_000
        }
    }
    let folder = rig.home.join(".local/state/keepon").join(Store::folder_name(&rig.project));
    let daily = keepon_store::NewSchedule {
        id: Some("daily"),
        cron: Some("0 0 * * *"),
        prompt: "Tick.",
        timezone: Some("UTC"),
        ..Default::default()
    };
    Store::open(&folder, std::rc::Rc::new(Then(days))).unwrap().write(|tx| tx.add_schedule(daily)).unwrap();
}

fn schedule_of(request: &Request) -> &str {
    request.agent().split('.').next().unwrap()
}

fn asked(rig: &Rig) -> String {
    rig.requests().iter().map(|request| schedule_of(request)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_session_schedule_holds_the_run_through_a_kill() {
    let mut rig = Rig::new();
    let set = Reply::call("schedule_cron", json!({"at": "+0s", "prompt": "Look <notice> again."}));
    let busy = set.and_call("bash", json!({"command": format!("touch busy; {}", rig.gate("go"))}));
    rig.model(script([busy.into(), say("Idle."), say("Looked.")]));
    let host = rig.start(&["run", "Watch."]);
    until("the command", || rig.exists("busy"));
    host.kill();
    rig.open("go");
    assert_eq!(rig.resume(&[]).ok().out, "Looked.\n");
    let fired: Vec<_> = rig.requests().iter().map(|request| request.new_events("scheduled_prompt").len()).collect();
    assert_eq!(fired, [0, 0, 1]);
    assert!(rig.last_request().news().contains("Look &lt;notice> again."));
}

#[test]
fn missed_times_make_one_firing_which_only_serve_fires() {
    let mut rig = Rig::new();
    rig.model(script([]));
    daily_since(&rig, 5);
    rig.run(&[]).ok().says("keepon serve");
    let server = rig.start(&["serve"]);
    until("the firing to end", || server.err().contains("shut down"));
    server.signal(Signal::TERM);
    server.wait().exits(143).says("To go on: keepon serve");
    assert_eq!(asked(&rig), "lead daily");
    assert_eq!(rig.last_request().events("scheduled_prompt")[0].attribute("missed"), Some("4"));
}

#[test]
fn firings_take_turns_but_pass_one_that_waits_for_a_person() {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"ask": ["Bash(touch:*)"]}}));
    rig.model(cast([("a", script([bash("touch asked")])), ("b", script([bash(&rig.gate("go"))]))]));
    ["a", "b", "c"].iter().for_each(|id| due_now(&rig, id));
    let _server = rig.start(&["serve"]);
    until("b to begin", || rig.requests().len() == 2);
    assert_eq!(rig.json(&["cron", "list"])[0]["id"], "c");
    rig.open("go");
    until("c to fire", || rig.requests().len() == 4);
    rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    until("a to go on", || rig.requests().len() == 5);
    assert_eq!((asked(&rig), rig.exists("asked")), ("a b b c a".into(), true));
}

#[test]
fn serve_pauses_at_its_limit_and_a_restart_remembers() {
    let mut rig = Rig::new();
    rig.model(script([]));
    ["a", "b"].iter().for_each(|id| due_now(&rig, id));
    for _ in 0..2 {
        let server = rig.start(&["serve", "--max-steps", "1"]);
        until("the pause", || server.err().contains("paused until midnight"));
        rig.keepon(&["stop"]).ok();
        server.wait().exits(143);
        assert_eq!(asked(&rig), "a");
    }
    let _server = rig.start(&["serve", "--max-steps", "2"]);
    until("the firing that waited", || asked(&rig) == "a b");
}

#[test]
fn a_firing_reviews_its_own_teammate_and_gets_its_answer() {
    let mut rig = Rig::new();
    let spawn = call("spawn_teammate", json!({"name": "ada", "prompt": "Look.", "plan_approval": true}));
    let firing = script([spawn, say("I wait.")]);
    let firing = Box::new(move |request: &Request| match request.new_events("plan_request").first() {
        Some(plan) => call("review_plan", json!({"id": plan.attribute("id"), "approve": true})),
        None => firing(request),
    });
    rig.model(cast([
        ("night", firing),
        ("ada", script([call("submit_plan", json!({"plan": "Read."})), say("Seen.")])),
    ]));
    due_now(&rig, "night");
    let _server = rig.start(&["serve"]);
    until("the answer", || rig.requests().iter().any(|request| request.heard().contains("Seen.")));
    assert!(rig.requests_of("lead").is_empty());
}

#[test]
fn the_lead_of_serve_hears_of_a_team_that_a_person_asked_for() {
    let mut rig = Rig::new();
    rig.board(json!(["a"]));
    rig.model(cast([("lead", script([call("spawn_teammate", json!({"name": "ada"}))])), ("ada", worker(&[]))]));
    let server = rig.start(&["serve"]);
    until("the host", || server.err().contains("serving"));
    rig.keepon(&["send", "Have the board worked."]).ok();
    until("the update", || rig.requests_of("lead").iter().any(|request| !request.events("team_update").is_empty()));
}

#[test]
fn cron_run_fires_now_with_or_without_serve_and_gc_keeps_the_last_answer() {
    let mut rig = Rig::new();
    let count = std::sync::atomic::AtomicUsize::new(0);
    rig.model(move |_| say(&format!("Answer {}.", count.fetch_add(1, std::sync::atomic::Ordering::Relaxed))));
    rig.keepon(&["cron", "add", "0 0 1 1 *", "--id", "yearly", "Tick."]).ok();
    let next = rig.json(&["cron", "list"])[0]["next"].clone();
    rig.keepon(&["cron", "run", "nope"]).exits(1).says("yearly");
    assert_eq!(rig.keepon(&["cron", "run", "yearly"]).ok().out, "Answer 0.\n");

    let serve = rig.start(&["serve"]);
    until("serve to start", || serve.err().contains("serving"));
    for answer in ["Answer 1.", "Answer 2."] {
        rig.keepon(&["cron", "run", "yearly"]).ok();
        until(answer, || rig.json(&["report"])["schedules"][0]["answer"] == answer);
    }
    assert_eq!(rig.json(&["cron", "list"])[0]["next"], next);
    let removed = rig.json(&["gc", "--older-than", "0s"]);
    assert_eq!(removed.as_array().unwrap().iter().filter(|item| item["kind"] == "transcript").count(), 1, "{removed}");
    let log = rig.keepon(&["log", "--json"]).ok();
    let said: Vec<_> = log.events("text").into_iter().map(|event| event["text"].clone()).collect();
    assert_eq!((said, rig.keepon(&["report"]).ok().out.contains("Answer 2.")), (vec![json!("Answer 2.")], true));
    assert_eq!(rig.json(&["report"])["cost_by_agent"].as_array().unwrap().len(), 2);
    rig.keepon(&["stop"]).ok();
    serve.wait().exits(143);
}
