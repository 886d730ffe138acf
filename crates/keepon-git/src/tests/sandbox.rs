//! Steps that work in a slot need to write to that slot alone.

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::*;

fn confined<T: Send>(rig: &Rig, slot: u8, step: impl FnOnce() -> T + Send) -> T {
    fs::create_dir_all(rig.slot(slot)).unwrap();
    let writable = [rig.slot(slot), "/dev/null".into()];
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
fn no_step_in_a_checkout_writes_to_the_persons_repository() {
    let (rig, task) = (Rig::new(), String::from("a"));
    let start = rig.run(Pin { task: task.clone(), branch: Some(task_branch("a")), saved: None }).tip.id;
    confined(&rig, 1, || rig.run(Open { dir: rig.slot(1), task: task.clone(), start, provisions: rig.provisions(1) }));
    confined(&rig, 1, || rig.agent(1, "echo a > a; git stash -qu; git stash pop -q; rm -rf .git"));
    let Packed::Parcel(parcel) = confined(&rig, 1, || rig.run(rig.pack(1, "a", true))) else { panic!("no parcel") };
    rig.run(Receive { dir: rig.slot(1), task: task.clone(), parcel: parcel.clone(), policy: None });
    rig.person("echo b > b; git add b; git commit -qm B");
    let AtTip { tip, answer: Stacked::Candidate(commit) } = rig.stack("a", &parcel.work, None) else {
        panic!("no candidate")
    };
    confined(&rig, 2, || rig.show(2, &commit.id));
    confined(&rig, 2, || rig.run(TakeStock { dir: rig.slot(2), provisions: rig.provisions(2), with_ignored: true }));
    confined(&rig, 1, || rig.run(MergeTip { dir: rig.slot(1), task, tip, base: parcel.work.base, provided: vec![] }));
    assert_eq!([1, 2].map(|slot| rig.agent(slot, "cat a b | xargs")), ["a b", "a b"]);
}
