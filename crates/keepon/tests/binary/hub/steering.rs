//! Questions, mail, claims, schedules and money across machines.

use std::process::Command;

use serde_json::json;

use super::cluster::Cluster;
use crate::rig::{bash, call, cast, installed, say, script, until, worker};

#[test]
fn a_held_landing_is_approved_from_the_laptop_and_lands_on_another_machine() {
    let Some(mut cluster) = Cluster::new() else { return };
    cluster
        .rig
        .model(worker(&["echo x > {id}.txt"]))
        .settings(json!({"team": {"protect": ["**"]}}))
        .board(json!(["a", "b"]));
    cluster.work("east").wait().exits(4);
    let open = cluster.rig.json(&["approvals"]);
    let [a, b] = [0, 1].map(|place| open[place]["id"].to_string());
    assert_eq!(open[0]["agent"], "worker-1@east");
    cluster.work("west").wait().exits(4).says(&format!("keepon approve {a}"));

    cluster.rig.keepon(&["approve", &a]).ok().says("on east");
    cluster.rig.keepon(&["deny", &b, "--reason", "Not like that."]).ok();
    cluster.rig.keepon(&["approve", &b]).exits(1);
    cluster.work("west").wait().exits(4);
    assert_eq!(cluster.landed(), ["a"]);
    assert!(cluster.rig.requests()[4].heard().contains("Not like that."));
    let open = cluster.rig.json(&["approvals"]);
    assert_eq!((open.as_array().unwrap().len(), &open[0]["agent"]), (1, &json!("worker-1@west")));
}

