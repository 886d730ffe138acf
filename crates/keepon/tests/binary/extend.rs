//! Instruction files, skills, commands, roles, notes, the web and MCP.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use keepon_script::Reply;
use serde_json::json;

use crate::rig::{Rig, bash, call, cast, say, script, steps, until};

#[test]
fn instructions_come_from_home_the_project_and_the_folders_that_are_touched() {
    let mut rig = Rig::new();
    rig.write(rig.home.join(".codex/AGENTS.md"), "Personal.");
    for (path, text) in [
        ("CLAUDE.md", "\u{feff}Shared.\r\n@docs/more.md\r\n"),
        ("docs/more.md", "Imported."),
        ("read/AGENTS.md", "For readers."),
        ("read/a", "a"),
        ("written/AGENTS.md", "For writers."),
        ("other/AGENTS.md", "For others."),
    ] {
        rig.write(path, text);
    }
    let read = call("read_file", json!({"path": "read/a"}));
    rig.model(steps([read.clone(), read, call("write_file", json!({"path": "written/b", "content": ""}))]));
    rig.run(&[]).ok();
    let last = rig.last_request();
    assert!(["Personal.", "Shared.", "Imported."].iter().all(|text| last.system.contains(text)), "{}", last.system);
    assert_eq!(
        ["For readers.", "For writers.", "For others."].map(|text| last.heard().matches(text).count()),
        [1, 1, 0]
    );
}

#[test]
fn skills_load_on_demand_and_commands_become_the_prompt() {
    let mut rig = Rig::new();
    rig.write(".agents/skills/ship/SKILL.md", "---\ndescription: When shipping.\n---\nTag it first.");
    rig.write(".claude/skills/torn/SKILL.md", "---\nname: [\n---\n");
    rig.write(".claude/commands/fix.md", "Fix issue $ARGUMENTS with care.");
    rig.model(steps(["ship", "sail"].map(|name| call("load_skill", json!({"name": name})))));
    rig.keepon(&["run", "/fix 12"]).ok().says("torn");
    let (last, results) = (rig.last_request(), rig.results());
    assert!(last.heard().contains("Fix issue 12 with care."));
    assert!(last.system.contains("When shipping.") && !last.system.contains("Tag it first."));
    assert!(results[0].contains("Tag it first.") && results[1].contains("ship"), "{results:?}");
    rig.keepon(&["run", "/etc/hosts is wrong"]).ok();
    assert_eq!(rig.last_request().news(), "/etc/hosts is wrong");
}

#[test]
fn a_subagent_has_its_roles_tools_and_returns_only_its_last_text() {
    let mut rig = Rig::new();
    rig.write(".claude/agents/a.md", "---\nname: scout\ndescription: Looks.\ntools: Read, Grep, Task\n---\nOnly look.");
    let lead = steps([call("subagent", json!({"prompt": "Find it.", "agent": "scout"}))]);
    rig.model(cast([("lead.", steps([bash("touch a"), say("Found.")])), ("lead", lead)])).run(&[]).ok();
    let first = &rig.requests()[1];
    assert_eq!((&*first.tools.join(","), first.news()), ("read_file,grep", "Find it."));
    assert!(first.system.contains("Only look.") && !rig.exists("a"));
    assert_eq!(rig.results(), ["Found."]);
}

#[test]
fn subagents_run_side_by_side_through_a_kill() {
    let mut rig = Rig::new();
    let both = Reply::call("subagent", json!({"prompt": "One."})).and_call("subagent", json!({"prompt": "Two."}));
    let helper = script([bash(&format!("echo >> began; {}", rig.gate("go"))), say("Seen.")]);
    let running = rig.model(cast([("lead.", helper), ("lead", script([both.into()]))])).start(&["run", "Go."]);
    until("both subagents", || rig.read("began").len() == 2);
    running.kill();
    rig.open("go");
    rig.resume(&[]).ok();
    assert_eq!((rig.results().concat(), rig.read("began").len()), ("Seen.Seen.".into(), 2));
}

