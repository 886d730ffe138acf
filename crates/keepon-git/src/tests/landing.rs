//! From a task's work to one commit on the branch.

use super::*;

/// Lands as a host does, from what it has stored, with each step run `times` times, until `steps` have been taken.
fn host(rig: &Rig, stored: &mut Option<String>, mut steps: usize, times: usize) -> Option<()> {
    let mut run = |step: Step| {
        steps = steps.checked_sub(1)?;
        (0..times).map(|_| rig.run(step.clone())).reduce(|_, later| later)
    };
    let (slot, task) = (rig.slot(1), "a".to_owned());
    if stored.is_none() || run(Step::IsLanded { commit: stored.clone()? })? == Outcome::NotLanded {
        run(Step::Open { slot: slot.clone(), task: task.clone(), copy: vec![] })?;
        run(Step::Sweep { slot: slot.clone(), task: task.clone() })?;
        let (commit, land) =
            candidate(run(Step::Prepare { slot: slot.clone(), task: task.clone(), subject: "Do a".into() })?);
        *stored = Some(commit);
        rig.agent(1, "echo x > dropping; echo x >> notes");
        assert_eq!(run(land)?, Outcome::Landed);
    }
    assert_eq!(run(Step::Finish { slot, task, commit: stored.clone() })?, Outcome::Finished { unlanded: false });
    Some(())
}

#[test]
fn a_landing_stopped_after_any_step_gives_one_commit() {
    for (steps, times) in (0..=5).flat_map(|steps| [(steps, 1), (steps, 2)]) {
        let (rig, mut stored) = (Rig::new(), None);
        rig.work("echo a >> a");
        host(&rig, &mut stored, steps, times);
        rig.person("echo mine > mine; git add mine; git commit -qm Mine");
        host(&rig, &mut stored, usize::MAX, times).unwrap();
        assert_eq!(rig.person("git log --format='%(trailers:key=Task,valueonly)' | xargs"), "a");
        assert_eq!(rig.person("git rev-list --count main; cat a notes; git status -s"), "3\na\nold");
        assert_eq!((rig.files("main"), rig.task_branches()), ("a mine".into(), String::new()));
    }
}

#[test]
fn the_subject_is_only_a_subject() {
    let rig = Rig::new();
    rig.work("echo a > a");
    let subject = "--amend $(x)\0\n\nTask: b".into();
    rig.run(candidate(rig.run(Step::Prepare { slot: rig.slot(1), task: "a".into(), subject })).1);
    assert_eq!(rig.person("git log -1 --format='%an|%B'"), "keepon|--amend $(x) Task: b\n\nTask: a");
    assert!(perform(&rig.repo, &Step::IsLanded { commit: "--all".into() }).is_err());
    assert_eq!(rig.run(Step::IsLanded { commit: "1".repeat(40) }), Outcome::NotLanded);
}

#[test]
fn what_is_in_the_way_is_named_and_left_alone() {
    let side = "git checkout -qb side; echo s > side; git add side; git commit -qm S; git checkout -q main";
    let cases = [
        ("echo mine > list", "list", "git checkout list"),
        ("echo mine > list; git add list; git config merge.autoStash true", "list", "git reset -q --hard"),
        ("rm list", "list", "git checkout list"),
        ("echo mine > 'é f'", "é f", "rm 'é f'"),
        ("echo mine > .env", ".env", "rm .env"),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
        (&format!("{side}; git merge -q --no-ff --no-commit side"), "git merge", "git merge --abort"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "rebase", "git rebase --abort"),
    ];
    for (obstacle, named, way_out) in cases {
        let rig = Rig::new();
        rig.work("echo a > list; echo a > 'é f'; echo a > .env; git add -f .env");
        let (_, land) = candidate(rig.prepare(1, "a"));
        rig.person(obstacle);
        let look = || rig.person("git rev-parse main; git ls-files -s; grep -r --exclude-dir=.git . . | sort");
        let before = look();
        let outcome = rig.run(land.clone());
        assert!(matches!(&outcome, Outcome::Blocked { why } if why.contains(named)), "{obstacle}: {outcome:?}");
        assert_eq!(look(), before, "{obstacle}");
        rig.person(way_out);
        assert_eq!(rig.run(land), Outcome::Landed, "{obstacle}");
    }
}

#[test]
fn it_lands_around_the_person() {
    let cases = [
        ("echo x > notes; git add notes; echo y > notes; rm list", "git status -s; cat a", " D list\nMM notes\na"),
        ("git checkout -qb other", "git branch --show-current; ls", "other\nlist\nnotes"),
        ("git checkout -qb other; git worktree add -q ../w main", "cd ../w; git status -s; cat a", "a"),
        ("git bisect start; git checkout -q --detach", "git bisect reset >&2; git status -s; cat a", "a"),
    ];
    for (before, look, seen) in cases {
        let rig = Rig::new();
        rig.work("echo a > a");
        rig.person(before);
        rig.complete(1, "a");
        assert_eq!((rig.files("main"), rig.person(look)), ("a".into(), seen.into()), "{before}");
    }
}

