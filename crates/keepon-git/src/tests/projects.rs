//! Finding the project, what is refused at the start, and the layouts that repositories come in.

use super::*;
use crate::check_task_id;
use crate::inspect::check_version;

#[test]
fn every_layout_is_found_and_lands() {
    let inner = format!("mkdir a; cd a; {START}");
    let layouts = [
        (format!("{inner}; mkdir -p x/y"), "a/x/y", "a", "a"),
        (format!("{inner}; git worktree add -qb side=1 ../b"), "b", "a", "b"),
        (format!("{inner}; git init -q --separate-git-dir ../store"), "a", "a", "a"),
        (
            format!("{inner}; cd ..; git clone -q --bare a b.git; git -C b.git worktree add -q ../c main"),
            "c",
            "b.git",
            "c",
        ),
        (format!("{inner}; cd ..; git init -q b; cd b; git submodule -q add ../a in"), "b/in", "b/in", "b/in"),
        (format!("export GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha256; {inner}"), "a", "a", "a"),
    ];
    for (script, cwd, root, checkout) in layouts {
        let rig = Rig::with(&script, cwd);
        let top = rig.scratch.path().join("my проект").canonicalize().unwrap();
        let project = Project::find(&top.join(cwd)).unwrap();
        assert_eq!((&project.root, &project.checkout), (&top.join(root), &top.join(checkout)), "{script}");
        rig.work("echo a > 'новый файл'");
        assert_eq!(Project::find(&rig.slot(1)).unwrap().root, project.root, "{script}");
        rig.complete(1, "a");
        assert_eq!(sh(&project.checkout, "cat 'новый файл'; git status --porcelain"), "a", "{script}");
    }
}

