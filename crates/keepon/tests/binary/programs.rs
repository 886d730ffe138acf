//! What CI relies on: `--json-schema`, `--settings`, `--append-system-prompt`, and the `result` event.

use keepon_script::Answer;
use serde_json::{Value, json};

use crate::events::expect_to_fit;
use crate::rig::{Ended, Rig, bash, call, cast, in_each_dialect, say, steps, worker};

fn file(rig: &Rig, name: &str, content: impl ToString) -> String {
    rig.write(rig.root.join(name), content.to_string()).to_str().unwrap().into()
}

fn bugs(rig: &Rig) -> String {
    let schema = json!({"type": "object", "properties": {"bugs": {"$ref": "#/$defs/n"}}, "required": ["bugs"],
                        "$defs": {"n": {"type": ["integer", "null"]}}});
    file(rig, "schema.json", format!("\u{feff}{schema:#}").replace('\n', "\r\n"))
}

fn submit(result: Value) -> Answer {
    call("submit_result", result)
}

fn result(ended: Ended) -> Value {
    ended.events("result").pop().unwrap()
}

#[test]
fn a_result_goes_back_until_it_fits_and_is_then_printed_as_it_was_written() {
    in_each_dialect(|mut rig| {
        let fitting = json!({"bugs": null, "More": "3"});
        rig.model(steps([submit(json!({"bugs": "3"})), say("Three."), submit(fitting.clone())]));
        let out = rig.run(&["--json-schema", &bugs(&rig), "--tools", "bash", "--mode", "plan"]).ok().out;
        assert_eq!(out, format!("{fitting}\n"));
        assert!(rig.results()[0].contains("'/bugs'") && rig.last_request().heard().contains("submit_result"));
        assert_eq!(result(rig.resume(&["--json"]).ok())["output"], fitting);
        assert_eq!(rig.requests().len(), 3);
    });
}

#[test]
fn a_result_does_not_outlive_further_work() {
    let mut rig = Rig::new();
    rig.model(steps([submit(json!({"bugs": 1})), bash("touch mended"), say("Mended."), submit(json!({"bugs": 0}))]));
    assert_eq!(rig.run(&["--json-schema", &bugs(&rig), "--check", "test -e mended"]).ok().out, "{\"bugs\":0}\n");
    assert_eq!(rig.resume(&["Again."]).exits(1).says("no result").out, "");
}

#[test]
fn results_that_never_fit_end_the_run() {
    let mut rig = Rig::new();
    rig.model(|request| submit(json!({"bugs": request.step().to_string()})));
    assert_eq!(rig.run(&["--json-schema", &bugs(&rig)]).exits(1).says("did not fit").out, "");
    assert_eq!(rig.requests().len(), 8);
}

#[test]
fn a_schema_that_cannot_be_used_costs_no_request() {
    let mut rig = Rig::new();
    rig.model(steps([]));
    let url = format!("{}/schema", rig.server().base_url(rig.dialect));
    for (schema, cause) in [
        ("{".into(), "not valid JSON"),
        ("[]".into(), "one JSON object"),
        (json!({"type": "thing"}).to_string(), "not a valid JSON Schema"),
        (json!({"type": "array"}).to_string(), "must be \"object\""),
        (json!({"$ref": "#"}).to_string(), "back to itself"),
        (json!({"$ref": "#/$defs/none"}).to_string(), "not found"),
        (json!({"$schema": url}).to_string(), "fetches nothing"),
        (json!({"$defs": {"unused": {"$ref": url}}}).to_string(), "fetches nothing"),
        (json!({"properties": {"default": {"$ref": format!("file://{}", bugs(&rig))}}}).to_string(), "fetches nothing"),
    ] {
        rig.run(&["--json-schema", &file(&rig, "wrong.json", schema)]).exits(2).says(cause);
    }
    rig.run(&["--json-schema", "{\"type\": \"object\"}"]).exits(2).says("in a file");
    rig.keepon(&["serve", "--json-schema", &bugs(&rig)]).exits(2).says("`keepon run`");
    assert!(rig.requests().is_empty() && rig.json(&["sessions"]) == json!([]));
}