#[test]
fn a_later_session_is_told_where_a_note_is() {
    let mut rig = Rig::new();
    let note = json!({"name": "../ports", "description": "Which ports are free.", "content": "From 4000 up."});
    rig.model(steps([call("remember", note)])).run(&[]).ok();
    rig.run(&[]).ok();
    let system = &rig.last_request().system;
    let (_, rest) = system.split_once("Which ports are free. (").unwrap();
    assert!(rig.read(rest.split_once(".md)").unwrap().0.to_owned() + ".md").contains("From 4000 up."));
    assert!(!system.contains("From 4000 up."));
}

#[test]
fn web_rules_hold_at_each_redirect() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head: String =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let start = match head.split(' ').nth(1) {
                Some("/near") => "302 Found\r\nLocation: /page".into(),
                Some("/far") => format!("302 Found\r\nLocation: http://localhost:{port}/page"),
                _ => "200 OK\r\nContent-Type: text/html".into(),
            };
            let _ = write!(socket, "HTTP/1.1 {start}\r\nConnection: close\r\n\r\n<h1>Hello</h1>");
        }
    });
    let mut rig = Rig::new();
    let fetches =
        ["near", "far"].map(|path| call("web_fetch", json!({"url": format!("http://127.0.0.1:{port}/{path}")})));
    rig.settings(json!({"permissions": {"deny": ["WebFetch(domain:localhost)"]}})).model(steps(fetches)).run(&[]).ok();
    let results = rig.results();
    assert!(results[0].contains("# Hello") && results[1].contains("WebFetch(domain:localhost)"), "{results:?}");
}

/// `look` is marked read-only, `die` ends the server, and `hang` never answers.
pub const SERVER: &str = r#"while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  tool='"inputSchema":{"type":"object"},"name"'
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *tools/list*) answer='"result":{"tools":[{'$tool':"look","annotations":{"readOnlyHint":true}},{'$tool':"die"},{'$tool':"hang"}]}';;
    *'"look"'*) answer='"result":{"content":[{"type":"text","text":"Seen."}]}';;
    *'"die"'*) exit 1;;
    *'"hang"'*) echo >> hung; continue;;
    *) answer='"error":{"code":-32601,"message":"Unknown"}';;
  esac
  echo '{"jsonrpc":"2.0","id":'${BASH_REMATCH[1]},$answer}
done"#;

pub fn with_server(calls: &[&str]) -> Rig {
    let mut rig = Rig::new();
    let servers = json!({"s": {"command": "bash", "args": ["server.sh"]}});
    rig.write("server.sh", SERVER);
    rig.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    rig.model(script(calls.iter().map(|tool| call(&format!("mcp__s__{tool}"), json!({})))));
    rig
}

#[test]
fn a_server_needs_trust_and_its_writing_tools_ask() {
    let rig = with_server(&["look", "die", "look"]);
    rig.run(&[]).ok().says("keepon trust");
    assert!(!rig.last_request().tools.iter().any(|tool| tool.starts_with("mcp__")));
    rig.run(&["--trust", "--mode", "auto"]).exits(4).says("mcp__s__die");
    rig.keepon(&["approve", &rig.json(&["approvals"])[0]["id"].to_string()]).ok();
    rig.resume(&[]).ok();
    let errors: Vec<_> = rig.last_request().results().iter().map(|result| result.is_error).collect();
    assert_eq!(errors, [false, true, false]);
}

#[test]
fn a_call_that_a_kill_interrupts_is_not_sent_again() {
    let rig = with_server(&["hang"]);
    let running = rig.start(&["run", "Go.", "--trust", "--mode", "bypass"]);
    until("the call", || rig.read("hung").len() == 1);
    running.kill();
    rig.resume(&[]).ok();
    assert!(rig.results()[0].contains("Interrupted") && rig.read("hung").len() == 1);
    until("the servers to end", || !rig.has_processes());
}
