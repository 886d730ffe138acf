//! What is taken from a set-up for Claude Code, and what is said of the rest.

use serde_json::{Value, json};

use super::Scratch;
use crate::{Extras, Loaded, ProjectFiles, RuleKind, Trust, load_with};

fn load_in(scratch: &Scratch, start: &str, trust: Trust) -> Loaded {
    let (project, managed) = (scratch.path("project"), scratch.path("managed"));
    let roles =
        [(project.join(".claude/agents/a.md"), json!({"Stop": []}))].into_iter().filter(|(file, _)| file.exists());
    let files = ProjectFiles { start: &scratch.path(start), ..ProjectFiles::at(&project) };
    load_with(
        &scratch.env(),
        files,
        trust,
        Extras { managed: Some(&managed), roles: &Vec::from_iter(roles), ..Extras::default() },
    )
    .unwrap()
}

fn server_names(loaded: &Loaded) -> Vec<&str> {
    loaded.mcp.iter().flat_map(|(_, list)| list.as_object().unwrap().keys()).map(String::as_str).collect()
}

fn install(scratch: &Scratch, manifest: Value) {
    let register = json!({"version": 2, "plugins": {"p@m": [{"scope": "user", "installPath": scratch.path("p")}]}});
    scratch.write("home/.claude/plugins/installed_plugins.json", &register.to_string());
    scratch.write("p/.claude-plugin/plugin.json", &manifest.to_string());
}

#[test]
fn env_plugins_and_role_hooks_of_a_project_need_trust_and_older_trust_holds() {
    let scratch = Scratch::new(&[("project/.claude/settings.json", r#"{"hooks": {"Stop": []}}"#)]);
    let earlier = Trust::Digest(Some(scratch.untrusted().gated.digest));
    install(&scratch, json!({}));
    scratch.write("project/.claude/agents/a.md", "");
    let more = r#"{"env": {"PORT": 1, "A_TOKEN": "LEAK", "OPENAI_API_KEY": "LEAK"}, "enabledPlugins": {"p@m": true}}"#;
    scratch.write("project/.claude/settings.local.json", more);
    let before = load_in(&scratch, "project", earlier);
    assert_eq!((before.hooks.len(), before.plugins.len(), before.untrusted_roles.len()), (1, 0, 1));
    assert!(before.settings.env.is_empty() && !before.gated.items.concat().contains("LEAK"));
    let after = load_in(&scratch, "project", Trust::Digest(Some(before.gated.digest)));
    assert_eq!((after.plugins.len(), after.untrusted_roles.len()), (1, 0));
    assert_eq!(json!(after.settings.variables()), json!({"A_TOKEN": "LEAK", "PORT": "1"}));
}

#[test]
fn a_subfolder_has_its_own_rules_and_its_own_trust() {
    let file = r#"{"env": {"A": "1"}, "permissions": {"deny": ["Read(/key)"]}}"#;
    let scratch = Scratch::new(
        &["project", "project/a", "project/b"]
            .map(|at| format!("{at}/.claude/settings.json"))
            .each_ref()
            .map(|name| (&**name, file)),
    );
    let mut stored = None;
    for start in ["project", "project/a", "project/b"] {
        let loaded = load_in(&scratch, start, Trust::Digest(stored));
        assert!(!loaded.gated.trusted && loaded.rules.last().unwrap().base == scratch.path(start));
        stored = Some(loaded.gated.digest);
    }
    for start in ["project", "project/a", "project/b", "project/c"] {
        assert!(load_in(&scratch, start, Trust::Digest(stored.clone())).gated.trusted, "{start}");
    }
}

#[test]
fn managed_settings_win() {
    let own = r#"{"env": {"A": "own"}, "hooks": {"Stop": []}, "permissions": {"allow": ["Bash"], "deny": ["Read"]}}"#;
    let scratch = Scratch::new(&[
        ("home/.claude/settings.json", own),
        (
            "home/.claude.json",
            r#"{"mcpServers": {"a": {"command": "x"}, "b": {"url": "https://b.example/mcp"}, "c": {}}}"#,
        ),
        (
            "managed/managed-settings.json",
            r#"{"allowManagedHooksOnly": true, "allowManagedPermissionRulesOnly": true,
            "env": {"A": "managed"}, "sandbox": {"enabled": true}, "theme": "dark"}"#,
        ),
        (
            "managed/managed-settings.d/1.json",
            r#"{"permissions": {"disableBypassPermissionsMode": "disable"},
            "deniedMcpServers": [{"serverCommand": ["x"]}, {"serverUrl": "https://*.example/*"}]}"#,
        ),
    ]);
    let loaded = load_in(&scratch, "project", Trust::Digest(None));
    assert!(
        loaded.hooks.is_empty() && loaded.settings.bypass_closed_by.is_some() && loaded.settings.env["A"] == "managed"
    );
    assert_eq!(Vec::from_iter(loaded.rules.iter().map(|rule| rule.kind)), [RuleKind::Deny]);
    assert_eq!(server_names(&loaded), ["c"]);
    assert!(loaded.warnings.len() == 1 && loaded.warnings[0].contains("`sandbox`"), "{:?}", loaded.warnings);
    for part in ["`theme`", "the hooks in", "the rule Bash", "MCP server a", "MCP server b"] {
        assert!(loaded.unused.iter().any(|line| line.contains(part)), "{part}: {:?}", loaded.unused);
    }
}

#[test]
fn a_plugins_parts_are_found_or_named() {
    let scratch = Scratch::new(&[
        ("home/.claude/settings.json", r#"{"enabledPlugins": {"p@m": true, "gone@m": true}}"#),
        ("p/hooks/hooks.json", r#"{"description": "d", "hooks": {"Stop": []}}"#),
        ("p/.mcp.json", r#"{"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db"}, "off": {}}"#),
        ("p/more/a.md", ""),
        ("p/skills/s/SKILL.md", ""),
    ]);
    install(&scratch, json!({"agents": ["./more/a.md", "../home"], "hooks": "./hooks/hooks.json", "lspServers": {}}));
    let off =
        json!({"projects": {scratch.path("project").to_str().unwrap(): {"disabledMcpServers": ["plugin:p:off"]}}});
    scratch.write("home/.claude.json", &off.to_string());
    let loaded = scratch.untrusted();
    let plugin = &loaded.plugins[0];
    assert_eq!(
        (&plugin.agents[..], plugin.skills.len(), plugin.hooks.len()),
        (&[scratch.path("p/more/a.md")][..], 1, 1)
    );
    assert_eq!(server_names(&loaded), ["plugin_p_db"]);
    assert_eq!(loaded.mcp[0].1["plugin_p_db"]["command"], json!(scratch.path("p/db")));
    assert!(loaded.warnings[0].contains("gone@m") && loaded.warnings[1].contains("../home"), "{:?}", loaded.warnings);
    assert!(loaded.unused[0].contains("lspServers") && loaded.unused[1].contains("plugin_p_off"));
}
