//! Slots are reused and repaired, and no work is lost.

use super::*;
use crate::Error;

#[test]
fn work_is_saved_from_any_state() {
    let first = "echo a > a; echo a > list; git add -A; git commit -qm A";
    let states = [
        "true",
        "git checkout -q --detach",
        "git checkout -q --detach HEAD~",
        "git checkout -q other",
        "git checkout -q --orphan new",
        "git merge other || true",
        "git rebase other || true",
        "git rebase --apply other || true",
        "git cherry-pick other || true",
        "git bisect start",
        "rm .git",
        "rm -r \"$(git rev-parse --git-dir)\"",
        ": > \"$(git rev-parse --git-dir)/index\"",
        "touch -t 200001010000 \"$(git rev-parse --git-dir)/index.lock\"",
    ];
    for state in states {
        let rig = Rig::new();
        let other = rig.person(
            "git checkout -qb other; echo o > list; git commit -qam O; git checkout -q main; git rev-parse other",
        );
        rig.work(&format!("{first}; {state}; echo b > b"));
        for _ in 0..2 {
            assert_eq!(rig.save(1, "a"), Outcome::Saved { unlanded: true }, "{state}");
        }
        assert_eq!((rig.files("keepon/a"), rig.person("git rev-parse other")), ("a b".into(), other), "{state}");
        rig.person("git checkout -q keepon/a; git checkout -q main");
        rig.open(1, "b");
        rig.agent(1, "echo c > c");
        rig.complete(1, "b");
        assert_eq!(rig.files("main"), "c", "{state}");
    }
}

#[test]
fn the_next_task_keeps_caches_and_nothing_else() {
    let rig = Rig::new();
    rig.work("mkdir cache; echo warm > cache/x; echo junk >> .gitignore; echo x > junk; git init -q in; echo a > in/a");
    assert_eq!(rig.open(1, "b"), (false, false));
    assert_eq!(rig.agent(1, "ls | xargs; cat cache/x"), "cache list notes\nwarm");
    assert_eq!(rig.files("keepon/a"), "in/a");
    assert_eq!(rig.save(1, "b"), Outcome::Saved { unlanded: false });
    assert_eq!(rig.task_branches(), "a");
    assert_eq!(rig.open(1, "a"), (false, true));
}

#[test]
fn a_repository_that_the_agent_made_lands_as_files() {
    let rig = Rig::new();
    rig.work("git init -q in; cd in; echo a > a; git add a; git commit -qm A; cd ..; git add -A; git commit -qm In");
    rig.complete(1, "a");
    assert_eq!(rig.files("main"), "in/a");
}

#[test]
fn a_deleted_folder_is_made_again() {
    for (slot, prune) in [(1, "true"), (1, "git worktree prune"), (2, "true")] {
        let rig = Rig::new();
        rig.work("echo a > a; git add a; git commit -qm A");
        fs::remove_dir_all(rig.slot(1)).unwrap();
        rig.person(&format!("{prune}; git worktree add -q ../unplugged; rm -r ../unplugged"));
        assert_eq!(rig.open(slot, "a"), (true, true));
        rig.complete(slot, "a");
        assert_eq!(rig.person("ls | xargs; git worktree list | grep -c unplugged"), "a list notes\n1");
        rig.open(1, "b");
    }
}

#[test]
fn a_half_made_slot_is_finished() {
    let rig = Rig::new();
    let slot = crate::slot::resolve(&rig.slot(1));
    crate::record::Record::new(&slot, crate::record::Phase::Making).store(&rig.repo.git_dir).unwrap();
    rig.person("git worktree add -q --lock --detach --no-checkout '../слот 1/keepon-slot'");
    assert_eq!(rig.open(1, "a"), (true, false));
    assert_eq!(rig.agent(1, "ls | xargs; git status -s; git worktree list | grep -c ."), "list notes\n2");
}

#[test]
fn a_takeover_gets_the_newest_work() {
    let rig = Rig::new();
    rig.work("git checkout -q --detach; echo a > a");
    assert_eq!(rig.open(2, "a"), (true, true));
    rig.agent(1, "echo late > late");
    rig.open(1, "b");
    rig.complete(2, "a");
    assert_eq!(rig.files("main"), "a");
    assert_eq!(rig.files("$(git branch --list 'keepon/rescued-*')"), "a late");
}

#[test]
fn what_is_the_persons_is_refused() {
    let rig = Rig::new();
    rig.person("git worktree add -qb keepon/a '../слот 2'");
    let open = |slot| perform(&rig.repo, &Step::Open { slot: rig.slot(slot), task: "a".into(), copy: vec![] });
    assert!(matches!(open(1), Err(Error::CheckedOut { .. })));
    assert!(matches!(open(2), Err(Error::NotOurs(_))));
    assert!(matches!(perform(&rig.repo, &Step::Remove { slot: rig.slot(2) }), Err(Error::NotOurs(_))));
}

#[test]
fn a_slot_of_an_earlier_clone_is_rescued() {
    let rig = Rig::new();
    rig.work("echo a > a");
    rig.person(&format!("rm -rf .git; {START}"));
    assert_eq!(rig.open(1, "b"), (true, false));
    assert_eq!(rig.files("$(git branch --list 'keepon/rescued-*')"), "a");
}

#[test]
fn removing_saves_first() {
    let rig = Rig::new();
    rig.work("echo a > a");
    for _ in 0..2 {
        assert_eq!(rig.run(Step::Remove { slot: rig.slot(1) }), Outcome::Removed);
    }
    assert!(!rig.slot(1).exists());
    assert_eq!((rig.files("keepon/a"), rig.person("git worktree list | grep -c .")), ("a".into(), "1".into()));
}

#[test]
fn only_named_files_that_the_branch_ignores_are_copied() {
    let rig = Rig::new();
    rig.person("mkdir -p x cache/y; touch .env x/.env cache/y/z key loose; echo key >> .gitignore");
    let copy = ["**/.env", "cache/", "key", "loose", "missing"].map(String::from).to_vec();
    rig.run(Step::Open { slot: rig.slot(1), task: "a".into(), copy });
    assert_eq!(rig.agent(1, "git ls-files -o | xargs"), ".env cache/y/z x/.env");
}

#[test]
fn the_digest_follows_lock_files_alone() {
    let rig = Rig::new();
    let digest_after = |script| {
        rig.work(script);
        let Outcome::Candidate { lock_files, .. } = rig.prepare(1, "a") else { panic!("no candidate") };
        lock_files
    };
    let first = digest_after("mkdir web; echo 1 > web/package-lock.json");
    assert_eq!(digest_after("echo a > a"), first);
    assert_ne!(digest_after("echo 2 > web/package-lock.json"), first);
}
