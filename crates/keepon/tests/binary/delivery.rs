//! `--branch` and `--push`, against a bare repository.

mod github;
mod issues;
mod pulls;

use serde_json::json;

use crate::rig::{Ended, Rig, until, worker};

const MAKE: &str = "echo {id} > {id}.txt";
const NIGHT: [&str; 6] = ["run", "--workers", "1", "--branch", "night", "--push"];

impl Rig {
    fn with_origin() -> Self {
        let rig = Rig::new();
        rig.git(&["clone", "-q", "--bare", ".", "../origin.git"]);
        rig.git(&["remote", "add", "origin", "../origin.git"]);
        rig
    }

    #[track_caller]
    fn origin(&self, args: &[&str]) -> String {
        self.git(&[&["-C", "../origin.git"], args].concat())
    }

    /// The files on a branch of the remote, if it has that branch.
    fn pushed(&self, branch: &str) -> String {
        let listed = self.program("git").args(["-C", "../origin.git", "ls-tree", "--name-only", branch]).output();
        String::from_utf8(listed.unwrap().stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn shell(&self, script: &str) -> Ended {
        self.spawn(self.program("sh").args(["-ec", script])).wait().ok()
    }

    /// Somebody else commits a file, and pushes it.
    fn others_push(&self, branch: &str, file: &str) {
        self.shell(&format!(
            "rm -rf ../other; git clone -q -b {branch} ../origin.git ../other; cd ../other
             echo theirs > {file}; git add .; git commit -qm Theirs; git push -q"
        ));
    }

    fn remote_hook(&self, name: &str, script: &str) {
        self.write(format!("../origin.git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
        self.shell(&format!("chmod +x ../origin.git/hooks/{name}"));
    }

    /// Lands and pushes `a`, and then lands `b` while the remote is away.
    fn with_b_unpushed(check: &str) -> Self {
        let mut rig = Rig::with_origin();
        rig.model(worker(&[MAKE])).settings(json!({"team": {"check": check}})).board(json!(["a"]));
        rig.keepon(&NIGHT).ok();
        rig.shell("mv ../origin.git ../away.git");
        rig.board(json!(["b"]));
        rig.resume(&[]).exits(4).says("night is not pushed to origin");
        rig.shell("mv ../away.git ../origin.git");
        rig
    }
}

#[test]
fn a_branch_is_made_and_is_pushed_only_when_asked() {
    let mut rig = Rig::with_origin();
    rig.model(worker(&[MAKE])).settings(json!({"team": {"branch": "main"}})).board(json!(["a"]));
    rig.keepon(&NIGHT[..5]).ok();
    assert_eq!((&*rig.git(&["ls-tree", "--name-only", "night"]), &*rig.origin(&["branch"])), ("a.txt", "* main"));
    rig.resume(&["--push"]).ok().says("pushed night to origin");
    assert_eq!([rig.pushed("night"), rig.pushed("main"), rig.git(&["ls-tree", "main"])], ["a.txt", "", ""]);
    let delivery = &rig.json(&["status"])["deliveries"][0];
    assert_eq!((&delivery["branch"], &delivery["pushed"]), (&json!("night"), &json!(true)));
}

#[test]
fn a_task_is_stacked_on_what_others_have_pushed() {
    let mut rig = Rig::with_origin();
    let wait = format!("[ {{id}} = a ] || {}; {MAKE}", rig.gate("go"));
    rig.model(worker(&[&wait])).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let run = rig.start(&NIGHT);
    until("the first push", || run.err().contains("pushed night"));
    rig.others_push("night", "theirs.txt");
    rig.open("go");
    run.wait().ok();
    assert_eq!(rig.origin(&["log", "--format=%s", "night"]), "Do b\nTheirs\nDo a\nStart");
}

#[test]
fn work_on_both_sides_is_merged_and_checked_before_it_is_pushed() {
    let rig = Rig::with_b_unpushed("[ ! -e bad.txt ] || { echo BROKEN; exit 1; }");
    rig.others_push("night", "bad.txt");
    rig.resume(&[]).exits(4).says("BROKEN");
    assert_eq!((&*rig.pushed("night"), &*rig.git(&["log", "-1", "--format=%s", "night"])), ("a.txt bad.txt", "Do b"));
    rig.shell("cd ../other; git mv bad.txt good.txt; git commit -qm Mend; git push -q");
    rig.resume(&[]).ok();
    assert_eq!(rig.pushed("night"), "a.txt b.txt good.txt");
    assert_eq!((rig.origin(&["rev-parse", "night"]), rig.requests().len()), (rig.git(&["rev-parse", "night"]), 4));
}

#[test]
fn a_conflict_or_a_rewritten_branch_waits_for_the_person() {
    let rig = Rig::with_b_unpushed("true");
    rig.others_push("night", "b.txt");
    rig.resume(&[]).exits(4).says("conflicts with it in b.txt");
    rig.origin(&["branch", "-f", "night", "main"]);
    rig.resume(&[]).exits(4).says("rewritten on the remote");
    assert_eq!(rig.pushed("night"), "");
    assert!(rig.keepon(&["report"]).ok().out.contains("night  not pushed; it was rewritten"));
}

#[test]
fn a_refused_push_loses_nothing() {
    let mut rig = Rig::with_origin();
    rig.remote_hook("pre-receive", "echo PROTECTED >&2; exit 1");
    rig.model(worker(&[MAKE])).board(json!(["a", "b"]));
    rig.keepon(&NIGHT).exits(4).says("PROTECTED");
    rig.remote_hook("pre-receive", "");
    rig.resume(&[]).ok();
    assert_eq!((&*rig.pushed("night"), rig.requests().len()), ("a.txt b.txt", 4));
}

#[test]
fn a_run_at_its_limit_still_pushes_what_has_landed() {
    let mut rig = Rig::with_origin();
    rig.model(worker(&[MAKE])).board(json!(["a", "b"]));
    rig.keepon(&[&NIGHT[..], &["--max-steps", "2"]].concat()).exits(3);
    assert_eq!((&*rig.pushed("night"), rig.requests().len()), ("a.txt", 2));
}

#[test]
fn what_cannot_work_is_refused_before_any_model_call() {
    let mut rig = Rig::with_origin();
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    let refuses = |rig: &Rig, flags: &[&str], why| drop(rig.keepon(&[&NIGHT[..3], flags].concat()).exits(2).says(why));
    for name in ["--branch=-f", "--branch=a..b", "--branch=a:main", "--branch=HEAD", "--branch=", "--branch=a/"] {
        refuses(&rig, &[name], "cannot be the name of a branch");
    }
    refuses(&rig, &["--branch", "keepon/a"], "unlanded work");
    refuses(&rig, &["--pr", "all"], "one, each");
    refuses(&rig, &["--pr", "one"], "names no repository on GitHub");

    rig.git(&["remote", "set-url", "origin", "https://forge.test/ada/shop"]);
    rig.shell("mkdir ../bin; ln -s \"$(command -v git)\" ../bin/git");
    rig.env.push(("PATH".into(), rig.root.join("bin").display().to_string()));
    refuses(&rig, &["--pr", "each"], "`gh` could not be started");
    rig.env.pop();

    rig.settings(json!({"team": {"remote": "../origin.git"}}));
    refuses(&rig, &NIGHT[3..], "has no remote");
    rig.settings(json!({"team": {"worktrees": false}}));
    refuses(&rig, &["--push"], "team.worktrees");
    assert_eq!((rig.requests().len(), &*rig.git(&["branch"])), (0, "* main"));
}
