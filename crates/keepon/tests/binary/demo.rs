//! `keepon demo`.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use crate::rig::{Rig, Running, until};

/// Starts the demo in a user's project whose settings and git variables would break it, if it read them.
fn start(rig: &Rig, args: &[&str]) -> Running {
    rig.write(rig.home.join(".config/keepon/config.json"), "not JSON");
    fs::create_dir(scratch(rig)).unwrap();
    rig.spawn(rig.command(args).env("TMPDIR", scratch(rig)).env("GIT_DIR", rig.project.join(".git")))
}

fn scratch(rig: &Rig) -> PathBuf {
    rig.root.join("it's temporary")
}

/// Whether a process works in the demo's folder, as its hosts, their supervisors and all commands do.
fn has_processes(rig: &Rig) -> bool {
    let mut all = fs::read_dir("/proc").into_iter().flatten().flatten();
    all.any(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(scratch(rig))))
}

#[test]
fn the_demo_builds_a_working_program_through_every_fault() {
    let rig = Rig::new();
    let out = start(&rig, &["demo", "--fast"]).wait().ok().out;
    for sight in ["529", "CUT REPLY", "BACKGROUND JOB", "SCHEDULE", "PLAN", "CONFLICT", "REVIEW", "KILL -9", "RESUMED"]
    {
        assert!(out.contains(&format!("  {sight}: ")), "no {sight} in:\n{out}");
    }
    for words in ["is a script", "6 landed", "1×  the host was killed", "total       1285.85", r"it'\''s temporary"] {
        assert!(out.contains(words), "no {words:?} in:\n{out}");
    }

    let stage = fs::read_dir(scratch(&rig)).unwrap().next().unwrap().unwrap().path();
    assert!(rig.read(stage.join("report.html")).contains("demo/scripted-model"));
    assert!(rig.exists(stage.join("spend/tests/parse.sh")));
    let readme = rig.read(stage.join("spend/README.md"));
    assert!(readme.contains("parse.sh") && readme.contains("chart.sh") && !readme.contains("<<<"), "{readme}");
    assert_eq!(rig.git(&["-C", stage.join("spend").to_str().unwrap(), "rev-list", "--count", "main"]), "7");

    assert!(!rig.home.join(".local").exists() && !rig.exists(".team"));
    assert_eq!(rig.git(&["rev-list", "--count", "--all"]), "1");
    until("the demo's processes to end", || !has_processes(&rig));
}

#[test]
fn an_interrupted_demo_leaves_nothing() {
    let rig = Rig::new();
    let demo = start(&rig, &["demo"]);
    until("the team to start", || demo.out().contains("takes money"));
    demo.signal(Signal::INT);
    demo.wait().exits(130).says("stopped");
    until("the demo's processes to end", || !has_processes(&rig));
    assert_eq!(fs::read_dir(scratch(&rig)).unwrap().count(), 0);
}
