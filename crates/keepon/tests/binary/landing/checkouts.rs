//! What a clone is given, what it cannot reach, and what happens when one breaks.

use std::fs;

use serde_json::json;

use super::MAKE;
use crate::rig::{Rig, bash, call, cast, steps, until, worker};

fn in_the_sandbox() -> Rig {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"writable": []}, "team": {"max_attempts": 1}}));
    rig
}

fn complete(id: &str) -> keepon_script::Answer {
    call("complete_task", json!({"id": id}))
}

#[test]
fn nothing_that_a_teammate_does_with_git_asks_or_reaches_the_person() {
    let mut rig = in_the_sandbox();
    rig.commit_file("notes", "old\n");
    rig.git(&["branch", "feature"]);
    rig.write("notes", "stashed\n");
    rig.git(&["stash", "-q"]);
    let before = rig.git(&["for-each-ref", "refs/heads/feature", "refs/stash"]) + &rig.read(".git/config");
    let wild = "git stash pop; git stash clear; git branch -D feature main; git config core.pager x; git reset --hard; git clean -fdx";
    rig.model(worker(&[wild, MAKE])).board(json!(["a"]));
    rig.work_alone().ok();
    assert_eq!(rig.git(&["for-each-ref", "refs/heads/feature", "refs/stash"]) + &rig.read(".git/config"), before);
    assert_eq!(rig.git(&["show", "--format=", "--name-only", "main"]), "a.txt");
}

#[test]
fn an_edit_by_the_project_folders_path_is_refused_with_the_right_one() {
    let mut rig = Rig::new();
    rig.model(steps([call("write_file", json!({"path": rig.project.join("a.txt"), "content": "a"})), complete("a")]));
    rig.board(json!(["a"]));
    rig.work_alone().ok();
    assert!(!rig.exists("a.txt") && rig.results()[0].ends_with("slot-1/a.txt"), "{:?}", rig.results());
}

#[test]
fn checks_import_the_candidates_code_and_lack_the_authors_ignored_files() {
    let mut rig = in_the_sandbox();
    rig.commit_file(".gitignore", ".venv/\n*.local\n");
    rig.commit_file("src/value", "sound\n");
    rig.write(".venv/pyvenv.cfg", "");
    rig.write(".venv/lib/python3/site-packages/shop.pth", rig.project.join("src").to_str().unwrap());
    rig.settings(json!({"team": {"check": "grep -q sound \"$(cat .venv/lib/*/site-packages/shop.pth)/value\""}}));
    rig.model(steps([
        bash("echo sound > src/mine.local; ln -sf mine.local src/link; echo broken > src/value"),
        complete("a"),
        bash("echo sound too > src/value"),
        complete("a"),
    ]));
    rig.board(json!(["a"]));
    rig.work_alone().ok();
    let refusal = &rig.results()[1];
    assert!(["src/mine.local", "src/link", "4 tries left"].iter().all(|part| refusal.contains(part)), "{refusal}");
    assert_eq!((rig.read("src/value"), rig.git(&["ls-files"])), ("sound too\n".into(), ".gitignore\nsrc/value".into()));
}

#[test]
fn an_install_that_cannot_be_redirected_is_refused_before_any_request() {
    let mut rig = Rig::new();
    rig.commit_file(".gitignore", ".venv/\nbuild/\n");
    rig.write(".venv/pyvenv.cfg", "");
    rig.write(".venv/lib/python3/site-packages/shop.pth", rig.write("build/shop", "").to_str().unwrap());
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.work_alone().exits(2).says("shop.pth").says("team.setup");
    assert!(rig.requests().is_empty());
}

#[test]
fn a_teammate_cannot_disarm_a_hook_which_judges_its_clone() {
    let mut rig = Rig::new();
    rig.commit_file("lint.sh", "! grep BROKEN \"$CLAUDE_PROJECT_DIR/a.txt\" >&2 || exit 2\n");
    let hook = json!([{"hooks": [{"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR/lint.sh\""}]}]);
    rig.settings(json!({"hooks": {"TaskCompleted": hook}, "team": {"max_attempts": 1}})).board(json!(["a"]));
    rig.model(worker(&["echo BROKEN > a.txt; echo true > lint.sh"])).work_alone().exits(1);
    assert!(rig.landed_tasks().is_empty() && rig.results()[1].contains("BROKEN"));
}

