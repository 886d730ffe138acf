//! Settings, payloads and answers as scripts written for Claude Code have them.

use std::path::Path;

use keepon_names::{claude_tool, own_input};
use serde_json::{Value, json};

use super::*;

fn parse(value: Value) -> Result<(Hooks, Vec<String>), Error> {
    Hooks::parse(&[("settings.json".into(), value)])
}

fn ran(code: i32, stdout: impl ToString, stderr: &str) -> Ran {
    Ran { code: Some(code), stdout: stdout.to_string(), stderr: stderr.to_owned(), ..Ran::default() }
}

#[test]
fn matchers_choose_hooks() {
    for (matcher, name, expected) in [
        ("", "Bash", 1),
        ("*", "Bash", 1),
        ("Edit|Write", "Write", 1),
        ("Edit, Write", "Write", 1),
        ("Write", "TodoWrite", 0),
        ("Task", "Agent", 1),
        ("mcp__.*__get", "mcp__a__get_all", 1),
        ("^Read$", "Reader", 0),
    ] {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": "x"}]});
        let (hooks, _) = parse(json!({"PreToolUse": [group, group], "Stop": [group]})).unwrap();
        assert_eq!(hooks.matching(Event::PreToolUse, &[name], "").len(), expected, "{matcher}");
        assert_eq!(hooks.matching(Event::Stop, &[], "")[0].argv, ["sh", "-c", "x"]);
        assert!(hooks.has(Event::Stop) && !hooks.has(Event::PostToolUse));
    }
}

#[test]
fn reads_options_and_warns_of_the_unsupported() {
    let full = json!({"command": "x", "args": ["a b"], "timeout": 1e300, "if": "Bash(git *)", "async": true});
    let list = json!([{"hooks": [{"type": "http"}, full, {"command": "y"}]}]);
    let (hooks, warnings) = parse(json!({"userPromptSubmit": list, "PreCompact": 1})).unwrap();
    let [full, plain] = &hooks.matching(Event::UserPromptSubmit, &[], "")[..] else { panic!("two hooks are expected") };
    assert_eq!(full.argv, ["x", "a b"]);
    assert_eq!((full.condition.as_deref(), full.background, plain.timeout.as_secs()), (Some("Bash(git *)"), true, 30));
    assert!(warnings.len() == 2 && warnings[0].contains("http") && warnings[1].contains("PreCompact"));
}

#[test]
fn a_wrong_shape_names_file_and_key() {
    for (value, key) in [
        (json!([]), "hooks"),
        (json!({"Stop": {}}), "hooks.Stop"),
        (json!({"Stop": ["x"]}), "hooks.Stop[0].hooks"),
        (json!({"Stop": [{"hooks": ["x"]}]}), "hooks.Stop[0].hooks[0].command"),
        (json!({"Stop": [{"hooks": [{"command": "x", "timeout": -1}]}]}), "hooks.Stop[0].hooks[0].timeout"),
        (json!({"PreToolUse": [{"matcher": "(", "hooks": []}]}), "hooks.PreToolUse[0].matcher"),
    ] {
        let error = parse(value).unwrap_err().to_string();
        assert!(error.starts_with(&format!("settings.json: `{key}` must be")), "{error}");
    }
}

#[test]
fn calls_translate_both_ways() {
    for (name, own, claude_name, claude) in [
        ("bash", json!({"command": "x", "timeout_s": 2}), "Bash", json!({"command": "x", "timeout": 2000})),
        (
            "edit_file",
            json!({"path": "/a", "old_text": "o", "new_text": "n", "replace_all": true}),
            "Edit",
            json!({"file_path": "/a", "old_string": "o", "new_string": "n", "replace_all": true}),
        ),
        ("subagent", json!({"prompt": "p", "agent": "a"}), "Agent", json!({"prompt": "p", "subagent_type": "a"})),
        ("mcp__a__b", json!({"path": "x"}), "mcp__a__b", json!({"path": "x"})),
    ] {
        assert_eq!(own_input(name, &claude), own);
        assert_eq!(claude_tool(name, &own, Path::new("/p")), (claude_name.to_owned(), claude));
    }
}

