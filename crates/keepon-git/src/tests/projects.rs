//! Finding the project, what is refused at the start, and the layouts that repositories come in.

use super::*;
use crate::{check_task_id, preflight, uncommitted};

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
        match (preflight(&Project::find(dir.path()).unwrap(), branch), expected) {
            (Ok(found), Ok(name)) => assert_eq!(found, name),
            (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{error}"),
            other => panic!("{script}: {other:?}"),
        }
    }
    for (version, works) in [("2.33.9", false), ("2.34.1", true), ("2.39.5 (Apple Git-154)", true), ("3.0", true)] {
        assert_eq!(preflight::check_version(&format!("git version {version}")).is_ok(), works, "{version}");
    }
}

#[test]
fn uncommitted_lists_changes_and_leaves_the_index_alone() {
    let rig = Rig::new();
    rig.person("git config status.showUntrackedFiles no; echo x > list; echo x > 'é f'; echo x > .env; touch notes");
    let index = fs::read(rig.repo.git_dir.join("index")).unwrap();
    assert_eq!(uncommitted(&Project::find(&rig.repo.root).unwrap()).unwrap(), ["list", "é f"]);
    assert_eq!(fs::read(rig.repo.git_dir.join("index")).unwrap(), index);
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
        for pair in merge.ff:only commit.gpgSign:true gpg.program:false status.showUntrackedFiles:no user.name:Ann \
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
    rig.open(1, "b");
    assert_eq!(rig.agent(1, "cat 'a lib/list'; echo b > b"), "start");
    rig.open(2, "a");
    rig.complete(2, "a");
    rig.complete(1, "b");
    for slot in [1, 2] {
        rig.run(Step::Remove { slot: rig.slot(slot) });
    }
    assert_eq!(rig.person("git submodule -q update; cat 'a lib/list' b"), "start\nmore\nb");
}