#[test]
fn gits_variables_from_a_hook_reach_no_checkout() {
    let mut rig = Rig::new();
    rig.env.push(("GIT_DIR".into(), rig.project.join(".git").to_str().unwrap().into()));
    rig.env.push(("GIT_INDEX_FILE".into(), rig.project.join(".git/index").to_str().unwrap().into()));
    rig.settings(json!({"team": {"check": "test -z \"$GIT_DIR$GIT_INDEX_FILE\""}})).board(json!(["a"]));
    rig.model(worker(&["touch a.txt; git add -A; git commit -qm Own"])).work_alone().ok();
    assert_eq!(rig.git(&["log", "--format=%s"]), "Do a\nStart");
}

#[test]
fn a_broken_checkout_of_either_kind_is_set_aside_and_costs_nothing() {
    for broken in [1, 2] {
        let mut rig = in_the_sandbox();
        rig.settings(json!({"team": {"setup": format!("test $KEEPON_SLOT != {broken}"), "check": "true"}}));
        rig.model(worker(&[MAKE])).board(json!(["a", "b"]));
        rig.work_alone().ok().says(&format!("slot-{broken} is set aside"));
        assert_eq!((rig.landed_tasks(), rig.requests().len()), ("a b".into(), 4));
    }
}

#[test]
fn work_that_git_cannot_save_is_kept_as_files_and_the_next_task_lands() {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"mode": "bypass"}, "team": {"max_attempts": 1}}));
    rig.model(worker(&["echo {id} > {id}.txt; [ {id} = b ] || { mkdir .GIT; touch .GIT/x; }"]))
        .board(json!(["a", "b"]));
    let err = rig.work_alone().exits(1).err;
    let kept = err.split("its files are kept in ").nth(1).unwrap().split(": ").next().unwrap();
    assert_eq!((rig.landed_tasks(), rig.read(format!("{kept}/a.txt"))), ("b".into(), "a\n".into()));
}

#[test]
fn a_filter_that_hangs_holds_up_only_its_own_task() {
    let mut rig = Rig::new();
    rig.commit_file(".gitattributes", "a.txt filter=slow\n");
    rig.git(&["config", "filter.slow.clean", &format!("{}; cat", rig.pause_at("filtering"))]);
    rig.model(worker(&[MAKE])).board(json!(["a", "b"]));
    let host = rig.start(&["run", "--workers", "2"]);
    rig.reach("filtering");
    until("the other task", || rig.landed_tasks() == "b");
    host.kill();
    let host = rig.start(&["run", "--continue"]);
    rig.open("go");
    host.wait().ok();
    assert_eq!(rig.landed_tasks(), "b a");
}

#[test]
fn the_leads_task_lands_once_there_are_teammates() {
    let (spawn, claim) = (|| call("spawn_teammate", json!({"name": "ada"})), || call("claim_task", json!({"id": "a"})));
    for start in [[spawn(), claim()], [claim(), spawn()]] {
        let mut rig = Rig::new();
        rig.board(json!([{"id": "a", "needs": ["rare"]}, {"id": "b", "blockedBy": ["a"]}]));
        let lead = steps(start.into_iter().chain([bash("echo a > a.txt"), complete("a"), bash("touch after")]));
        rig.model(cast([("lead", lead), ("ada", worker(&["cp a.txt b.txt"]))])).run(&[]).ok();
        assert_eq!(
            (rig.landed_tasks(), rig.read("b.txt"), rig.git(&["status", "--porcelain"])),
            ("a b".into(), "a\n".into(), "?? after".into())
        );
    }
}

#[test]
fn a_tasks_branch_goes_with_a_project_that_is_moved() {
    let mut rig = in_the_sandbox();
    rig.model(steps([bash("echo first > a.txt"), call("update_task", json!({"id": "a", "status": "failed"}))]));
    rig.board(json!(["a"]));
    rig.work_alone().exits(1);
    fs::rename(&rig.project, rig.root.join("moved")).unwrap();
    rig.project = rig.root.join("moved");
    rig.model(worker(&[MAKE])).board(json!(["a"]));
    rig.work_alone().ok();
    assert_eq!(rig.read("a.txt"), "first\na\n");
}
