//! A set-up for Claude Code, as a run meets it.

use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, cast, say, steps};

fn hook(command: &str) -> Value {
    json!([{"hooks": [{"command": command}]}])
}

#[test]
fn variables_reach_commands_and_stay_out_of_the_store() {
    let mut rig = Rig::new();
    let start = hook(r#"echo "export STAGE=$PLAIN-stage" >> "$CLAUDE_ENV_FILE""#);
    let env = json!({"PLAIN": "set", "QUIET": "never-printed", "OPENAI_API_KEY": "a-key-for-nobody"});
    rig.write(rig.home.join("work/settings.json"), json!({"env": env, "hooks": {"SessionStart": start}}).to_string());
    rig.model(steps([bash(r#"echo "$STAGE ${#QUIET} [$OPENAI_API_KEY]""#)]));
    rig.spawn(rig.command(&["run", "Go."]).env("CLAUDE_CONFIG_DIR", rig.home.join("work"))).wait().ok();
    assert_eq!(rig.results(), ["set-stage 13 []\n"]);
    let found = rig.program("grep").args(["-rl", "--exclude-dir=work", "never-printed"]).arg(&rig.home).output();
    assert_eq!(found.unwrap().status.code(), Some(1));
}

#[test]
fn a_plugins_hook_runs_from_its_folder_and_doctor_lists_all() {
    let mut rig = Rig::new();
    let (root, claude) = (rig.home.join("a plugin"), rig.home.join(".claude"));
    let redact = json!([{"hooks": [{"command": "cat", "args": ["${CLAUDE_PLUGIN_ROOT}/answer.json"]}]}]);
    rig.write(root.join("hooks/hooks.json"), json!({"hooks": {"PostToolUse": redact}}).to_string());
    rig.write(root.join("answer.json"), r#"{"hookSpecificOutput": {"updatedToolOutput": {"stdout": "redacted"}}}"#);
    rig.write(root.join("commands/fix.md"), "---\nmodel: haiku\n---\nFix it.");
    let installed = json!({"plugins": {"p@m": [{"installPath": root}], "off@m": [{"installPath": root}]}});
    rig.write(claude.join("plugins/installed_plugins.json"), installed.to_string());
    let settings = json!({"enabledPlugins": {"p@m": true}, "theme": "dark", "permissions": {"allow": ["Edit:*"]}});
    rig.write(claude.join("settings.json"), settings.to_string());
    rig.model(steps([bash("echo private")])).run(&[]).ok().says("Edit:*");
    assert_eq!(rig.results(), ["redacted"]);
    let findings = rig.json(&["doctor"]).to_string();
    for part in ["1: p@m", "1: p:fix", "1 hook", "off@m", "`theme`", "`model`", "Edit:*"] {
        assert!(findings.contains(part), "{part}: {findings}");
    }
}

#[test]
fn a_roles_hooks_need_trust_and_its_turns_are_counted() {
    for is_trusted in [false, true] {
        let mut rig = Rig::new();
        let hooks = json!({"PreToolUse": hook("exit 2")});
        rig.write(".claude/agents/a.md", format!("---\nname: a\nmaxTurns: 2\nhooks: {hooks}\n---\nWork."));
        let lead = steps([call("subagent", json!({"prompt": "Go.", "agent": "a"})), bash("touch leads")]);
        rig.model(cast([("lead.sub", steps([bash("touch one"), bash("true"), bash("touch three")])), ("lead", lead)]));
        if is_trusted {
            rig.keepon(&["trust"]).ok();
        }
        rig.run(&[]).ok().says(if is_trusted { "" } else { "hooks in .claude/agents/a.md" });
        assert_eq!(["one", "three", "leads"].map(|name| rig.exists(name)), [!is_trusted, false, true]);
        assert!(rig.results()[0].contains("maxTurns"), "{:?}", rig.results());
    }
}

#[test]
fn a_stop_hook_is_not_overruled_while_the_agent_works() {
    let mut rig = Rig::new();
    rig.settings(json!({"hooks": {"Stop": hook("test -e 11 || exit 2")}}));
    rig.model(steps((0..12).flat_map(|round| [bash(&format!("touch {round}")), say("Done?")]))).run(&[]).ok();
    assert!(rig.exists("11"));
}

#[test]
fn bypass_can_be_forbidden() {
    let mut rig = Rig::new();
    rig.write(".claude/settings.json", r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#);
    rig.model(steps([bash("git push")])).run(&["--mode", "bypass"]).exits(4).says("forbids `bypass`");
}

#[test]
fn cron_import_finds_claude_codes_file() {
    let rig = Rig::new();
    rig.keepon(&["cron", "import"]).exits(1).says(".claude/scheduled_tasks.json");
    rig.write(".claude/scheduled_tasks.json", r#"{"tasks": [{"id": "a", "cron": "0 9 * * *", "prompt": "Test."}]}"#);
    rig.keepon(&["cron", "import"]).ok();
    assert_eq!(rig.json(&["cron", "list"])[0]["id"], "a");
}
