//! Checkouts are reused and repaired, and no work is lost.

use super::*;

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
        "rm -rf .git",
        "rm -rf .git; git init -q; git add -A; git commit -qm New",
        "rm -rf .git/objects/??",
        "git config core.worktree ..",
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
            assert!(rig.save(1, "a"), "{state}");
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
    rig.save(1, "a");
    assert!(!rig.open(1, "b"));
    assert_eq!(rig.agent(1, "ls | xargs; cat cache/x"), "cache list notes\nwarm");
    assert_eq!(rig.files("keepon/a"), "in/a");
    assert!(!rig.save(1, "b"));
    rig.run(Unpin::Except(vec![]));
    assert_eq!(rig.refs(), "heads/keepon/a");
    assert!(rig.open(1, "a"));
}

#[test]
fn a_repository_that_the_agent_made_lands_as_files() {
    let rig = Rig::new();
    rig.work("git init -q in; cd in; echo a > a; git add a; git commit -qm A; cd ..; git add -A; git commit -qm In");
    rig.complete(1, "a");
    assert_eq!(rig.files("main"), "in/a");
}

#[test]
fn a_stash_and_other_branches_are_kept_aside_and_reach_no_later_task() {
    let rig = Rig::new();
    rig.work("echo stashed > list; git stash -q; git checkout -qb try; echo tried > notes; git commit -qam Try; git checkout -q keepon/a");
    assert!(!rig.save(1, "a"));
    assert_eq!(rig.person("git show keepon-aside/a^1:notes keepon-aside/a^2:list"), "tried\nstashed");
    rig.open(1, "b");
    assert_eq!(rig.agent(1, "git stash list; git branch --format='%(refname:short)' | xargs"), "keepon/b main");
}

#[test]
fn the_persons_gc_costs_a_clone_no_work() {
    let rig = Rig::new();
    rig.person("git checkout -qb side; echo borrowed > side; git add side; git commit -qm Side; git checkout -q main");
    rig.work("git cherry-pick side; echo a > a");
    rig.person("git branch -qD side; git commit -q --amend -m Again; git reflog expire --expire=now --all; git gc -q --prune=now");
    rig.complete(1, "a");
    assert_eq!(rig.person("cat a side; git log --format=%s; git fsck --no-dangling"), "a\nborrowed\nDo a\nAgain");
}

#[test]
fn a_check_meets_nothing_that_an_earlier_one_left_but_caches_and_the_set_up() {
    let rig = Rig::new();
    let tip = rig
        .person("printf 'gen\\ndist/\\ntools/\\ntarget/\\n' >> .gitignore; git commit -qam More; git rev-parse HEAD");
    rig.show(1, &tip);
    rig.agent(1, "mkdir tools; touch tools/x plain; echo set-up > notes");
    let provided = rig.run(TakeStock { dir: rig.slot(1), provisions: rig.provisions(1), with_ignored: true });
    rig.provided.lock().unwrap().insert(1, provided);
    assert_eq!(rig.agent(1, "cat notes; git status -s"), "old");
    rig.agent(1, "mkdir dist target __pycache__; touch gen loose dist/x target/x __pycache__/x; git update-index --assume-unchanged list; echo x > list");
    rig.show(1, &tip);
    assert_eq!(rig.agent(1, "ls | xargs; cat list"), "list notes plain target tools\nstart");
}

#[test]
fn what_was_provided_and_links_to_ignored_paths_never_land() {
    let mut rig =
        Rig::with(&format!("{START}; mkdir -p node_modules cache x; touch node_modules/left .env x/.env loose"), ".");
    rig.provisions.copy = ["**/.env", "loose", "missing"].map(String::from).into();
    rig.open(1, "a");
    assert_eq!(
        rig.agent(1, "git ls-files -o | xargs; git status -s"),
        ".env node_modules/.keepon-copy node_modules/left x/.env"
    );
    let links = format!(
        "ln -s '{}/cache' theirs; mkdir cache; ln -s cache own; ln -s list fine",
        rig.repo.project.root.display()
    );
    rig.agent(
        1,
        &format!("{links}; echo cache/ > .gitignore; git add -f .env node_modules/left; echo X= > .env.example"),
    );
    assert_eq!(rig.hand_in(1, "a", true).unwrap().0.left_out, [".env", "node_modules/left", "own", "theirs"]);
    assert_eq!(rig.files("keepon/a"), ".env.example fine");
}

#[test]
fn a_refusal_lists_the_ignored_files_that_the_agent_made() {
    let mut rig = Rig::with(
        &format!("{START}; printf '*.local\\n__pycache__/\\n' >> .gitignore; git commit -qam More; touch .env"),
        ".",
    );
    rig.provisions.copy = vec![".env".into()];
    rig.work("mkdir cache __pycache__; touch a a.local cache/x __pycache__/x");
    let work = rig.hand_in(1, "a", true).unwrap().0.work;
    assert_eq!(rig.merge_tip(1, "a", &work).ignored, [Path::new("a.local")]);
}

#[test]
fn the_digest_follows_lock_files_alone() {
    let rig = Rig::new();
    let digest_after = |script: &str| {
        let commit = rig.person(&format!("{script}; git add -A; git commit -qm Next; git rev-parse HEAD"));
        rig.show(1, &commit).unwrap().lock_files
    };
    let first = digest_after("mkdir web; echo 1 > web/package-lock.json");
    assert_eq!(digest_after("echo a > a"), first);
    assert_ne!(digest_after("echo 2 > web/package-lock.json"), first);
}
