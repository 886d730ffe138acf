//! Modes, rules, the sandbox and questions.

use keepon_script::Answer;
use serde_json::{Value, json};

use crate::rig::{Rig, bash, call, left_out, say, steps, until};

fn write(path: &str) -> Answer {
    call("write_file", json!({"path": path, "content": "x"}))
}

fn with(permissions: Value) -> Rig {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": permissions}));
    rig
}

/// A rig in `auto` mode, unless this machine cannot confine its commands.
fn sandboxed(permissions: Value) -> Option<Rig> {
    if !keepon_sandbox::can_confine() {
        left_out("this system has no sandbox");
        return None;
    }
    let mut rig = Rig::confined();
    rig.settings(json!({"permissions": permissions}));
    Some(rig)
}

fn question(rig: &Rig) -> String {
    rig.json(&["approvals"])[0]["id"].to_string()
}

#[test]
fn each_mode_lets_through_what_it_should() {
    for (mode, allowed) in [("plan", "1100000"), ("ask", "1110000"), ("bypass", "1111110")] {
        let mut rig = with(json!({"allow": ["Bash(mkdir:*)"], "deny": ["Bash(touch:*)"]}));
        let reads = [call("glob", json!({"pattern": "*"})), bash("git status && ls")];
        let rest = [bash("mkdir a"), write("b"), bash("mkdir c; git reset --hard"), write("../d"), bash("(touch e)")];
        rig.model(steps(reads.into_iter().chain(rest))).run(&["--mode", mode, "--on-ask", "deny"]).ok();
        let went: String = rig.last_request().results().iter().map(|it| if it.is_error { '0' } else { '1' }).collect();
        assert_eq!(went, allowed, "in {mode} mode");
    }
}

#[test]
fn the_sandbox_confines_writes_and_says_so() {
    let Some(mut rig) = sandboxed(json!({"writable": ["~/open"]})) else { return };
    rig.write(rig.home.join("open/old"), "");
    rig.model(steps([
        bash("echo > a && git add a && git commit -qm a && echo > ~/open/new && rm \"$(mktemp)\""),
        bash("echo > ~/out"),
        bash("for folder in ~/.local/state/keepon/*/; do test -d \"$folder\" && ! touch \"$folder/a\"; done"),
        call("bash", json!({"command": "echo > ~/out", "run_in_background": true})),
        say("I wait."),
    ]));
    rig.run(&["--check", "! echo > ~/out"]).ok();
    let last = rig.last_request();
    assert!(!last.results()[0].is_error && rig.home.join("open/new").exists() && !rig.home.join("out").exists());
    assert!(!last.results()[2].is_error, "the store is closed to commands");
    for told in [&last.results()[1].text, last.events("task_notification")[0].body] {
        assert!(told.contains("writable") && told.contains("unsandboxed"), "{told}");
    }
}

#[test]
fn what_the_sandbox_cannot_stop_asks() {
    let Some(mut rig) = sandboxed(json!({})) else { return };
    rig.write("src/a", "");
    let escape = call("bash", json!({"command": "echo > ~/out", "unsandboxed": true}));
    let risky = ["git push", "git clean -fd", "rm -r src"].map(bash);
    let edits = ["../out", ".git/hooks/pre-commit", ".team/config.json"].map(write);
    rig.model(steps(risky.into_iter().chain(edits).chain([escape.clone()]))).run(&["--on-ask", "deny"]).ok();
    assert!(rig.results().iter().all(|text| text.contains("needs a person's permission")), "{:?}", rig.results());
    rig.model(steps([escape])).run(&[]).exits(4);
    rig.keepon(&["approve", &question(&rig)]).ok();
    rig.resume(&[]).ok();
    assert!(rig.home.join("out").exists());
}

#[test]
fn a_waiting_run_takes_an_answer_and_always_holds_for_later_sessions() {
    let mut rig = with(json!({"mode": "ask"}));
    let running = rig.model(steps([bash("touch a")])).start(&["run", "Go.", "--on-ask", "wait"]);
    until("the question", || running.err().contains("approve"));
    rig.keepon(&["approve", &question(&rig), "--always"]).ok();
    running.wait().ok();
    rig.model(steps([bash("touch a"), bash("touch b")])).run(&[]).exits(4).says("touch b");
    assert!(rig.exists("a") && !rig.exists("b"));
}

#[test]
fn a_stored_question_is_judged_again_under_new_flags() {
    for (flags, runs) in [(["--mode", "bypass"], true), (["--on-ask", "deny"], false)] {
        let mut rig = with(json!({"mode": "ask"}));
        rig.model(steps([bash("touch a")])).run(&[]).exits(4);
        let asked = rig.json(&["approvals"]);
        rig.resume(&[]).exits(4);
        assert_eq!(rig.json(&["approvals"]), asked);
        rig.resume(&flags).ok();
        assert_eq!((rig.exists("a"), rig.json(&["approvals"])), (runs, json!([])));
    }
}

#[test]
fn a_project_can_narrow_access_at_once_and_widen_it_only_with_trust() {
    let mut rig = with(json!({"mode": "ask"}));
    rig.write("secret", "hush");
    rig.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(touch:*)"], "deny": ["Read(./secret)"]}}"#);
    let work = || steps([call("read_file", json!({"path": "secret"})), bash("touch a")]);
    rig.model(work()).run(&["--on-ask", "deny"]).ok().says("keepon trust");
    assert!(!rig.exists("a") && !rig.results()[0].contains("hush"));
    assert!(rig.keepon(&["trust"]).ok().out.contains("Bash(touch:*)"));
    rig.model(work()).run(&[]).ok();
    assert!(rig.exists("a"));
    rig.settings(json!({"permissions": {"deny": ["Bash(rm"]}})).run(&[]).exits(2).says("Bash(rm");
}

#[test]
fn only_what_git_ignores_is_removed_without_a_question() {
    let Some(mut rig) = sandboxed(json!({})) else { return };
    rig.write(".gitignore", "/out\n/dist\n");
    ["out/a", "dist/a", "src/a"].iter().for_each(|file| drop(rig.write(file, "")));
    rig.model(steps([bash("rm -r out"), bash("rm -r dist src")])).run(&[]).exits(4).says("rm -r dist src");
    assert_eq!(["out", "dist", "src"].map(|folder| rig.exists(folder)), [false, true, true]);
}
