//! Files in a scratch home and project go in; settings or a message come out.

mod moving_in;
mod providers;

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::*;

const USER: &str = "home/.config/keepon/config.json";
const PROJECT: &str = "project/.team/config.json";
const CLAUDE: &str = "project/.claude/settings.json";
const PERSONAL: &str = "home/.claude/settings.json";
const SERVERS: &str = "project/.mcp.json";

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn env(&self) -> Env {
        Env::from_iter([("HOME", self.path("home"))])
    }

    fn load(&self, trust: Trust) -> Result<Loaded, Error> {
        load(&self.env(), ProjectFiles::at(&self.path("project")), trust)
    }

    fn untrusted(&self) -> Loaded {
        self.load(Trust::Digest(None)).unwrap()
    }
}

#[test]
fn blank_files_give_the_defaults() {
    for text in ["", " \r\n", "\u{feff}", "\u{feff}{\r\n}\r\n", r#"{"model": null}"#] {
        let loaded = Scratch::new(&[(USER, text), (PROJECT, text), (CLAUDE, text)]).untrusted();
        assert_eq!(loaded.settings, Settings::default(), "{text:?}");
        assert!(loaded.warnings.is_empty() && loaded.gated.trusted && loaded.hooks.is_empty());
    }
}

#[test]
fn mistakes_name_file_key_and_fix() {
    let deep = format!(r#"{{"hooks": {}"#, "[".repeat(100_000));
    let large = " ".repeat(5 << 20);
    for (file, text, expected) in [
        (USER, r#"{"modle": "a/b"}"#, "`modle`; the nearest right one is `model`"),
        (PROJECT, r#"{"team": {"maxAgents": 1}}"#, "nearest right one is `team.max_agents`"),
        (PROJECT, r#"{"max_cost": 1}"#, "nearest right one is `limits.max_cost`"),
        (PROJECT, r#"{"agents": [{"name": "a", "rol": ""}]}"#, "`agents[0].role`"),
        (PROJECT, r#"{"models": {"a/b": {"price": {"inputs": 1}}}}"#, "`models.a/b.price.input`"),
        (PROJECT, r#"{"models": {"b": {}}}"#, "names no provider"),
        (PROJECT, r#"{"compact_at": "9"}"#, "`compact_at` must be a whole number, not \"9\""),
        (PROJECT, r#"{"team": []}"#, "`team` must be an object, not a list"),
        (PROJECT, r#"{"team": {"max_requests": 0}}"#, "`team.max_requests` must be at least 1"),
        (PROJECT, r#"{"recovery": {"max_retries": -1}}"#, "must be at least 0"),
        (PROJECT, r#"{"limits": {"max_time_s": 1e300}}"#, "must be at most 1000000000"),
        (PROJECT, r#"{"permissions": {"mode": "yolo"}}"#, "one of plan, ask, auto, bypass"),
        (PROJECT, r#"{"permissions": {"deny": ["Bash"], "deny": []}}"#, "duplicate field `deny`"),
        (PROJECT, r#"{"providers": {"a": {"api": "openai"}}}"#, "openai-chat"),
        (PROJECT, r#"{"providers": {"a": {"base_url": "localhost:80"}}}"#, "`providers.a.base_url` must begin"),
        (PROJECT, r#"{"providers": {"a": {"api_key_env": "sk-1"}}}"#, "and not the key"),
        (PROJECT, r#"{"agents": [{}]}"#, "`agents[0]` needs a `name`"),
        (PROJECT, r#"{"agents": [{"name": "../a"}]}"#, "cannot be an agent's name"),
        (PROJECT, r#"{"agents": [{"name": "Lead"}]}"#, "reserved"),
        (PROJECT, r#"{"agents": [{"name": "a"}, {"name": "A"}]}"#, "two agents"),
        (PROJECT, "{\n\"model\": \"a\",\n}", "line 3 column 1"),
        (PROJECT, "[]", "one JSON object"),
        (PROJECT, r#"{"\u001b[2J": 1}"#, "\\u{1b}[2J"),
        (PROJECT, &deep, "recursion limit"),
        (PROJECT, &large, "limit of 4 MiB"),
        (CLAUDE, "{,", "not valid JSON"),
        (PERSONAL, r#"{"permissions": {"deny": "Bash"}}"#, "permissions.deny"),
    ] {
        let error = Scratch::new(&[(file, text)]).load(Trust::All).unwrap_err().to_string();
        assert!(error.contains(file) && error.contains(expected), "{error}");
    }
}

#[test]
fn objects_merge_and_rules_add_up() {
    let scratch = Scratch::new(&[
        (USER, r#"{"team": {"max_agents": 2, "copy": ["a"]}, "permissions": {"deny": ["A"], "writable": ["~/w"]}}"#),
        (PROJECT, r#"{"$schema": "x", "team": {"copy": ["b"]}, "permissions": {"deny": ["B"]}}"#),
        (PERSONAL, r#"{"theme": 1, "permissions": {"ask": ["C"], "defaultMode": "bypassPermissions"}}"#),
        (CLAUDE, r#"{"permissions": {"allow": ["D"], "additionalDirectories": ["lib"]}}"#),
    ]);
    let Loaded { settings, rules, .. } = scratch.load(Trust::All).unwrap();
    assert_eq!((settings.team.max_agents, settings.team.copy), (2, vec!["b".into()]));
    assert_eq!(settings.permissions.writable, [scratch.path("home/w"), scratch.path("project/lib")]);
    assert_eq!(settings.permissions.mode, Mode::Auto);
    let rules: Vec<_> =
        rules.iter().map(|rule| (rule.kind, &*rule.text, rule.base.file_name().unwrap().to_str().unwrap())).collect();
    use RuleKind::*;
    assert_eq!(rules, [(Deny, "A", "keepon"), (Ask, "C", ".claude"), (Deny, "B", "project"), (Allow, "D", "project")]);
}

#[test]
fn what_widens_waits_for_trust() {
    let strict = r#"{"permissions": {"mode": "ask", "network": false}}"#;
    let baseline = Scratch::new(&[(USER, strict)]).untrusted().settings;
    for (file, text, shown) in [
        (PROJECT, r#"{"hooks": {"Stop": [{"hooks": [{"command": "make it"}]}]}}"#, "make it"),
        (PROJECT, r#"{"providers": {"anthropic": {"base_url": "http://a.test"}}}"#, "http://a.test"),
        (PROJECT, r#"{"permissions": {"mode": "auto"}}"#, "auto"),
        (PROJECT, r#"{"permissions": {"network": true}}"#, "network"),
        (PROJECT, r#"{"permissions": {"writable": ["/opt"]}}"#, "/opt"),
        (CLAUDE, r#"{"permissions": {"allow": ["Bash"]}}"#, "Bash"),
        ("project/.claude/settings.local.json", r#"{"hooks": {"Stop": [{"x": "\u202e"}]}}"#, "\\u{202e}"),
        (SERVERS, r#"{"mcpServers": {"db": {"command": "serve-db"}}}"#, "serve-db"),
    ] {
        let scratch = Scratch::new(&[(USER, strict), (file, text)]);
        let before = scratch.untrusted();
        assert!(
            before.settings == baseline && before.rules.len() + before.hooks.len() + before.mcp.len() == 0,
            "{text}"
        );
        assert!(before.gated.items[0].contains(shown) && before.warnings[0].contains("keepon trust"), "{before:?}");
        let after = scratch.load(Trust::Digest(Some(before.gated.digest))).unwrap();
        assert!(after.gated.trusted && (after.settings != baseline || !after.mcp.is_empty()), "{text}");
    }
}

#[test]
fn a_project_may_tighten() {
    let text = r#"{"permissions": {"mode": "ask", "network": false, "deny": ["A"], "ask": ["B"]}}"#;
    let scratch = Scratch::new(&[(PROJECT, text)]);
    let Loaded { settings, rules, warnings, .. } = scratch.untrusted();
    assert_eq!((settings.permissions.mode, settings.permissions.network), (Mode::Ask, false));
    assert_eq!((rules.len(), warnings.len()), (2, 0));
    scratch.write(CLAUDE, r#"{"permissions": {"defaultMode": "plan"}}"#);
    assert_eq!(scratch.untrusted().settings.permissions.mode, Mode::Plan);
}

#[test]
fn trust_outlives_other_edits_only() {
    let scratch = Scratch::new(&[(PROJECT, r#"{"hooks": {"Stop": [{"a": 1, "b": 2}]}}"#)]);
    let trust = Trust::Digest(Some(scratch.untrusted().gated.digest));
    scratch.write(PROJECT, r#"{"agents": [{"name": "ann"}], "hooks": {"Stop": [{"b": 2, "a": 1}]}}"#);
    assert!(scratch.load(trust.clone()).unwrap().gated.trusted);
    assert_eq!(roster(&scratch.env(), ProjectFiles::at(&scratch.path("project"))).unwrap()[0].name, "ann");
    scratch.write(PROJECT, r#"{"hooks": {"Stop": [{"a": 1, "b": 3}]}}"#);
    assert!(scratch.load(trust).unwrap().warnings[0].contains("changed"));
}

#[test]
fn servers_come_in_order_and_a_broken_list_is_a_warning() {
    let scratch = Scratch::new(&[(SERVERS, r#"{"mcpServers": {"shared": {}}}"#)]);
    let projects = json!({scratch.path("project").to_str().unwrap(): {"mcpServers": {"local": {}}}, "/other": 1});
    scratch.write("home/.claude.json", &json!({"mcpServers": {"user": {}}, "projects": projects}).to_string());
    let servers = |loaded: Loaded| loaded.mcp.into_iter().map(|(_, servers)| servers).collect::<Vec<_>>();
    assert_eq!(servers(scratch.load(Trust::All).unwrap()), ["user", "shared", "local"].map(|name| json!({name: {}})));
    scratch.write(SERVERS, "{");
    let loaded = scratch.untrusted();
    assert!(loaded.mcp.len() == 2 && loaded.warnings[0].contains(".mcp.json"));
}

#[test]
fn folders_follow_xdg() {
    let env = Env::from_iter([("HOME", "/h"), ("XDG_STATE_HOME", "/s"), ("XDG_DATA_HOME", "relative")]);
    assert_eq!(env.state_dir().unwrap(), Path::new("/s/keepon"));
    assert_eq!(env.data_dir().unwrap(), Path::new("/h/.local/share/keepon"));
    assert!(Env::default().config_dir().unwrap_err().to_string().contains("HOME"));
}

#[test]
fn names_resolve_to_models() {
    let own = r#"{"model": "my/a", "providers": {"my": {"api": "openai-chat", "base_url": "http://my.test/v1/"}},
        "models": {"my/b": {"price": {"input": 1}}, "my/c": {"context_window": 9, "price": {"input": 1, "output": 2}}}}"#;
    let gateway =
        r#"{"model": "gate/claude-x", "providers": {"gate": {"api": "anthropic", "base_url": "http://g.test"}}}"#;
    for (settings, variables, name, expected) in [
        ("{}", "", None, "keepon demo"),
        ("{}", "ANTHROPIC_API_KEY= k\n", None, "anthropic/claude-sonnet-5-6 https://api.anthropic.com k"),
        ("{}", "ANTHROPIC_API_KEY=k", Some("opus"), "anthropic/claude-opus"),
        ("{}", "ANTHROPIC_API_KEY=,OPENAI_API_KEY=k,OPENAI_BASE_URL=http://o.test", None, "-sol http://o.test k"),
        ("{}", "OPENAI_API_KEY=k", Some("haiku"), "set ANTHROPIC_API_KEY"),
        (r#"{"model": "kimi/k2"}"#, "", Some("haiku"), "set ANTHROPIC_API_KEY"),
        (gateway, "", Some("haiku"), "gate/claude-haiku"),
        ("{}", "ANTHROPIC_AUTH_TOKEN=t,ANTHROPIC_MODEL=a/b", None, "anthropic/a/b https://api.anthropic.com t true"),
        ("{}", "ANTHROPIC_API_KEY=k,ANTHROPIC_BASE_URL=a.test", None, "ANTHROPIC_BASE_URL must begin"),
        ("{}", "ANTHROPIC_API_KEY=a\nb", None, "copy the key again"),
        ("{}", "OPENROUTER_API_KEY=k", None, "--model openrouter/MODEL"),
        ("{}", "OPENROUTER_API_KEY=k", Some("openrouter/a/b"), "openrouter/a/b https"),
        ("{}", "", Some("olama/a"), "the nearest is ollama"),
        ("{}", "", Some("ollama/"), "empty"),
        (own, "", None, "my/a http://my.test/v1 - false 128000 None"),
        (own, "", Some("b"), "needs both"),
        (own, "", Some("c"), "9 Some(2.0)"),
    ] {
        let env: Env = variables.split(',').filter_map(|pair| pair.split_once('=')).collect();
        let got = match serde_json::from_str::<Settings>(settings).unwrap().resolve(&env, name) {
            Ok(model) => {
                let key = model.secrets().next().unwrap_or("-");
                let bearer = model.key.as_ref().is_some_and(|key| key.sent_as == keepon_model::SentAs::Bearer);
                let price = model.price.map(|price| price.output);
                format!("{} {} {key} {bearer} {} {price:?}", model.name(), model.base_url, model.context_window)
            }
            Err(error) => error.to_string(),
        };
        assert!(got.contains(expected), "{variables} {name:?}: {got}");
    }
}

#[test]
fn key_variables_include_the_users_own() {
    let settings: Settings = serde_json::from_str(r#"{"providers": {"openai": {"api_key_env": "MINE"}}}"#).unwrap();
    for name in ["MINE", "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"] {
        assert!(settings.key_variables().contains(&name.into()), "{name}");
    }
}

#[test]
fn the_published_schema_is_current() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&file, format!("{:#}\n", schema())).unwrap();
    }
    let published: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(published == schema(), "the schema is stale; run this test with UPDATE_SCHEMA=1");
}

#[test]
fn a_linked_worktree_has_its_own_files_and_the_main_checkouts_others() {
    let deny = |rule: &str| json!({"permissions": {"deny": [rule]}}).to_string();
    let scratch = Scratch::new(&[
        (PROJECT, &deny("Bash(a)")),
        (CLAUDE, &deny("Bash(b)")),
        ("linked/.claude/settings.json", &deny("Bash(c)")),
    ]);
    let files = ProjectFiles {
        checkout: &scratch.path("linked"),
        main: &scratch.path("project"),
        start: &scratch.path("linked"),
    };
    let rules = load(&scratch.env(), files, Trust::All).unwrap().rules;
    assert!(rules.iter().map(|rule| rule.text.as_str()).eq(["Bash(a)", "Bash(c)"]));
    assert!(rules.iter().all(|rule| rule.base == files.checkout));
}

#[test]
fn claude_codes_off_switches_hold_but_a_project_cannot_silence_personal_hooks() {
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "x"}]}]});
    for (off_in, left) in [(PERSONAL, vec![PROJECT]), (CLAUDE, vec![PERSONAL, PROJECT])] {
        let on = json!({"hooks": hooks}).to_string();
        let servers = r#"{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}"#;
        let scratch = Scratch::new(&[(PERSONAL, &on), (PROJECT, &on), (CLAUDE, &on), (SERVERS, servers)]);
        let off = json!({"hooks": hooks, "disableAllHooks": true, "disabledMcpjsonServers": ["a"]});
        scratch.write(off_in, &off.to_string());
        let loaded = scratch.load(Trust::All).unwrap();
        assert!(loaded.hooks.into_iter().map(|(file, _)| file).eq(left.into_iter().map(|name| scratch.path(name))));
        assert_eq!(loaded.mcp[0].1, json!({"b": {"command": "b"}}));
    }
}