#[test]
fn a_failed_start_prints_one_result_event() {
    let rig = Rig::new();
    for (flags, cause) in [
        (&["--json"][..], "no model key"),
        (&["--json", "--mode", "wild"], "not a mode"),
        (&["--settings", "none.json", "--json"], "cannot read"),
        (&["--json", "--resume", "none"], "no session"),
    ] {
        let event: Value = serde_json::from_str(&rig.run(flags).exits(2).says(cause).out).unwrap();
        assert!(event["exit_code"] == 2 && event["reason"].as_str().unwrap().contains(cause), "{event}");
        expect_to_fit(&[event]);
    }
    assert_eq!(rig.run(&[]).exits(2).out, "");
}

#[test]
fn the_files_are_those_of_tools_commands_and_landed_tasks() {
    let mut rig = Rig::new();
    rig.write("the person's", "");
    rig.write("old", "");
    rig.settings(json!({"permissions": {"mode": "bypass"}}));
    let lead = steps([call("write_file", json!({"path": "src/a", "content": "a"})), bash("rm old; touch 'b c'")]);
    rig.model(cast([("lead", lead), ("worker", worker(&["echo > {id}"]))])).board(json!(["t"]));
    assert_eq!(result(rig.run(&["--json"]).ok())["files"], json!(["b c", "old", "src/a"]));
    assert_eq!(result(rig.resume(&["--json", "--workers", "1"]).ok())["files"], json!(["b c", "old", "src/a", "t"]));
    assert_eq!(result(rig.run(&["--json"]).ok())["files"], json!([]));
}

#[test]
fn given_settings_are_trusted_win_and_stay_with_the_session() {
    let mut rig = Rig::new();
    rig.write(".team/config.json", json!({"model": "test/project", "agents": [{"name": "ann"}]}).to_string());
    let given = json!({"model": "test/given", "env": {"WORD": "hello"}, "agents": [{"name": "bo"}]});
    rig.write("ci.json", format!("\u{feff}{given}\r\n"));
    rig.model(steps([bash("echo $WORD")])).run(&["--settings", "ci.json", "--team"]).ok();
    assert!(rig.results()[0].contains("hello"));
    rig.resume(&["More."]).ok();
    assert!(rig.requests().iter().all(|request| request.model == "given"));
    let agents = rig.json(&["status"])["agents"].to_string();
    assert!(agents.contains("\"bo\"") && !agents.contains("\"ann\""), "{agents}");

    rig.write("ci.json", r#"{"modle": "a"}"#);
    rig.resume(&[]).exits(2).says("ci.json").says("model");
    std::fs::remove_file(rig.project.join("ci.json")).unwrap();
    rig.resume(&[]).exits(2).says("--settings");
}

#[test]
fn neither_an_agent_nor_an_untrusted_project_widens_the_given_settings() {
    let mut rig = Rig::new();
    let given = json!({"permissions": {"mode": "auto"}}).to_string();
    rig.write("ci.json", &given);
    rig.model(steps([call("edit_file", json!({"path": "ci.json", "old_text": "auto", "new_text": "bypass"}))]));
    rig.run(&["--settings", "ci.json"]).exits(4);
    assert_eq!(rig.read("ci.json"), given);

    rig.write("ci.json", json!({"permissions": {"hosts": ["a.invalid"]}}).to_string());
    rig.write(".team/config.json", json!({"permissions": {"hosts": ["b.invalid"]}}).to_string());
    rig.run(&["--settings", "ci.json"]).ok().says("keepon trust");
}

#[test]
fn appended_words_end_the_prompt_of_every_agent() {
    let mut rig = Rig::new();
    rig.model(cast([("lead.", steps([])), ("lead", steps([call("subagent", json!({"prompt": "Look."}))]))]));
    rig.run(&["--append-system-prompt", "Answer in Dutch."]).ok();
    rig.resume(&["More."]).ok();
    assert_eq!(rig.requests().iter().filter(|request| request.system.ends_with("Answer in Dutch.")).count(), 4);
    rig.resume(&["More.", "--append-system-prompt", "Be brief."]).ok();
    assert!(rig.last_request().system.ends_with("Be brief.") && !rig.last_request().system.contains("Dutch"));
}
