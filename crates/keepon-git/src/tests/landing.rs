//! From a task's work to one commit on the branch.

use super::*;

#[test]
fn each_step_can_be_repeated_and_a_task_lands_once() {
    let rig = Rig::new();
    rig.open(1, "a");
    rig.work("echo a >> a");
    rig.hand_in(1, "a", true).unwrap();
    let land = rig.prepare(1, "a").unwrap();
    let only_ask = Land { from: None, ..land.clone() };
    assert_eq!(rig.run(only_ask.clone()).answer, Landed::No);
    assert_eq!(rig.run(land.clone()).answer, LANDED);
    rig.person("echo mine > mine; git add mine; git commit -qm Mine");
    assert_eq!([rig.run(land).answer, rig.run(only_ask).answer], [LANDED, LANDED]);
    assert_eq!(rig.person("git log --format=%s | xargs; cat a; git status -s"), "Mine Do a Start\na");
    assert_eq!(rig.refs(), "");
}

#[test]
fn a_stack_lands_as_one_commit_for_each_task() {
    let rig = Rig::new();
    let (mut run, mut onto) = (Vec::new(), None);
    for (slot, task) in [(1, "a"), (2, "b"), (3, "c")] {
        rig.open(slot, task);
        rig.agent(slot, &format!("echo {task} > {task}"));
        let work = rig.hand_in(slot, task, true).unwrap().0.work;
        let Stacked::Candidate(commit) = rig.stack(task, &work, onto).answer else { panic!("{task}") };
        run.push(passed(task, &commit, work));
        onto = Some(commit);
    }
    let land = Land { from: Some(rig.person("git rev-parse main")), run };
    rig.person("echo mine > b");
    assert!(matches!(rig.run(land.clone()).answer, Landed::Blocked { task, .. } if task == "b"));
    rig.person("rm b");
    assert_eq!(rig.run(land).answer, LANDED);
    assert_eq!(
        rig.person("git log --format=%s --name-only | xargs"),
        "Do c c Do b b Do a a Start .gitignore list notes"
    );
}

#[test]
fn no_text_can_pass_for_a_trailer_or_an_option() {
    let rig = Rig::new();
    rig.work("echo a > a");
    let message = commit_message("--amend $(x)\0\n\nTask: b", &["Why\r\n---\ntask: c", "", "Done.\n\nTask: d"], "a");
    let work = rig.hand_in(1, "a", true).unwrap().0.work;
    let stacked = rig.run(Stack { work, onto: None, message, scratch: rig.slot(1) }).answer;
    let Stacked::Candidate(Commit { id, .. }) = stacked else { panic!("{stacked:?}") };
    let shown = rig.person(&format!("git log -1 --format='%an|%(trailers:key=Task,valueonly)%B' {id}"));
    assert_eq!(shown, "keepon|a\n--amend $(x) Task: b\n\nWhy\n ---\n task: c\n\nDone.\n\n Task: d\n\nTask: a");
    assert!(
        run(
            &rig.repo,
            Show { dir: rig.slot(2), commit: "--all".into(), branch: None, provisions: Provisions::default() }
        )
        .is_err()
    );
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
        let land = rig.prepare(1, "a").unwrap();
        let in_the_way = || rig.run(Look(Vec::from_iter(land.run[0].work.clone()))).answer.remove(0);
        rig.person(obstacle);
        let look = || rig.person("git rev-parse main; git ls-files -s; grep -r --exclude-dir=.git . . | sort");
        let before = look();
        let outcome = rig.run(land.clone()).answer;
        assert!(matches!(&outcome, Landed::Blocked { why, .. } if why.contains(named)), "{obstacle}: {outcome:?}");
        assert!(in_the_way().is_some_and(|why| why.contains(named)), "{obstacle}");
        assert_eq!(look(), before, "{obstacle}");
        rig.person(way_out);
        assert_eq!((in_the_way(), rig.run(land).answer), (None, LANDED), "{obstacle}");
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
fn a_candidate_is_made_again_if_the_tip_moves_or_it_is_collected() {
    for (meanwhile, files) in [("echo b > b; git add b; git commit -qm B", "a b"), ("git gc -q --prune=now", "a")] {
        let rig = Rig::new();
        rig.work("echo a > a");
        let land = rig.prepare(1, "a").unwrap();
        rig.person(meanwhile);
        assert_eq!(rig.show(2, &land.run[0].commit).is_some(), files == "a b");
        assert_eq!(rig.run(land).answer, Landed::No);
        rig.complete(1, "a");
        assert_eq!(rig.files("main"), files);
    }
}

#[test]
fn a_task_that_changes_nothing_leaves_nothing_and_counts_only_on_the_tip_that_was_checked() {
    let rig = Rig::new();
    rig.work("echo a > a; git add a; git commit -qm A; rm a");
    let land = rig.prepare(1, "a").unwrap();
    rig.person("git commit -q --allow-empty -m Mine");
    assert_eq!(rig.run(land).answer, Landed::No);
    rig.complete(1, "a");
    assert_eq!((rig.refs(), rig.person("git rev-list --count main")), (String::new(), "2".into()));
}

#[test]
fn a_tasks_branch_that_the_person_uses_is_not_moved_or_deleted() {
    for deed in [
        "git worktree add -q ../look keepon/a",
        "git checkout -q keepon/a; git commit -q --allow-empty -m Mine; git checkout -q main",
    ] {
        let rig = Rig::new();
        rig.work("echo a > a");
        let land = rig.prepare(1, "a").unwrap();
        let theirs = rig.person(&format!("{deed}; git rev-parse keepon/a"));
        rig.agent(1, "echo b > b");
        let branch = rig.hand_in(1, "a", false).unwrap().1.unwrap();
        assert_eq!(rig.files(&branch), "a b");
        assert_eq!(rig.run(land).answer, Landed::Yes { kept: vec!["a".into()] });
        assert_eq!(rig.person("git rev-parse keepon/a"), theirs);
    }
}

#[test]
fn a_key_that_cannot_sign_is_for_the_person_to_mend() {
    let rig = Rig::with(&format!("{START}; git config commit.gpgSign yes; git config gpg.program false"), ".");
    rig.work("echo a > a; git add a; git commit -qm 'Not signed'");
    let stacked = rig.stack("a", &rig.hand_in(1, "a", true).unwrap().0.work, None).answer;
    assert!(matches!(&stacked, Stacked::Stuck { why } if why.contains("signed")), "{stacked:?}");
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
        rig.person(&format!("{rewrite}; git reflog expire --expire=now --all; git gc -q --prune=now"));
        if between_attempts {
            rig.open(1, "a");
        }
        rig.complete(1, "a");
        assert_eq!(rig.files("main"), "a", "{rewrite}");
    }
}

#[test]
fn a_conflict_with_a_rewritten_tip_is_mended_once_and_the_rewrite_can_be_undone() {
    let rig = Rig::new();
    rig.person("echo first > list; echo x > extra; git add -A; git commit -qm First; git tag first");
    rig.work("echo mine > list");
    rig.person("echo second > list; git rm -q extra; git commit -qa --amend -m Second");
    assert_eq!(rig.prepare(1, "a"), Err(vec!["list".into()]));
    rig.agent(1, "echo both > list");
    rig.prepare(1, "a").unwrap();
    assert_eq!(rig.agent(1, "ls | xargs"), "list notes");
    rig.person("git checkout -q first -- extra; git commit -q --amend -m Third");
    rig.complete(1, "a");
    assert_eq!((rig.files("main"), rig.person("cat list")), ("extra".into(), "both".into()));
}