#[test]
fn a_waiting_host_hears_the_answer_to_its_question() {
    let Some(mut cluster) = Cluster::new() else { return };
    cluster.rig.model(script([bash("echo made > made.txt")]));
    let east = cluster.start("east", &["run", "Do it.", "--mode", "ask", "--on-ask", "wait"]);
    until("the question", || cluster.rig.json(&["approvals"])[0].is_object());
    cluster.rig.keepon(&["approve", &cluster.rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    east.wait().ok();
    assert_eq!(cluster.rig.read(cluster.folder("east").join("made.txt")), "made\n");
    assert_eq!(cluster.rig.json(&["approvals"]), json!([]));
}

#[test]
fn mail_crosses_machines_whole_and_its_answer_comes_back() {
    const TEXT: &str = "a NUL \0, a quote ' and \\u0000 and \u{1F600}";
    let Some(mut cluster) = Cluster::new() else { return };
    let ask = |to| call("send_message", json!({"to": to, "content": TEXT, "expects_reply": true}));
    let plan = call(
        "create_tasks",
        json!({"tasks": [{"id": "t", "subject": "S", "description": TEXT, "blockedBy": ["held"]}]}),
    );
    let lead = script([ask("nobody@west"), plan, ask("worker-1@west"), say("I wait.")]);
    cluster.rig.model(cast([("lead", lead), ("worker", Box::new(|_| say("The answer.")))])).board(json!(["held"]));
    cluster.rig.keepon(&["task", "claim", "held", "--as", "me"]).ok();
    let _west = cluster.start("west", &["serve", "--workers", "1"]);
    until("the host", || cluster.rig.json(&["status"])["agents"][1]["name"] == "worker-1@west");
    cluster.keepon("east", &["run", "Ask."]).ok();

    let (asked, last) = (cluster.rig.requests_of("worker-1"), cluster.rig.requests_of("lead").pop().unwrap());
    let (question, answer) = (&asked[0].events("message")[0], &last.events("message")[0]);
    assert_eq!((asked.len(), question.attribute("from"), question.body), (1, Some("lead@east"), TEXT));
    assert_eq!((answer.attribute("from"), answer.body), (Some("worker-1@west"), "The answer."));
    assert!(last.results()[2].text.contains(answer.attribute("reply_to").unwrap()));
    assert!(last.results()[0].text.contains("lead@west, worker-1@west"));
    assert_eq!(cluster.task("t")["description"], TEXT);

    cluster.rig.keepon(&["send", "--to", "worker-1", "From the laptop."]).ok();
    until("the person's words", || cluster.rig.last_request().news() == "From the laptop.");
}

#[test]
fn each_task_is_claimed_once_by_programs_and_leads_on_any_machine() {
    let Some(mut cluster) = Cluster::new() else { return };
    let claim = |id| call("claim_task", json!({"id": id}));
    cluster.rig.model(script([claim("t0"), claim("t6"), call("complete_task", json!({"id": "t6"}))]));
    cluster.rig.board((0..7).map(|number| format!("t{number}")).collect());
    let machines = ["a", "b", "c", "d", "e", "f"];
    let mut commands = machines.map(|name| cluster.command(name, &["task", "claim", "--as", name, "--json"]));
    let claims = commands.each_mut().map(|command| cluster.rig.spawn(command)).map(|claim| claim.wait().ok().out);
    for (name, claim) in machines.into_iter().zip(claims) {
        let claim: serde_json::Value = serde_json::from_str(&claim).unwrap();
        assert_eq!(cluster.task(claim["id"].as_str().unwrap())["owner"], name);
    }
    cluster.keepon("east", &["run", "Take one."]).ok();
    assert!(cluster.rig.results()[0].contains("is in progress, held by"));
    assert_eq!(
        (&cluster.task("t6")["status"], &cluster.task("t6")["owner"]),
        (&json!("completed"), &json!("lead@east"))
    );
}

/// The same command, on a machine whose clock is off.
fn with_clock(command: &Command, offset: &str) -> Option<Command> {
    let mut shifted = Command::new(installed("faketime")?);
    shifted.args(["--exclude-monotonic", "-f", offset]).arg(command.get_program()).args(command.get_args());
    shifted.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shifted.current_dir(command.get_current_dir()?);
    Some(shifted)
}

#[test]
fn a_durable_schedule_fires_once_and_a_wrong_clock_neither_fires_early_nor_takes_a_task() {
    let Some(mut cluster) = Cluster::new() else { return };
    let wait = cluster.rig.gate("go");
    cluster.rig.model(cast([("worker", worker(&[&wait, "echo $MACHINE > a.txt"]))])).board(json!(["a"]));
    cluster.rig.keepon(&["cron", "add", "--id", "later", "--at", "+2h", "Too early."]).ok();
    let _east = cluster.start("east", &["serve", "--workers", "1"]);
    until("the claim", || cluster.task("a")["owner"] == "worker-1@east");
    let Some(mut ahead) = with_clock(&cluster.command("west", &["serve", "--workers", "1"]), "+5h") else { return };
    let _west = cluster.rig.spawn(&mut ahead);
    until("both hosts", || cluster.rig.json(&["status"])["agents"].as_array().unwrap().len() == 4);

    cluster.rig.keepon(&["cron", "add", "--id", "now", "--at", "+1s", "Fire."]).ok();
    until("the firing", || cluster.rig.json(&["cron", "list"]).as_array().unwrap().len() == 1);
    cluster.rig.open("go");
    until("the landing", || cluster.task("a")["status"] == "completed");
    let firings = || {
        cluster
            .rig
            .requests()
            .iter()
            .flat_map(|request| request.events("scheduled_prompt"))
            .map(|event| event.body.to_owned())
            .collect::<Vec<_>>()
    };
    until("its request", || !firings().is_empty());
    assert_eq!((firings(), cluster.git(&["show", "main:a.txt"])), (vec!["Fire.".into()], "east".into()));
}

#[test]
fn the_budget_is_the_project_s_and_a_higher_one_goes_on() {
    let Some(mut cluster) = Cluster::new() else { return };
    let price = json!({"test/main": {"price": {"input": 10, "output": 0}}});
    cluster
        .rig
        .model(|request| if request.step() < 8 { bash(&format!("echo {}", request.step())) } else { say("done") });
    cluster.rig.settings(json!({"hub": {"max_cost": 0.1}})).run(&[]).exits(2).says("needs a price");
    cluster.rig.settings(json!({"models": price}));
    cluster.keepon("east", &["run", "Go."]).exits(3).says("hub.max_cost");
    let costs: Vec<_> = cluster.rig.requests().iter().map(|request| request.tokens as f64 * 1e-5).collect();
    let (spent, last) = (costs.iter().sum::<f64>(), costs[costs.len() - 1]);
    assert!(spent >= 0.1 && spent - last < 0.1, "{costs:?}");
    cluster.keepon("west", &["run", "Go."]).exits(3);
    assert_eq!(cluster.rig.requests().len(), costs.len());
    assert!((cluster.rig.json(&["status"])["hub"]["cost_usd"].as_f64().unwrap() - spent).abs() < 1e-9);

    cluster.rig.settings(json!({"hub": {"max_cost": 10}}));
    cluster.keepon("east", &["run", "--continue"]).ok();
}