#[test]
fn a_moved_tip_is_merged_without_what_the_check_left() {
    let rig = Rig::new();
    rig.work("echo a > a");
    let (commit, land) = candidate(rig.prepare(1, "a"));
    rig.agent(1, "echo x > dropping");
    rig.person("echo b > b; git add b; git commit -qm B");
    assert_eq!(rig.run(land), Outcome::Moved);
    assert_eq!(rig.finish(1, "a", Some(commit)), Outcome::Finished { unlanded: true });
    rig.open(1, "a");
    rig.complete(1, "a");
    assert_eq!(rig.files("main"), "a b");
}

#[test]
fn a_mended_task_lands_without_what_the_failed_check_left() {
    for show_tip in [false, true] {
        let rig = Rig::new();
        let sweep = Step::Sweep { slot: rig.slot(1), task: "a".into() };
        rig.work("echo a > a");
        rig.prepare(1, "a");
        rig.agent(1, "echo x > dropping");
        if show_tip {
            rig.run(Step::ShowTip { slot: rig.slot(1), task: "a".into() });
            assert_eq!(rig.agent(1, "ls; echo x > dropping; echo x > notes"), "list\nnotes");
            assert_eq!(rig.open(1, "a"), (false, true));
        } else {
            rig.run(sweep.clone());
        }
        rig.agent(1, "echo b > mended");
        rig.run(sweep);
        rig.complete(1, "a");
        assert_eq!((rig.files("main"), rig.person("cat notes")), ("a mended".into(), "old".into()));
    }
}

#[test]
fn a_candidate_that_was_collected_is_made_again() {
    let rig = Rig::new();
    rig.work("echo a > a");
    let (_, land) = candidate(rig.prepare(1, "a"));
    rig.person("git gc -q --prune=now");
    assert_eq!(rig.run(land), Outcome::Moved);
    rig.complete(1, "a");
}

#[test]
fn a_task_that_changes_nothing_leaves_nothing() {
    let rig = Rig::new();
    rig.work("echo a > a; git add a; git commit -qm A; rm a");
    assert!(matches!(rig.prepare(1, "a"), Outcome::Empty { tip, .. } if tip == rig.person("git rev-parse main")));
    assert_eq!(rig.finish(1, "a", None), Outcome::Finished { unlanded: false });
    assert_eq!(rig.task_branches(), "");
}

#[test]
fn the_lock_is_held_while_git_writes() {
    let rig = Rig::new();
    rig.person("mkfifo ../gate; git config filter.wait.clean \"cat '$PWD/../gate' -\"");
    rig.work("echo 'a filter=wait' > .gitattributes; echo a > a");
    let lock = fs::File::open(&rig.repo.lock).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.save(1, "a"));
        let gate = fs::File::create(rig.scratch.path().join("gate")).unwrap();
        let held = lock.try_lock().is_err();
        rig.person("rm ../gate; touch ../gate");
        drop(gate);
        assert!(held);
    });
    lock.lock().unwrap();
}

#[test]
fn what_the_person_drops_from_the_tip_stays_dropped() {
    let rewrites = ["git reset -q --hard HEAD~", "git rm -q oops; git commit -q --amend --allow-empty -m Amended"];
    for (rewrite, between_attempts) in rewrites.into_iter().flat_map(|rewrite| [(rewrite, false), (rewrite, true)]) {
        let rig = Rig::new();
        rig.person("echo secret > oops; git add oops; git commit -qm Oops");
        rig.work("echo a > a");
        if between_attempts {
            rig.save(1, "a");
        }
        rig.person(rewrite);
        let slot = if between_attempts { 2 } else { 1 };
        rig.open(slot, "a");
        rig.complete(slot, "a");
        assert_eq!(rig.files("main"), "a", "{rewrite}");
    }
}

#[test]
fn a_conflict_with_a_rewritten_tip_is_mended_once_and_the_rewrite_can_be_undone() {
    let rig = Rig::new();
    rig.person("echo first > list; echo x > extra; git add -A; git commit -qm First; git tag first");
    rig.work("echo mine > list");
    rig.person("echo second > list; git rm -q extra; git commit -qa --amend -m Second");
    assert_eq!(rig.prepare(1, "a"), Outcome::Conflict { files: vec!["list".into()] });
    rig.agent(1, "echo both > list");
    candidate(rig.prepare(1, "a"));
    assert_eq!(rig.agent(1, "ls | xargs"), "list notes");
    rig.person("git checkout -q first -- extra; git commit -q --amend -m Third");
    rig.complete(1, "a");
    assert_eq!((rig.files("main"), rig.person("cat list")), ("extra".into(), "both".into()));
}

#[test]
fn a_copied_file_never_lands_and_comes_back_for_the_next_task() {
    let rig = Rig::new();
    let open = |task: &str| rig.run(Step::Open { slot: rig.slot(1), task: task.into(), copy: vec![".env*".into()] });
    rig.person("echo SECRET > .env");
    rig.open(1, "early");
    open("a");
    assert_eq!(rig.agent(1, "cat .env; echo cache/ > .gitignore; echo X= > .env.example"), "SECRET");
    rig.save(1, "a");
    assert_eq!(rig.files("keepon/a"), ".env.example");
    open("b");
    assert_eq!(rig.agent(1, "cat .env"), "SECRET");
}
