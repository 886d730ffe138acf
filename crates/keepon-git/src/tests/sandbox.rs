//! Steps that work in a slot need to write to that slot and the git folder alone.

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::*;

fn confined<T: Send>(rig: &Rig, slot: u8, step: impl FnOnce() -> T + Send) -> T {
    fs::create_dir_all(rig.slot(slot)).unwrap();
    let writable = [rig.slot(slot), rig.repo.git_dir.clone(), "/dev/null".into()];
    // Landlock confines only the thread that asks for it, and that thread's children.
    let confine = move || {
        let write = AccessFs::from_write(ABI::V3);
        let rules = Ruleset::default().handle_access(write).unwrap().create().unwrap();
        rules.add_rules(path_beneath_rules(writable, write)).unwrap().restrict_self().unwrap();
        step()
    };
    std::thread::scope(|scope| scope.spawn(confine).join().unwrap())
}

#[test]
fn a_task_is_taken_over_and_lands() {
    let rig = Rig::new();
    confined(&rig, 1, || rig.work("echo a > a"));
    assert_eq!(confined(&rig, 2, || rig.open(2, "a")), (true, true));
    rig.person("echo b > b; git add b; git commit -qm B");
    let (commit, land) = candidate(confined(&rig, 2, || rig.prepare(2, "a")));
    assert_eq!(rig.run(land), Outcome::Landed);
    confined(&rig, 2, || rig.finish(2, "a", Some(commit)));
    assert_eq!(confined(&rig, 1, || rig.run(Step::Remove { slot: rig.slot(1) })), Outcome::Removed);
    assert_eq!((rig.files("main"), rig.task_branches()), ("a b".into(), String::new()));
}
