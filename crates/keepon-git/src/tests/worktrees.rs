//! Worktrees as keepon 0.1 left them.

use serde_json::{Value, json};

use super::*;
use crate::disk::{digest, resolve};

/// Slot 1 as a worktree on the branch of the task `a`, with these notes on it.
fn old_slot(rig: &Rig, script: &str, phase: impl Fn(&str) -> Value) {
    let (slot, notes) = (resolve(&rig.slot(1)), rig.repo.project.root.join(".git/keepon-slots"));
    let base = rig.person(&format!(
        "git worktree add -qb keepon/a '{}'; mkdir .git/keepon-slots; git rev-parse main",
        slot.display()
    ));
    let head = rig.agent(1, &format!("{script}; git rev-parse keepon/a"));
    let record = json!({"slot": slot, "phase": phase(&head), "fresh": false, "conflicts": [], "copy": []});
    fs::write(notes.join(digest(slot.as_os_str().as_encoded_bytes())), record.to_string()).unwrap();
    fs::write(notes.join(digest(b"a")).with_extension("basis"), format!("{base}\n")).unwrap();
}

/// Twice, as after a kill.
fn adopt(rig: &Rig, has_landed: bool) -> Adopted {
    let step = Adopt { dir: rig.slot(1), task: Some("a".into()), has_landed, copy: vec![] };
    let adopted = rig.run(step.clone());
    assert_eq!(rig.run(step), adopted);
    assert_eq!(rig.person("git worktree list | grep -c ."), "1");
    rig.bases.lock().unwrap().insert("a".into(), adopted.bases.clone());
    adopted
}

fn working(_: &str) -> Value {
    json!({"Working": {"task": "a"}})
}

#[test]
fn work_goes_on_in_the_same_folder_and_what_was_dropped_stays_dropped() {
    let rig = Rig::new();
    rig.person("touch oops; git add oops; git commit -qm Oops");
    old_slot(&rig, "touch committed; git add -A; git commit -qm Half; touch loose .env; git add -f .env", working);
    rig.person("git reset -q --hard HEAD~");
    assert!(adopt(&rig, false).holds_work);
    rig.complete(1, "a");
    assert_eq!(
        (rig.files("main"), rig.refs(), rig.person("ls .git/keepon-slots")),
        (".env committed loose".into(), "".into(), "".into())
    );
}

#[test]
fn a_merge_under_way_is_still_one() {
    let rig = Rig::new();
    old_slot(&rig, "echo a >> list; git commit -qam A", working);
    rig.person("echo b >> list; git commit -qam B");
    rig.agent(1, "git merge -q main || true");
    adopt(&rig, false);
    assert_eq!(rig.prepare(1, "a"), Err(vec!["list".into()]));
    rig.agent(1, "echo both > list");
    rig.complete(1, "a");
    assert_eq!(rig.person("cat list"), "both");
}

#[test]
fn what_a_check_left_is_no_work() {
    for has_landed in [false, true] {
        let rig = Rig::new();
        old_slot(
            &rig,
            "touch a; git add a; git commit -qm A; touch litter",
            |head| json!({"Checking": {"task": "a", "head": head}}),
        );
        assert!(!adopt(&rig, has_landed).holds_work);
        assert_eq!(rig.open(1, "a"), !has_landed);
        assert_eq!(rig.agent(1, "ls | xargs"), if has_landed { "list notes" } else { "a list notes" });
    }
}

#[test]
fn work_in_a_submodule_is_kept() {
    let script =
        format!("mkdir lib app; (cd lib; {START}); cd app; {START}; git submodule -q add ../lib; git commit -qm Lib");
    let rig = Rig::with(&script, "app");
    old_slot(
        &rig,
        &format!(
            "git -C '{}/lib' worktree add -qf --detach \"$PWD/lib\"; echo more >> lib/list",
            rig.repo.project.root.display()
        ),
        working,
    );
    adopt(&rig, false);
    rig.complete(1, "a");
    assert_eq!(
        rig.person("git submodule -q update; cat lib/list; git -C lib worktree list | grep -c ."),
        "start\nmore\n1"
    );
}
