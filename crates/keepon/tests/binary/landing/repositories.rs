//! Ordinary repositories: each works, or is refused before any model call.

use std::fs;

use serde_json::json;

use super::MAKE;
use crate::rig::{Rig, worker};

fn rig_with_a_task() -> Rig {
    let mut rig = Rig::new();
    rig.model(worker(&[MAKE]));
    rig.board(json!(["a"]));
    rig
}

#[test]
fn with_no_branch_to_land_on_the_way_out_is_named() {
    for (git, cause) in
        [(["checkout", "-q", "--detach"].as_slice(), "team.branch"), (&["update-ref", "-d", "HEAD"], "commit")]
    {
        let rig = rig_with_a_task();
        rig.git(git);
        rig.work_alone().exits(2).says(cause);
        assert_eq!((rig.requests().len(), rig.json(&["sessions"])), (0, json!([])));
    }
}

#[test]
fn team_branch_lands_behind_a_detached_head_with_no_identity_and_no_hooks() {
    let mut rig = rig_with_a_task();
    rig.settings(json!({"team": {"branch": "main"}})).git(&["checkout", "-q", "--detach"]);
    rig.write(rig.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    for hook in ["pre-commit", "post-checkout", "reference-transaction"] {
        fs::create_dir_all(rig.project.join(".git/hooks")).unwrap();
        std::os::unix::fs::symlink("/bin/false", rig.project.join(".git/hooks").join(hook)).unwrap();
    }
    rig.work_alone().ok();
    assert_eq!((rig.landed_tasks(), rig.exists("a.txt")), ("a".into(), false));
}

#[test]
fn a_start_from_a_subfolder_or_a_linked_worktree_finds_the_board() {
    for (start, lands) in [("目录/sub", "a.txt"), ("../linked tree", "../linked tree/a.txt")] {
        let rig = rig_with_a_task();
        rig.commit_file("目录/sub/file", "");
        rig.git(&["worktree", "add", "-qb", "side", "../linked tree"]);
        rig.spawn(rig.command(&["run", "--workers", "1"]).current_dir(rig.project.join(start))).wait().ok();
        assert_eq!((rig.read(lands), rig.standings()), ("a\n".into(), "a:completed".into()));
    }
}

#[test]
fn a_clone_has_the_submodules() {
    let (mut rig, library) = (rig_with_a_task(), Rig::new());
    library.commit_file("lib.txt", "from the library\n");
    rig.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", library.project.to_str().unwrap(), "lib"]);
    rig.git(&["commit", "-qm", "Add lib"]);
    rig.model(worker(&["cp lib/lib.txt a.txt"])).work_alone().ok();
    assert_eq!((rig.read("a.txt"), rig.git(&["status", "--porcelain"])), ("from the library\n".into(), String::new()));
}

#[test]
fn with_no_git_the_team_works_in_the_folder() {
    let rig = rig_with_a_task();
    // A repository at the rig's `GIT_CEILING_DIRECTORIES` is not the project's.
    fs::rename(rig.project.join(".git"), rig.root.join(".git")).unwrap();
    rig.work_alone().ok().says("not a git repository");
    assert_eq!(rig.read("a.txt"), "a\n");
}

#[test]
fn the_settings_of_a_bare_repositorys_worktree_hold() {
    let rig = rig_with_a_task();
    rig.commit_file(".team/config.json", r#"{"team": {"check": "false", "max_attempts": 1}}"#);
    rig.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    rig.git(&["-C", "../bare.git", "worktree", "add", "-q", "../tree", "main"]);
    let there = |args: &[&str]| rig.spawn(rig.command(args).current_dir(rig.root.join("tree"))).wait();
    there(&["task", "add", "Do a", "--id", "a"]).ok();
    there(&["run", "--workers", "1"]).exits(4).says("fails on the branch itself");
    assert!(rig.exists("../tree/.team/shared/taskboard.json") && !rig.exists("../tree/a.txt"));
}
