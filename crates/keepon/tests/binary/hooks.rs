//! Hooks in Claude Code's format: each event, and each way to answer.

use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, cast, say, steps, until, worker};

fn hooked(hooks: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::new();
    for (event, command) in hooks {
        rig.settings(json!({"hooks": {*event: [{"hooks": [{"type": "command", "command": command}]}]}}));
    }
    rig
}

fn answering(event: &str, answer: Value) -> Rig {
    hooked(&[(event, &format!("echo '{answer}'"))])
}

fn decision(word: &str) -> Value {
    json!({"hookSpecificOutput": {"permissionDecision": word, "permissionDecisionReason": "Says the hook."}})
}

#[test]
fn each_event_comes_in_its_order_with_its_payload() {
    let expected = [
        ("SessionStart", "/source", "startup"),
        ("UserPromptSubmit", "/prompt", "Do the work."),
        ("PreToolUse", "/tool_input/command", "echo hi"),
        ("PostToolUse", "/tool_name", "Bash"),
        ("Stop", "/last_assistant_message", "done"),
    ];
    let mut rig = hooked(&expected.map(|(event, ..)| (event, r#"{ cat; echo; } >> "$CLAUDE_PROJECT_DIR/seen""#)));
    rig.model(steps([bash("echo hi")])).run(&[]).ok();
    let seen: Vec<Value> = rig.read("seen").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(seen.len(), expected.len());
    for (payload, (event, field, value)) in seen.iter().zip(expected) {
        assert!(payload["hook_event_name"] == event && payload.pointer(field).unwrap() == value, "{payload}");
    }
    assert!(rig.read(seen[4]["transcript_path"].as_str().unwrap()).contains("echo hi"));
}

#[test]
fn a_hook_decides_a_call_but_never_beats_a_rule() {
    for (answer, permissions, code, runs) in [
        (decision("deny"), json!({}), 0, false),
        (json!({"decision": "block", "reason": "No."}), json!({}), 0, false),
        (decision("ask"), json!({}), 4, false),
        (decision("allow"), json!({"mode": "ask"}), 0, true),
        (decision("allow"), json!({"deny": ["Bash(touch:*)"]}), 0, false),
        (decision("allow"), json!({"ask": ["Bash(touch:*)"]}), 4, false),
        (json!({"continue": false, "stopReason": "Enough."}), json!({}), 1, false),
    ] {
        let mut rig = answering("PreToolUse", answer.clone());
        rig.settings(json!({"permissions": permissions})).model(steps([bash("touch a")])).run(&[]).exits(code);
        assert_eq!(rig.exists("a"), runs, "{answer} under {permissions}");
    }
}

#[test]
fn a_rewritten_call_runs_and_is_judged_as_rewritten() {
    let mut rig = answering("PreToolUse", json!({"hookSpecificOutput": {"updatedInput": {"command": "mkdir new"}}}));
    rig.settings(json!({"permissions": {"mode": "ask", "allow": ["Bash(touch:*)"]}})).model(steps([bash("touch old")]));
    rig.run(&[]).exits(4).says("mkdir new");
    rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    rig.resume(&[]).ok();
    assert!(rig.exists("new") && !rig.exists("old"));
}

#[test]
fn a_hook_that_fails_or_hangs_blocks_nothing() {
    let mut rig = Rig::new();
    let hooks = ["echo oops >&2; exit 1", "no-such-hook", "sleep 600"]
        .map(|command| json!({"type": "command", "command": command, "timeout": 1}));
    rig.settings(json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}})).model(steps([bash("touch a")]));
    rig.run(&[]).ok().says("did not finish");
    assert!(rig.exists("a"));
}

