//! What a start keeps and forgets: kills and stops before the first request, trust, and refused flags.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Rig, say, steps, until};

fn on_start(command: &str) -> Value {
    json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}})
}

#[test]
fn the_prompt_outlives_a_kill_or_a_signal_while_a_server_starts() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut rig = Rig::new();
        let silent = json!({"command": "bash", "args": ["-c", "touch began; cat >/dev/null"]});
        let servers = rig.write(".mcp.json", json!({"mcpServers": {"slow": silent}}).to_string());
        let running = rig.model(steps([])).start(&["run", "The prompt.", "--trust"]);
        until("the server", || rig.exists("began"));
        if signal == Signal::KILL {
            running.kill();
        } else {
            running.signal(signal);
            running.wait().exits(143).says("--continue");
        }
        std::fs::remove_file(servers).unwrap();
        rig.resume(&[]).ok();
        assert_eq!(rig.last_request().heard(), "The prompt.");
    }
}

#[test]
fn a_start_hook_is_collected_after_a_kill() {
    let mut rig = Rig::new();
    rig.settings(on_start(&format!("echo began >> log; {}; echo the context", rig.gate("go"))));
    let running = rig.model(steps([])).start(&["run", "Go."]);
    until("the hook", || rig.exists("log"));
    running.kill();
    rig.open("go");
    rig.resume(&[]).ok();
    assert_eq!((rig.read("log").as_str(), rig.last_request().heard().matches("the context").count()), ("began\n", 1));
}

#[test]
fn a_start_hook_holds_up_neither_a_stop_nor_the_time_limit() {
    let mut rig = Rig::new();
    rig.settings(on_start(&format!("touch began; {}", rig.gate("never"))));
    let running = rig.model(steps([])).start(&["run", "Go."]);
    until("the hook", || rig.exists("began"));
    rig.keepon(&["stop"]).ok();
    running.wait().exits(143);
    rig.run(&["--max-time", "1s"]).exits(3).says("--continue --max-time 2s");
}

#[test]
fn the_trust_flag_does_not_cover_later_changes() {
    let mut rig = Rig::new();
    rig.write(".team/config.json", on_start("echo first >> log").to_string());
    rig.model(steps([])).run(&["--trust"]).ok();
    rig.resume(&[]).ok();
    rig.write(".team/config.json", on_start("echo second >> log").to_string());
    rig.resume(&[]).ok().says("keepon trust");
    assert_eq!(rig.read("log"), "first\nfirst\n");
}

#[test]
fn refused_flags_leave_the_session_as_it_was() {
    let mut rig = Rig::new();
    rig.model(steps([say("The answer.")])).run(&[]).ok();
    rig.resume(&["Again.", "--tools", "nonsense"]).exits(2);
    assert_eq!((rig.resume(&[]).ok().out.as_str(), rig.requests().len()), ("The answer.\n", 1));
}

#[test]
fn tools_can_be_named_as_in_claude_code() {
    let mut rig = Rig::new();
    rig.model(steps([])).run(&["--tools", "Read,Edit,bash"]).ok();
    assert_eq!(rig.last_request().tools, ["bash", "read_file", "edit_file"]);
    rig.run(&["--tools", "Bash(git:*)"]).exits(2).says("no tool `Bash(git:*)`");
}

#[test]
fn uncommitted_changes_are_told_once_however_often_it_starts() {
    let mut rig = Rig::new();
    rig.write("draft.txt", "mine");
    rig.model(steps([])).run(&["--workers", "1"]).ok();
    rig.resume(&["Again."]).ok();
    assert_eq!(rig.last_request().heard().matches("draft.txt").count(), 1);
}
