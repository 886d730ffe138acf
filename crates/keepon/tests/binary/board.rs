//! The board, from the command line and through a lead's tools.

use keepon_script::Reply;
use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, say, steps};

impl Rig {
    /// Each task as `id:status`, oldest first.
    pub fn standings(&self) -> String {
        let word = |task: &Value| format!("{}:{}", task["id"].as_str().unwrap(), task["status"].as_str().unwrap());
        self.json(&["task", "list"]).as_array().unwrap().iter().map(word).collect::<Vec<_>>().join(" ")
    }

    pub fn task(&self, id: &str) -> Value {
        self.json(&["task", "show", id])
    }
}

#[test]
fn another_program_works_the_board_by_priority_and_age() {
    let rig = Rig::new();
    rig.board(json!(["old", {"id": "last", "blockedBy": ["old"], "priority": 9}, {"id": "urgent", "priority": 1}]));
    rig.keepon(&["task", "claim", "last", "--as", "ci"]).exits(1).says("old");
    let next = || rig.json(&["task", "claim", "--as", "ci"])["id"].clone();
    assert_eq!([next(), next()], ["urgent", "old"]);
    rig.keepon(&["task", "claim", "--as", "ci"]).exits(1).says("no task is ready");
    rig.keepon(&["task", "done", "old", "--as", "bot"]).exits(1).says("held by ci");
    assert!(rig.keepon(&["task", "done", "old", "--result", "Fine."]).ok().out.contains("Now ready: last"));
    assert_eq!(rig.task("old")["result"], "Fine.");
}

#[test]
fn racing_processes_each_get_a_task_of_their_own() {
    let rig = Rig::new();
    rig.board(json!(["a", "b", "c", "d", "e"]));
    let racers: Vec<_> = (0..8).map(|_| rig.start(&["task", "claim", "--as", "racer", "--json"])).collect();
    let winners = racers.into_iter().map(|racer| racer.wait()).filter(|ended| ended.code == 0);
    let mut won: Vec<_> =
        winners.map(|ended| serde_json::from_str::<Value>(&ended.out).unwrap()["id"].clone()).collect();
    won.sort_by_key(Value::to_string);
    assert_eq!(won, ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_wrong_change_is_refused_by_name_and_stores_nothing() {
    let rig = Rig::new();
    rig.board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    rig.write("half.json", r#"[{"id": "fine", "subject": "x"}, {"subject": "y", "blockedBy": ["ghost"]}]"#);
    let before = rig.json(&["task", "list"]);
    for (args, named) in [
        (&["add", "Again", "--id", "a"][..], "`a` is in use"),
        (&["add", "Odd", "--id", "a..b"], "a..b"),
        (&["add", " "], "no subject"),
        (&["edit", "a", "--blocked-by", "b"], "cycle"),
        (&["import", "half.json"], "ghost"),
        (&["retry", "a"], "pending"),
        (&["done", "b"], "blocked by a"),
        (&["cancel", "nothing"], "`nothing`"),
    ] {
        rig.keepon(&[&["task"], args].concat()).exits(1).says(named);
    }
    assert_eq!(rig.json(&["task", "list"]), before);
}

#[test]
fn a_person_completes_a_task_only_past_its_check() {
    let rig = Rig::new();
    rig.board(json!([{"id": "a", "check": "cat proof"}]));
    rig.keepon(&["task", "done", "a"]).exits(1).says("proof: No such file");
    rig.write("proof", "");
    rig.keepon(&["task", "done", "a"]).ok();
    assert_eq!(rig.task("a")["checked"], true);
}

#[test]
fn an_exported_board_comes_back_the_same() {
    let (from, to) = (Rig::new(), Rig::new());
    from.board(
        json!(["z", {"id": "任务", "blockedBy": ["z"], "needs": ["sql"], "check": "true", "priority": -2}, "a"]),
    );
    from.keepon(&["task", "cancel", "a", "--note", "Not now."]).ok();
    from.keepon(&["task", "export", to.project.join(".tasks").to_str().unwrap()]).ok();
    for added in ["3 tasks", "0 tasks"] {
        assert!(to.keepon(&["task", "import", ".tasks"]).ok().out.contains(added));
    }
    assert_eq!(to.json(&["task", "list"]), from.json(&["task", "list"]));
}

#[test]
fn a_lead_plans_claims_and_completes() {
    let mut rig = Rig::new();
    let plan = json!({"tasks": [{"id": 2, "subject": "Use", "blockedBy": [1]}, {"id": 1, "subject": "Make", "check": "ls made"}]});
    let (claim, complete) = (|id| call("claim_task", json!({"id": id})), || call("complete_task", json!({"id": 1})));
    rig.model(steps([
        call("create_tasks", plan),
        claim(2),
        complete(),
        claim(1),
        complete(),
        bash("touch made"),
        complete(),
    ]));
    rig.run(&[]).ok();
    let request = rig.last_request();
    let results = request.results();
    let refused: Vec<_> = results.iter().map(|result| result.is_error).collect();
    assert_eq!(refused, [false, true, true, false, true, false, false]);
    assert!(results[4].text.contains("ls made") && results[6].text.contains("Now ready: 2"), "{results:?}");
    assert_eq!(rig.standings(), "2:pending 1:completed");
    let mirrored: Value = serde_json::from_str(&rig.read(".team/shared/taskboard.json")).unwrap();
    assert_eq!(mirrored["tasks"], rig.json(&["task", "list"]));
}

#[test]
fn a_new_lead_hears_of_open_tasks_and_takes_one_from_an_ended_session() {
    let mut rig = Rig::new();
    rig.board(json!(["a", "b"]));
    rig.write(".tasks/x.json", "{}");
    let claim = || Reply::call("claim_task", json!({"id": "a"}));
    rig.model(steps([claim().into(), say("Later."), claim().and_call("complete_task", json!({"id": "a"})).into()]));
    rig.run(&[]).ok().says("keepon task import .tasks");
    assert!(!rig.run(&[]).ok().err.contains("import"), "the hint came twice");
    assert!(rig.last_request().heard().contains("2 open task"));
    assert_eq!(rig.standings(), "a:completed b:pending");
}

#[test]
fn a_lead_cannot_drop_the_check_of_its_own_task() {
    let mut rig = Rig::new();
    rig.board(json!([{"id": "a", "check": "false"}]));
    let calls = [("claim_task", None), ("update_task", Some("")), ("complete_task", None)]
        .map(|(tool, check)| call(tool, json!({"id": "a", "check": check})));
    rig.model(steps(calls)).run(&[]).ok();
    assert!(rig.results()[1].contains("not yours to change"));
    assert_eq!(rig.json(&["task", "show", "a"])["status"], "in_progress");
}