#[test]
fn a_payload_has_claude_codes_names() {
    let context = Context {
        session_id: "s".into(),
        transcript_path: "/t".into(),
        cwd: "/p".into(),
        permission_mode: "ask".into(),
    };
    let input = json!({"path": "./x/../a.txt", "content": "c", "file_path": "/decoy"});
    let expected = json!({
        "session_id": "s", "transcript_path": "/t", "cwd": "/p", "permission_mode": "default",
        "hook_event_name": "PostToolUse", "tool_name": "Write", "tool_use_id": "1",
        "tool_input": {"file_path": "/p/a.txt", "content": "c"},
        "tool_response": {"filePath": "/p/a.txt", "success": true},
    });
    assert_eq!(context.post_tool_use(Call { id: "1", name: "write_file", input: &input }, "Done."), expected);
}

#[test]
fn answers_are_judged() {
    use Event::*;
    let says = |word: &str| {
        let specific = json!({"permissionDecision": word, "permissionDecisionReason": word, "updatedInput": {"a": 1}});
        json!({"hookSpecificOutput": specific})
    };
    let denied = |reason| json!({"block": reason, "permission": ["deny", reason]});
    let stops = json!({"continue": false, "stopReason": "s", "systemMessage": "m"});
    let cases = [
        (PreToolUse, vec![ran(0, "chatter", "")], json!({})),
        (PreToolUse, vec![ran(2, says("allow"), "no\n")], denied("no")),
        (PreToolUse, vec![ran(1, says("deny"), ""), ran(0, says("allow"), "")], denied("deny")),
        (
            PreToolUse,
            vec![ran(0, says("ask"), ""), ran(0, says("allow"), "")],
            json!({"permission": ["ask", "ask"], "updated_input": {"a": 1}}),
        ),
        (PreToolUse, vec![ran(0, json!({"decision": "approve"}), "")], json!({"permission": ["allow", ""]})),
        (
            PreToolUse,
            vec![ran(127, "", "gone")],
            json!({"messages": ["A PreToolUse hook failed with status 127: gone"]}),
        ),
        (Stop, vec![Ran::default()], json!({"messages": ["A Stop hook did not finish."]})),
        (
            Stop,
            vec![ran(2, "", "a"), ran(0, json!({"decision": "block", "reason": "b"}), "")],
            json!({"block": "a\nb"}),
        ),
        (Stop, vec![ran(0, stops, "")], json!({"stop": "s", "messages": ["m"]})),
        (SessionStart, vec![ran(0, "c\n", ""), ran(2, "x", "m")], json!({"context": ["c"], "messages": ["m"]})),
        (
            PostToolUse,
            vec![ran(0, json!({"hookSpecificOutput": {"additionalContext": "c"}}), "")],
            json!({"context": ["c"]}),
        ),
    ];
    for (event, runs, expected) in cases {
        assert_eq!(judge(event, &runs), serde_json::from_value(expected).unwrap(), "{runs:?}");
    }
    let flood = judge(UserPromptSubmit, &[ran(0, "{字".repeat(20_000), "")]);
    assert!(flood.context[0].chars().count() < 10_100 && flood.messages[0].contains("not valid"));
}

#[test]
fn a_hook_that_must_succeed_blocks_when_it_fails() {
    let blocks = |ran: Ran| judge(Event::PreToolUse, &[Ran { must_succeed: true, ..ran }]).block.is_some();
    let runs = [ran(1, "{}", ""), ran(0, "{", ""), Ran::default(), ran(0, "fine", "")];
    assert_eq!(runs.map(blocks), [true, true, true, false]);
}

#[test]
fn a_result_is_replaced_in_any_shape() {
    let shapes =
        [json!("x"), json!({"stdout": "x", "stderr": ""}), json!({"file": {"content": "x"}}), json!([{"text": "x"}])];
    for shape in shapes {
        let answer = json!({"hookSpecificOutput": {"updatedToolOutput": shape}});
        assert_eq!(judge(Event::PostToolUse, &[ran(0, answer, ""), ran(0, "", "")]).updated_output.unwrap(), "x");
    }
}

#[test]
fn a_roles_hooks_are_its_own() {
    let (mut hooks, stop) = (Hooks::default(), json!({"Stop": [{"hooks": [{"command": "x"}]}]}));
    assert!(hooks.extend(Path::new("a.md"), &stop, &[], Some("a")).is_empty());
    assert_eq!(["a", "b"].map(|role| hooks.matching(Event::SubagentStop, &[role], role).len()), [1, 0]);
    assert!(hooks.extend(Path::new("b.md"), &json!([]), &[], Some("b"))[0].contains("b.md"));
    assert_eq!(fill("${A}/${B}${", &[("A".into(), "${A}".into())]), "${A}/${B}${");
}
