//! Teammates in an editor.

use serde_json::{Value, json};

use super::client::Editor;
use crate::rig::{Rig, call, cast, say, steps, until, worker};

/// The lead starts ada and gives her a task, whose command asks.
fn delegate(rig: &mut Rig, capabilities: Value) -> (Editor, String, u64) {
    let lead = steps([
        call("spawn_teammate", json!({"name": "ada", "role": "tester"})),
        call("create_tasks", json!({"tasks": [{"id": "t", "subject": "Test"}]})),
        say("Ada works."),
        call("send_message", json!({"to": "ada", "content": "Thanks."})),
        say("It has landed."),
    ]);
    rig.settings(json!({"permissions": {"ask": ["Bash(touch:*)"]}}));
    let mut editor =
        Editor::with(rig.model(cast([("lead", lead), ("ada", worker(&["touch {id}"]))])), &[], capabilities);
    let session = editor.open();
    let prompt = editor.prompt(&session, "Delegate.");
    until("the lead's pause", || editor.said(&session).contains("Ada works."));
    (editor, session, prompt)
}

#[test]
fn a_teammate_is_a_call_and_the_turn_lasts_until_its_work_has_landed() {
    let mut rig = Rig::new();
    let (mut editor, session, prompt) = delegate(&mut rig, json!({}));
    let question = editor.question(1);
    assert!(question["sessionId"] == session && question["toolCall"]["title"] == "ada: touch t", "{question}");
    editor.choose(1, "allow_once");
    assert_eq!(editor.end_of(prompt), "end_turn");
    assert!(rig.exists("t") && editor.said(&session).ends_with("It has landed."));
    let (calls, updates) = (editor.updates(&session, "tool_call"), editor.updates(&session, "tool_call_update"));
    assert!(calls.iter().any(|call| call["title"] == "Agent ada"));
    for call in calls {
        assert_eq!(
            updates.iter().rfind(|update| update["toolCallId"] == call["toolCallId"]).unwrap()["status"],
            "completed"
        );
    }
    assert!(editor.lines().iter().all(|line| line["params"].is_null() || line["params"]["sessionId"] == session));
}

#[test]
fn a_teammate_is_a_child_session_for_a_client_that_knows_those() {
    let mut rig = Rig::new();
    let (mut editor, session, prompt) = delegate(&mut rig, json!({"subagents": {}}));
    let child = format!("{session}/ada");
    assert_eq!(editor.question(1)["sessionId"], child);
    editor.wait_for("her wait", |line| line["params"]["update"]["state"]["state"] == "requires_action");
    editor.choose(1, "allow_once");
    assert_eq!(editor.end_of(prompt), "end_turn");
    let first = editor.wait_for("her name", |line| line.to_string().contains(&child))["params"].clone();
    assert!(first["sessionId"] == session && first["update"]["description"] == "tester", "{first}");
    assert_eq!(editor.updates(&session, "subagent_update").pop().unwrap()["state"]["state"], "idle");
    assert_eq!(editor.updates(&child, "tool_call")[0]["title"], "touch t");
    let mail = &editor.updates(&child, "session_message")[0];
    assert!(mail["senderSessionId"] == session && mail["content"][0]["text"] == "Thanks.", "{mail}");
}

#[test]
fn a_child_session_is_cancelled_alone() {
    let mut rig = Rig::new();
    let (mut editor, session, prompt) = delegate(&mut rig, json!({"subagents": {}}));
    editor.question(1);
    editor.cancel(&format!("{session}/ada"));
    assert_eq!(editor.end_of(prompt), "end_turn");
    assert!(!rig.exists("t") && rig.json(&["approvals"]) == json!([]));
}