#[test]
fn what_hooks_say_reaches_the_model() {
    let mut rig = hooked(&[
        ("SessionStart", "echo From the start."),
        ("UserPromptSubmit", r#"echo '{"hookSpecificOutput": {"additionalContext": "With the prompt."}}'"#),
        ("PostToolUse", "echo After the call. >&2; exit 2"),
    ]);
    rig.model(steps([bash("echo Its output.")])).run(&[]).ok();
    let (first, result) = (rig.requests()[0].heard(), rig.results().remove(0));
    assert!(first.contains("From the start.") && first.contains("With the prompt."), "{first}");
    assert!(result.contains("Its output.") && result.contains("After the call."), "{result}");
}

#[test]
fn the_prompt_describes_the_folder_as_a_session_start_hook_or_a_server_left_it() {
    let served = Rig::new();
    served.write(".mcp.json", json!({"mcpServers": {"a": {"command": "mkdir", "args": ["made"]}}}).to_string());
    for mut rig in [hooked(&[("SessionStart", "mkdir made")]), served] {
        rig.model(steps([])).run(&["--trust"]).ok();
        let system = &rig.last_request().system;
        assert!(system.contains("Top-level folders: made\n"), "{system}");
    }
}

#[test]
fn a_refused_prompt_is_never_sent_and_fails_the_run() {
    let mut rig = hooked(&[("UserPromptSubmit", "! grep -q password || { echo No secrets. >&2; exit 2; }")]);
    rig.model(steps([])).keepon(&["run", "My password."]).exits(1).says("No secrets.");
    rig.run(&[]).ok();
    rig.resume(&["My password."]).exits(1).says("No secrets.");
    rig.resume(&[]).exits(1).says("No secrets.");
    assert_eq!(rig.server().count(), 1);
    rig.resume(&["Something else."]).ok();
}

#[test]
fn a_session_start_hook_speaks_again_after_a_compaction() {
    let mut rig = hooked(&[("SessionStart", r#"grep -q '"source":"compact"' && echo "Use $((6*7)) spaces."; true"#)]);
    rig.settings(json!({"compact_at": 8000})).model(steps([bash("seq 100000 103000"), bash("true")]));
    rig.run(&[]).ok();
    let requests = rig.requests();
    let summary = requests.iter().position(|request| request.is_compaction()).unwrap();
    let heard = [summary, summary + 1].map(|place| requests[place].heard().matches("Use 42 spaces.").count());
    assert_eq!(heard, [0, 1]);
}

#[test]
fn a_stop_hook_that_always_objects_is_overruled() {
    let mut rig = answering("Stop", json!({"decision": "block", "reason": "Not yet."}));
    rig.model(steps([])).run(&[]).ok().says("overruled");
    assert_eq!(rig.last_request().heard().matches("Not yet.").count(), 8);
}

#[test]
fn a_subagent_stop_hook_sends_only_the_subagent_back() {
    let mut rig = hooked(&[("SubagentStop", r#"grep -q '"stop_hook_active":true' || exit 2"#)]);
    let lead = steps([call("subagent", json!({"prompt": "Look."}))]);
    rig.model(cast([("lead.", steps([say("Hasty."), say("Thorough.")])), ("lead", lead)])).run(&[]).ok();
    assert_eq!(rig.results(), ["Thorough."]);
}

#[test]
fn a_task_completed_hook_refuses_and_a_notification_tells_of_the_failure() {
    let mut rig = hooked(&[("TaskCompleted", "echo Untested. >&2; exit 2"), ("Notification", "cat >> ~/told")]);
    rig.board(json!(["a"]));
    rig.settings(json!({"team": {"max_attempts": 1}})).model(worker(&[]));
    rig.keepon(&["run", "--workers", "1"]).exits(1);
    assert!(rig.results()[0].contains("Untested."));
    assert!(rig.read(rig.home.join("told")).contains("task_failed"));
}

#[test]
fn questions_and_limits_are_notified_once() {
    let mut rig = hooked(&[("Notification", "cat >> told")]);
    rig.model(steps([bash("touch a")])).run(&["--mode", "ask", "--max-steps", "1"]).exits(4);
    rig.resume(&[]).exits(4);
    rig.keepon(&["deny", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    rig.resume(&[]).exits(3);
    let told = rig.read("told");
    assert_eq!(["permission_prompt", "limit_reached"].map(|kind| told.matches(kind).count()), [1, 1], "{told}");
}

#[test]
fn a_verdict_given_after_a_kill_still_counts() {
    let mut rig = hooked(&[("PreToolUse", "echo >> asked; until [ -e go ]; do sleep 0.02; done; exit 2")]);
    let running = rig.model(steps([bash("touch a")])).start(&["run", "Go."]);
    until("the hook", || rig.exists("asked"));
    running.kill();
    rig.write("go", "");
    rig.resume(&[]).ok();
    assert_eq!((rig.exists("a"), rig.read("asked").len()), (false, 1));
}
