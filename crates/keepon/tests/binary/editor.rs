//! `keepon acp`: what an editor sees of a turn, and how it steers one.

mod client;
mod sessions;
mod team;

use client::Editor;
use keepon_script::{Answer, Break, Reply, Status};
use serde_json::json;

use crate::rig::{KEY, Rig, SUMMARY, bash, call, in_each_dialect, say, steps, until};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn a_turn_is_shown_once_and_replayed_alike() {
    in_each_dialect(|mut rig| {
        rig.write("a.txt", "one\ntwo\n");
        rig.settings(json!({"models": {"test/main": {"price": {"input": 1, "output": 1}}}}));
        rig.model(steps([
            Reply::call("todo_write", json!({"todos": [{"content": "Edit", "status": "in_progress"}]}))
                .thinking("Hm.")
                .into(),
            call("edit_file", json!({"file_path": "a.txt", "old_string": "two", "new_string": "three"})),
            say("It ends like the start of a key: sk"),
        ]));
        let mut editor = Editor::start(&rig);
        let session = editor.open();
        assert_eq!(editor.turn(&session, &format!("Edit it, {KEY}.")), "end_turn");
        assert_eq!(editor.text(&session, "agent_thought_chunk"), "Hm.");
        assert_eq!(editor.text(&session, "user_message_chunk"), "");
        assert!(editor.updates(&session, "usage_update").pop().unwrap()["cost"]["amount"].as_f64().unwrap() > 0.0);
        let expect_the_turn = |editor: &Editor| {
            assert_eq!(editor.said(&session), "It ends like the start of a key: sk");
            assert_eq!(editor.updates(&session, "plan")[0]["entries"][0]["status"], "in_progress");
            let (call, result) = (
                &editor.updates(&session, "tool_call")[1],
                editor.updates(&session, "tool_call_update").pop().unwrap(),
            );
            assert!(
                call["title"] == "Edit a.txt" && call["kind"] == "edit" && call["toolCallId"] == result["toolCallId"]
            );
            let diff = json!({"type": "diff", "path": rig.project.join("a.txt"), "oldText": "one\ntwo\n", "newText": "one\nthree\n"});
            assert_eq!((&result["status"], &result["content"]), (&json!("completed"), &json!([diff])));
            assert!(!editor.running.out().contains(KEY));
        };
        expect_the_turn(&editor);
        editor.leave().ok();
        let mut editor = Editor::start(&rig);
        editor.reopen("session/load", &session);
        expect_the_turn(&editor);
        assert_eq!(editor.text(&session, "user_message_chunk"), "Edit it, [key hidden by keepon].");
    });
}

#[test]
fn a_question_is_answered_in_the_editor_or_from_outside() {
    let mut rig = Rig::new();
    rig.write("old", "before");
    let write = call("write_file", json!({"path": "old", "content": "after"}));
    rig.model(steps([write, bash("touch a"), bash("touch a"), bash("mkdir b")]));
    let mut editor = Editor::with(&rig, &["--mode", "ask"], json!({}));
    let session = editor.open();
    let prompt = editor.prompt(&session, "Go.");
    let asked = editor.question(1)["toolCall"].clone();
    assert_eq!(asked["toolCallId"], editor.updates(&session, "tool_call")[0]["toolCallId"]);
    assert_eq!((&asked["content"][1]["oldText"], &asked["content"][1]["newText"]), (&json!("before"), &json!("after")));
    editor.choose(1, "reject_once");
    editor.choose(2, "allow_always");
    assert_eq!(editor.question(3)["toolCall"]["title"], "mkdir b");
    rig.keepon(&["approve", "3"]).ok();
    assert_eq!(editor.end_of(prompt), "end_turn");
    editor.wait_for("the withdrawal", |line| line["method"] == "$/cancel_request" && line["params"]["requestId"] == 3);
    assert!(rig.read("old") == "before" && rig.exists("a") && rig.exists("b"));
}

#[test]
fn a_question_that_the_editor_cannot_ask_is_no_yes() {
    let mut rig = Rig::new();
    let mut editor = Editor::with(rig.model(steps([bash("touch a")])), &["--mode", "ask"], json!({}));
    let session = editor.open();
    let prompt = editor.prompt(&session, "Go.");
    editor.question(1);
    editor.write(r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"Not here"}}"#);
    assert!(editor.end_of(prompt) == "end_turn" && editor.said(&session).contains("keepon approve 1"));
    let prompt = editor.prompt(&session, "Well?");
    editor.question(2);
    editor.cancel(&session);
    assert_eq!(editor.end_of(prompt), "cancelled");
    assert!(!rig.exists("a") && rig.json(&["approvals"]) == json!([]));
}

#[test]
fn a_cancel_stops_a_command_or_a_request_and_the_next_prompt_works() {
    let mut rig = Rig::new();
    let endless = bash(&format!("echo $$ > began; {}", rig.gate("never")));
    rig.model(steps([endless, Answer::Broken(Break::Stall, Reply::text("A long answer.")), say("Third.")]));
    let mut editor = Editor::start(&rig);
    let session = editor.open();
    for requests in [1, 2] {
        let prompt = editor.prompt(&session, "Go.");
        until("the work", || rig.read("began").ends_with('\n') && rig.requests().len() == requests);
        editor.cancel(&session);
        assert_eq!(editor.end_of(prompt), "cancelled");
        assert_eq!(editor.updates(&session, "tool_call_update").pop().unwrap()["status"], "failed");
    }
    let command = rustix::process::Pid::from_raw(rig.read("began").trim().parse().unwrap()).unwrap();
    until("the command to end", || rustix::process::test_kill_process(command).is_err());
    assert!(editor.turn(&session, "Other.") == "end_turn" && editor.said(&session).ends_with("Third."));
}

