//! Opening and leaving sessions, and clients that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::Editor;
use crate::extend::SERVER;
use crate::rig::{Rig, bash, call, say, script, steps, until};

#[test]
fn bad_input_gets_an_error_and_the_process_goes_on() {
    let mut rig = Rig::new();
    let mut editor = Editor::start(&rig);
    let place = |cwd: &std::path::Path| json!({"cwd": cwd, "mcpServers": []});
    assert!(editor.call("session/new", place(&rig.project)).to_string().contains("ANTHROPIC_API_KEY"));
    rig.model(steps([]));
    for (line, code) in [("not JSON".into(), -32700), ("x".repeat(33 << 20), -32600)] {
        editor.write(&line);
        assert_eq!(editor.wait_for("the error", |line| line["error"]["code"] == code)["id"], Value::Null);
    }
    for (method, params, code) in [
        ("session/dance", json!({}), -32601),
        ("session/new", json!({"cwd": 1}), -32602),
        ("session/new", place("relative".as_ref()), -32602),
        ("session/new", place(&rig.root.join("none")), -32602),
        ("session/new", place(&rig.write("a file", "")), -32602),
        ("session/list", json!({"cursor": "x"}), -32602),
        ("session/load", json!({"sessionId": "none", "cwd": rig.project, "mcpServers": []}), -32002),
        ("session/prompt", json!({"sessionId": "none", "prompt": []}), -32002),
    ] {
        assert_eq!(editor.call(method, params.clone())["error"]["code"], code, "{method} {params}");
    }
    editor.cancel("none");
    let session = editor.open();
    assert_eq!(editor.turn(&session, "Go."), "end_turn");
    assert_eq!(editor.leave().ok().err, "");
}

#[test]
fn a_client_that_goes_away_in_mid_turn_loses_nothing() {
    for way_on in ["session/load", "session/resume", "run"] {
        let mut rig = Rig::new();
        let command = bash(&format!("echo >> runs; {}; echo finished", rig.gate("go")));
        let mut editor = Editor::start(rig.model(script([command, say("All done.")])));
        let session = editor.open();
        editor.prompt(&session, "Go.");
        until("the command", || rig.exists("runs"));
        editor.open();
        editor.leave().ok();
        rig.open("go");
        if way_on == "run" {
            assert_eq!(rig.resume(&[]).ok().out, "All done.\n");
        } else {
            let mut editor = Editor::start(&rig);
            editor.reopen(way_on, &session);
            until("the rest of the turn", || editor.said(&session) == "All done.");
            assert_eq!(editor.updates(&session, "tool_call").len(), usize::from(way_on == "session/load"));
            assert_eq!(editor.updates(&session, "tool_call_update").pop().unwrap()["status"], "completed");
        }
        assert!(rig.results()[0].contains("finished") && rig.read("runs") == "\n");
    }
}

#[test]
fn an_open_question_is_asked_again_after_a_kill() {
    let mut rig = Rig::new();
    let mut editor = Editor::with(rig.model(script([bash("touch a")])), &["--mode", "ask"], json!({}));
    let session = editor.open();
    editor.prompt(&session, "Go.");
    let question = editor.question(1);
    editor.running.kill();
    let mut editor = Editor::start(&rig);
    editor.reopen("session/load", &session);
    assert_eq!(editor.question(1), question);
    editor.choose(1, "allow_once");
    until("the answer", || editor.said(&session) == "done");
    assert!(rig.exists("a"));
}

#[test]
fn sessions_in_two_folders_run_side_by_side_and_are_listed() {
    let mut rig = Rig::new();
    let other = rig.write(rig.root.join("other/a"), "").parent().unwrap().to_owned();
    let meet = format!(
        "touch here; until [ -e '{}/here' -a -e '{}/here' ]; do sleep 0.02; done",
        other.display(),
        rig.project.display()
    );
    let mut editor = Editor::start(rig.model(script([bash(&meet)])));
    let (first, _unused) = (editor.open(), editor.open());
    let second = editor.call("session/new", json!({"cwd": other, "mcpServers": []}))["result"]["sessionId"].clone();
    for prompt in [editor.prompt(&first, "First."), editor.prompt(second.as_str().unwrap(), "Second.")] {
        assert_eq!(editor.end_of(prompt), "end_turn");
    }
    assert_eq!(editor.call("session/list", json!({}))["result"]["sessions"].as_array().unwrap().len(), 2);
    let listed = editor.call("session/list", json!({"cwd": other}))["result"]["sessions"].clone();
    assert!(listed[0]["sessionId"] == second && listed[0]["title"] == "Second." && listed[1].is_null(), "{listed}");

    assert!(Editor::start(&rig).reopen("session/load", &first).to_string().contains(&editor.running.pid().to_string()));
    editor.reopen("session/load", &first);
    assert_eq!(editor.said(&first), "donedone");
    editor.call("session/close", json!({"sessionId": first}));
    assert!(editor.turn(&first, "Hello?").contains("-32002"));
    rig.keepon(&["run", "--resume", &first]).ok();
}

#[test]
fn other_commands_speak_to_a_session_and_stop_it() {
    let mut rig = Rig::new();
    let endless = bash(&format!("touch began; {}", rig.gate("never")));
    let mut editor = Editor::start(rig.model(steps([say("Heard."), endless, say("Back.")])));
    let session = editor.open();
    rig.keepon(&["send", "From outside."]).ok();
    until("the reply", || editor.said(&session) == "Heard.");
    assert_eq!(editor.text(&session, "user_message_chunk"), "From outside.");
    let prompt = editor.prompt(&session, "Go.");
    until("the command", || rig.exists("began"));
    rig.keepon(&["stop"]).ok();
    assert_eq!(editor.end_of(prompt), "cancelled");
    assert!(editor.turn(&session, "Go on.") == "end_turn" && editor.said(&session).ends_with("Back."));
}

#[test]
fn the_clients_servers_need_no_trust_and_a_broken_one_is_named() {
    let mut rig = Rig::new();
    let program = rig.write(rig.root.join("server.sh"), format!("[ \"$WORD\" = open ] || exit\n{SERVER}"));
    let mut editor = Editor::start(rig.model(steps([call("mcp__s__look", json!({}))])));
    let servers = json!([
        {"name": "s", "command": "bash", "args": [program], "env": [{"name": "WORD", "value": "open"}]},
        {"name": "old", "type": "sse", "url": "", "headers": []},
    ]);
    let answer = editor.call("session/new", json!({"cwd": rig.project, "mcpServers": servers}));
    let session = answer["result"]["sessionId"].as_str().unwrap();
    editor.turn(session, "Look.");
    assert!(rig.results() == ["Seen."] && editor.said(session).contains("\"old\" is left out"));
    editor.leave().ok();
    until("the server to end", || !rig.has_processes());
}

#[test]
fn a_client_that_does_not_read_holds_up_neither_the_work_nor_a_signal() {
    let mut rig = Rig::new();
    rig.model(steps((0..20).map(|step| bash(&format!("seq {step} 9000"))).chain([bash("touch finished")])));
    let mut child = rig.command(&["acp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut send = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap()
    };
    send("session/new", json!({"cwd": rig.project, "mcpServers": []}));
    let answer: Value = serde_json::from_str(&(&mut output).lines().next().unwrap().unwrap()).unwrap();
    send(
        "session/prompt",
        json!({"sessionId": answer["result"]["sessionId"], "prompt": [{"type": "text", "text": "Go."}]}),
    );
    until("the last command", || rig.exists("finished"));
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::TERM).unwrap();
    until("the end", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