#[test]
fn a_start_that_cannot_work_is_refused_with_the_way_out() {
    let cases = [
        ("true".to_owned(), None, Err("git init")),
        ("git init -qb main".to_owned(), None, Err("no commit yet")),
        (format!("{START}; git checkout -q --detach"), None, Err("git switch")),
        (format!("{START}; git checkout -q --detach"), Some("main"), Ok("main")),
        (format!("{START}; git branch dev/x"), Some("dev"), Err("no local branch")),
        (START.to_owned(), Some("--all"), Err("no local branch")),
        (format!("{START}; git branch keepon"), None, Err("git branch -m keepon")),
        (format!("{START}; git tag main"), None, Ok("main")),
    ];
    for (script, branch, expected) in cases {
        let dir = tempfile::tempdir().unwrap();
        sh(dir.path(), &script);
        match (inspect(dir.path(), branch).map(|(repo, _)| repo.branch), expected) {
            (Ok(found), Ok(name)) => assert_eq!(found, name),
            (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{error}"),
            other => panic!("{script}: {other:?}"),
        }
    }
    for (version, works) in [("2.33.9", false), ("2.34.1", true), ("2.39.5 (Apple Git-154)", true), ("3.0", true)] {
        assert_eq!(check_version(&format!("git version {version}")).is_ok(), works, "{version}");
    }
}

#[test]
fn uncommitted_lists_changes_and_leaves_the_index_alone() {
    let rig = Rig::new();
    rig.person("git config status.showUntrackedFiles no; echo x > list; echo x > 'é f'; echo x > .env; touch notes");
    let index = fs::read(rig.repo.project.root.join(".git/index")).unwrap();
    assert_eq!(rig.run(Uncommitted), ["list", "é f"]);
    assert_eq!(fs::read(rig.repo.project.root.join(".git/index")).unwrap(), index);
}

#[test]
fn task_ids_fit_in_a_branch_name() {
    for id in ["a", "fix-1.2_x", "задача", "a@b", "HEAD", "$(x);'", &"x".repeat(128)] {
        assert_eq!(check_task_id(id), Ok(()));
    }
    let long = "я".repeat(65);
    for id in ["", "-a", ".a", "a.", "a.lock", "a/b", "a b", "a\n", "a..b", "a@{1}", "a*", "a:b", "a\\b", "a~", &long] {
        assert!(check_task_id(id).is_err(), "{id:?}");
    }
}

#[test]
fn the_persons_settings_and_hooks_change_nothing() {
    let rig = Rig::new();
    rig.person(
        "for hook in pre-commit post-checkout post-merge reference-transaction; do
            printf '#!/bin/sh\\nexit 1\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        for pair in merge.ff:only status.showUntrackedFiles:no user.name:Ann \
            user.email:ann@x merge.verifySignatures:true branch.main.mergeOptions:--squash pull.twohead:ours; do
            git config -- ${pair%:*} ${pair#*:}
        done",
    );
    rig.work("echo a > a");
    rig.open(2, "b");
    rig.agent(2, "echo b > b");
    rig.complete(1, "a");
    rig.complete(2, "b");
    assert_eq!(rig.files("main"), "a b");
    assert_eq!(rig.person("git log --format='%an %s'; git status -s"), "Ann Do b\nAnn Do a\nP Start");
}

#[test]
fn submodules_are_there_and_work_in_them_is_kept() {
    let script = format!(
        "mkdir lib app; (cd lib; {START}); cd app; {START}; git submodule -q add ../lib 'a lib'; git commit -qm Lib"
    );
    let rig = Rig::with(&script, "app");
    rig.work("echo more >> 'a lib/list'");
    rig.save(1, "a");
    rig.open(1, "b");
    assert_eq!(rig.agent(1, "cat 'a lib/list'; echo b > b"), "start");
    rig.open(2, "a");
    rig.complete(2, "a");
    rig.complete(1, "b");
    rig.show(3, &rig.person("git rev-parse main"));
    assert_eq!(rig.agent(3, "cat 'a lib/list'; git status -s"), "start\nmore");
    assert_eq!(rig.person("rm -rf ../../слот*; git submodule -q update; cat 'a lib/list' b"), "start\nmore\nb");
}

#[test]
fn sparse_shallow_and_partial_clones_stay_so() {
    let origin = format!(
        "mkdir origin; cd origin; {START}; git config uploadpack.allowFilter true; mkdir in out; echo x > in/x; echo y > out/y
        git add -A; git commit -qm More; cd .."
    );
    for (options, look, seen) in [
        ("--depth 1", "git log --format=%s", "More"),
        ("--sparse", "ls | xargs", "list notes"),
        ("--sparse --filter=blob:none", "ls | xargs", "list notes"),
    ] {
        let rig = Rig::with(&format!("{origin}; git clone -q {options} \"file://$PWD/origin\" a; rm -rf origin"), "a");
        rig.open(1, "a");
        assert_eq!(rig.agent(1, &format!("{look}; echo a > a")), seen);
        rig.person("echo b > b; git add b; git commit -qm B");
        rig.complete(1, "a");
        assert_eq!(rig.files("main"), "a b in/x out/y", "{options}");
    }
}

#[test]
fn a_clone_has_the_projects_identity_tags_and_hooks_as_its_own() {
    let rig = Rig::with(
        &format!(
            "{START}; git tag v1; printf '[user]\\nname = At Work\\n' > .git/work;
            git config \"includeIf.gitdir:$PWD/.path\" work; printf '#!/bin/sh\\necho hooked\\n' > .git/hooks/pre-commit
            chmod +x .git/hooks/pre-commit; echo mine >> .git/info/exclude"
        ),
        ".",
    );
    let before = rig.person("cat .git/config .git/hooks/pre-commit; git tag");
    rig.open(1, "a");
    let script = "command git config user.name; git describe --tags; touch mine; git status -s; git commit -q --allow-empty -m A 2>&1";
    assert_eq!(rig.agent(1, script), "At Work\nv1\nhooked");
    rig.agent(1, "git config user.name X; git tag -d v1; echo > .git/hooks/pre-commit");
    assert_eq!(rig.person("cat .git/config .git/hooks/pre-commit; git tag"), before);
}