#[test]
fn a_turn_waits_for_its_background_job() {
    let mut rig = Rig::new();
    let job = call("bash", json!({"command": rig.gate("built"), "run_in_background": true}));
    let mut editor = Editor::start(rig.model(steps([job, say("Waiting."), say("Built.")])));
    let session = editor.open();
    let prompt = editor.prompt(&session, "Build.");
    until("the pause", || rig.json(&["status"])["agents"][0]["state"] == "waiting");
    rig.open("built");
    assert_eq!((editor.end_of(prompt).as_str(), editor.said(&session).as_str()), ("end_turn", "Waiting.\n\nBuilt."));
}

#[test]
fn a_failure_is_an_error_and_a_limit_a_stop_reason() {
    let mut rig = Rig::new();
    let refused = Status::new(401, "authentication_error", "invalid x-api-key").into();
    rig.model(steps([Status::overloaded().into(), refused, say("Now it works."), bash("true"), bash("true")]));
    let mut editor = Editor::with(&rig, &["--max-steps", "2"], json!({"session": {"notices": {}}}));
    let session = editor.open();
    assert!(editor.turn(&session, "Go.").contains("invalid x-api-key"));
    assert!(editor.updates(&session, "notice")[0]["title"].as_str().unwrap().starts_with("retry 1"));
    assert_eq!((editor.turn(&session, "Again."), editor.said(&session)), ("end_turn".into(), "Now it works.".into()));
    assert_eq!(editor.turn(&session, "More."), "max_turn_requests");

    let mut editor = Editor::start(rig.model(|_| bash("true")));
    let session = editor.open();
    assert!(editor.turn(&session, "Go.") == "max_turn_requests" && editor.said(&session).contains("same call"));
}

#[test]
fn the_mode_and_the_model_are_options() {
    let mut rig = Rig::new();
    rig.settings(json!({"models": {"test/other": {}}})).model(steps([bash("touch a")]));
    let mut editor = Editor::start(&rig);
    let session = editor.open();
    let mut set = |id, value| {
        editor.call("session/set_config_option", json!({"sessionId": session, "configId": id, "value": value}))
    };
    for (id, value) in [("mode", "wild"), ("model", "nobody/x"), ("colour", "red")] {
        assert_eq!(set(id, value)["error"]["code"], -32602);
    }
    let model = set("model", "test/other")["result"]["configOptions"][1].clone();
    assert!(model["currentValue"] == "test/other" && model["options"][0]["value"] == "test/main", "{model}");
    editor.call("session/set_mode", json!({"sessionId": session, "modeId": "plan"}));
    editor.turn(&session, "Go.");
    assert!(!rig.exists("a") && rig.last_request().model == "other");
    assert_eq!(
        editor.updates(&session, "config_option_update").pop().unwrap()["configOptions"][0]["currentValue"],
        "plan"
    );
    assert_eq!(editor.updates(&session, "current_mode_update")[0]["currentModeId"], "plan");
}

#[test]
fn slash_commands_are_offered_and_carried_out() {
    let mut rig = Rig::new();
    rig.write(".claude/commands/greet.md", "Say hello to $ARGUMENTS.");
    let mut editor =
        Editor::with(rig.model(steps([bash("touch a; seq 5000")])), &[], json!({"session": {"compaction": {}}}));
    let session = editor.open();
    editor.turn(&session, "/greet Ada");
    assert!(rig.requests()[0].heard().contains("Say hello to Ada."));
    assert_eq!(editor.updates(&session, "available_commands_update")[0]["availableCommands"][3]["name"], "greet");
    assert!(editor.turn(&session, "/undo") == "end_turn" && !rig.exists("a"));
    assert!(editor.turn(&session, "/redo") == "end_turn" && rig.exists("a"));
    assert!(editor.turn(&session, "/compact") == "end_turn" && rig.last_request().is_compaction());
    assert!(editor.updates(&session, "compaction_update").len() == 1 && !editor.said(&session).contains(SUMMARY));
}

#[test]
fn a_prompt_brings_files_and_images() {
    let mut rig = Rig::new();
    let mut editor = Editor::start(rig.model(steps([])));
    let session = editor.open();
    let mut send = |blocks| editor.call("session/prompt", json!({"sessionId": session, "prompt": blocks}));
    for wrong in [
        json!([]),
        json!([{"type": "image", "mimeType": "image/png", "data": &PIXEL[..40]}]),
        json!([{"type": "audio", "mimeType": "audio/wav", "data": ""}]),
    ] {
        assert_eq!(send(wrong)["error"]["code"], -32602);
    }
    send(json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "a", "uri": "file:///src/a%20b.rs"},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": "file:///c.rs", "text": "unsaved"}},
        {"type": "image", "mimeType": "image/jpeg", "data": PIXEL},
    ]));
    let turn = &rig.last_request().turns[0];
    assert_eq!(turn.text, "Compare /src/a b.rs with /c.rs\n\n<context from=\"/c.rs\">\nunsaved\n</context>");
    assert_eq!((turn.images, rig.requests().len()), (1, 1));
}
