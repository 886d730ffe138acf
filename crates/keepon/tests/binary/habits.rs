//! What a model is used to sending costs it no request, and gets past no guard.

use serde_json::json;

use crate::rig::{Rig, bash, call, steps};

#[test]
fn other_names_work_and_unknown_ones_say_what_to_send() {
    let mut rig = Rig::new();
    rig.write("sub/a.txt", "Old\n");
    rig.model(steps([
        call("edit_file", json!({"file_path": "sub/a.txt", "old_string": "Old", "new_string": "New"})),
        call("bash", json!({"cmd": "cat a.txt", "workdir": "sub", "description": "Look"})),
        call("grep", json!({"pattern": "new", "-i": true, "output_mode": "files_with_matches"})),
        call("bash", json!({"command": "true; touch made", "workdir": "missing"})),
        call("bash", json!({"command": "touch made", "env": {}})),
        call("Read", json!({"file_path": "sub/a.txt"})),
    ]));
    rig.run(&[]).ok();
    let texts = rig.results();
    assert_eq!(texts[..3], ["Edited sub/a.txt at line 1.\n     1\tNew", "New\n", "sub/a.txt\n"]);
    assert!(texts[4].contains("no argument `env`. Send {command, timeout_s?") && !rig.exists("made"));
    assert!(texts[5].contains("Use read_file instead. Send {path, offset?, limit?}."), "{}", texts[5]);
}

#[test]
fn rules_and_hooks_see_through_other_names() {
    let mut rig = Rig::new();
    rig.write("sub/key", "SECRET");
    let guard = json!([{"hooks": [{"command": "! grep -q '\"command\":\"touch' || exit 2"}]}]);
    rig.settings(json!({"permissions": {"deny": ["Read(./sub/key)"]}, "hooks": {"PreToolUse": guard}}));
    rig.model(steps([
        call("read_file", json!({"file_path": "sub/key"})),
        call("bash", json!({"cmd": "cat key", "workdir": "sub"})),
        call("grep", json!({"pattern": "SEC", "include": "sub/key"})),
        call("bash", json!({"cmd": "touch made"})),
    ]));
    rig.run(&[]).ok();
    assert!(!rig.results().concat().contains("SECRET") && !rig.exists("made"), "{:?}", rig.results());
}

#[test]
fn a_file_that_was_not_read_is_replaced_only_if_git_has_it() {
    let mut rig = Rig::new();
    ["clean", "dirty"].iter().for_each(|name| drop(rig.write(name, "old")));
    rig.git(&["add", "."]);
    rig.git(&["commit", "-m", "Both"]);
    ["dirty", "new"].iter().for_each(|name| drop(rig.write(name, "mine")));
    let names = ["clean", "dirty", "new"];
    rig.model(steps(names.map(|name| call("write_file", json!({"path": name, "content": "theirs"})))));
    rig.run(&[]).ok();
    assert_eq!(names.map(|name| rig.read(name)), ["theirs", "mine", "mine"]);
}

#[test]
fn the_prompt_says_where_the_agent_is() {
    let mut rig = Rig::new();
    rig.write("src/draft.rs", "");
    let tools = rig.write(rig.home.join("tools/jq"), "").with_file_name("");
    rig.settings(json!({"env": {"PATH": tools}})).model(steps([])).run(&["--mode", "plan"]).ok();
    let system = &rig.last_request().system;
    assert!(
        system.contains("\nBranch: main\nUncommitted: src/\nTop-level folders: src\nNot on the PATH: rg, python\n"),
        "{system}"
    );
}

#[test]
fn an_agent_whose_folder_is_gone_is_told_once_and_goes_on() {
    let mut rig = Rig::new();
    rig.write("sub/a", "");
    rig.model(steps([bash("rm -r ../sub"), bash("touch misplaced"), bash("mkdir sub"), bash("touch made")]));
    rig.spawn(rig.command(&["run", "Go.", "--mode", "bypass"]).current_dir(rig.project.join("sub"))).wait().ok();
    assert!(rig.results()[1].contains("is gone") && !rig.exists("misplaced") && rig.exists("made"));
}

#[test]
fn a_file_on_standard_input_that_is_not_read_is_named() {
    let mut rig = Rig::new();
    rig.write("next.md", "More.");
    rig.model(steps([])).run(&[]).ok();
    let mut shell = rig.program("sh");
    shell.args(["-c", r#""$0" run --continue < next.md"#, env!("CARGO_BIN_EXE_keepon")]);
    rig.spawn(&mut shell).wait().says("standard input is not read");
}
