//! Calls as models send them.

use serde_json::{Value, json};

use super::*;

fn schema(name: &str) -> Value {
    let (text, number, switch) = (json!({"type": "string"}), json!({"type": "number"}), json!({"type": "boolean"}));
    let todo = json!({"type": "object", "properties": {"content": text, "status": text}});
    let (properties, required) = match name {
        "bash" => (json!({"command": text, "timeout_s": number, "unsandboxed": switch}), "command"),
        "grep" => (json!({"pattern": text, "context": number, "ignore_case": switch, "files_only": switch}), "pattern"),
        "todo_write" => (json!({"todos": {"type": "array", "items": todo}}), "todos"),
        _ => (json!({"path": text, "old_text": text, "new_text": text}), "path"),
    };
    json!({"type": "object", "properties": properties, "required": [required]})
}

#[test]
fn habits_are_understood() {
    for (name, sent, own) in [
        ("edit_file", json!({"file_path": "a", "oldString": "1", "x": null}), json!({"path": "a", "old_text": "1"})),
        ("bash", json!({"cmd": "ls", "timeout": 1500, "description": "d"}), json!({"command": "ls", "timeout_s": 1.5})),
        ("bash", json!({"command": ["bash", "-lc", "a | b"], "workdir": "."}), json!({"command": "a | b"})),
        ("bash", json!({"command": ["echo", "a b"], "workdir": "$(x)"}), json!({"command": "cd '$(x)' && echo 'a b'"})),
        ("bash", json!({"command": "a; b", "cwd": "-P"}), json!({"command": "cd ./-P && {\na; b\n}"})),
        ("grep", json!({"pattern": "1", "-i": "true"}), json!({"pattern": "1", "ignore_case": true})),
        ("grep", json!({"pattern": "a", "-A": 2, "output_mode": "content"}), json!({"pattern": "a", "after": 2})),
        ("todo_write", json!({"plan": r#"[{"step": "a", "activeForm": "b"}]"#}), json!({"todos": [{"content": "a"}]})),
    ] {
        assert_eq!(understand(name, &sent, &schema(name)), Ok(own.clone()));
        assert_eq!(understand(name, &own, &schema(name)), Ok(own));
    }
}

#[test]
fn anything_else_is_refused_by_name() {
    for (name, sent, part) in [
        ("bash", json!({"command": "a", "env": {}}), "no argument `env`. Send {command, timeout_s?, unsandboxed?}."),
        ("bash", json!({"command": "a", "cmd": "b"}), "`command` is given twice"),
        ("bash", json!({"command": "a", "tty": true}), "`tty` cannot"),
        ("bash", json!({"command": "a", "workdir": 1}), "`workdir` must"),
        ("bash", json!({}), "`command` is missing"),
        ("grep", json!({"pattern": "a", "-a": true}), "`-a`"),
        ("todo_write", json!({"todos": [{"text": "a"}]}), "`text`. Send {content?, status?}."),
    ] {
        let error = understand(name, &sent, &schema(name)).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn other_names_for_tools_lead_to_ours() {
    let offered = ["bash", "edit_file", "read_file"];
    let found = ["exec_command", "apply_patch", "functions.Read", "ReadFile", "Grep"].map(|n| equivalent(n, &offered));
    assert_eq!(found, [Some("bash"), Some("edit_file"), Some("read_file"), Some("read_file"), None]);
    assert_eq!(["Read", "Task(scout)", "mcp__a"].map(own_tool_names), [["read_file"], ["subagent"], ["mcp__a"]]);
    let flag = ["bash", "Edit", "Bash(git:*)"].map(String::from);
    assert_eq!(flag_tool_names(&flag), ["bash", "edit_file", "Bash(git:*)"]);
}
