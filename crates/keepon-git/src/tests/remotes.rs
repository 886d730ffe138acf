use super::*;

fn with_origin() -> Rig {
    Rig::with(&format!("{START}; git clone -q --bare . ../origin.git; git remote add origin ../origin.git"), ".")
}

fn push(rig: &Rig, to: &str) -> Pushed {
    rig.run(Push { remote: "origin".into(), commit: rig.person("git rev-parse HEAD"), to: to.into() })
}

#[test]
fn a_push_tells_its_failures_apart_and_never_forces() {
    let rig = with_origin();
    rig.person("git commit -q --allow-empty -m One");
    assert_eq!([push(&rig, "refs/heads/main"), push(&rig, "refs/heads/main")], [Pushed::Yes, Pushed::Yes]);
    rig.person("git commit -q --allow-empty --amend -m Other");
    assert_eq!(push(&rig, "refs/heads/main"), Pushed::NotFastForward);
    assert_eq!(rig.person("git -C ../origin.git log -1 --format=%s main"), "One");

    rig.person(
        "cd ../origin.git/hooks; printf '#!/bin/sh\necho CLOSED >&2; exit 1' > pre-receive; chmod +x pre-receive",
    );
    assert!(matches!(push(&rig, "refs/heads/new"), Pushed::Refused { why } if why.contains("CLOSED")));
    rig.person("mv ../origin.git ../gone.git");
    assert!(matches!(push(&rig, "refs/heads/new"), Pushed::Away { .. }));
}

#[test]
fn a_fetch_mirrors_refs_and_folders_and_takes_no_address() {
    let rig = with_origin();
    let refspecs = [("refs/heads/main", "refs/a/main"), ("refs/heads/none", "refs/a/none"), ("refs/c/", "refs/b/")];
    let refspecs = refspecs.map(|(theirs, ours)| Refspec { theirs: theirs.into(), ours: ours.into() }).to_vec();
    let fetch = |remote: &str| run(&rig.repo, Fetch { remote: remote.into(), refspecs: refspecs.clone() });
    let names = || match fetch("origin").unwrap() {
        Fetched::Refs(refs) => refs.into_keys().collect::<Vec<_>>().join(" "),
        Fetched::Away { .. } => "away".into(),
    };
    rig.person("git -C ../origin.git update-ref refs/c/1 main");
    assert_eq!(names(), "refs/c/1 refs/heads/main");
    rig.person("git -C ../origin.git update-ref -d refs/c/1");
    assert_eq!((&*names(), &*rig.person("git for-each-ref refs/b refs/remotes")), ("refs/heads/main", ""));
    assert!(matches!(fetch("../origin.git"), Err(crate::Error::NoRemote(_))));
    rig.person("mv ../origin.git ../gone.git");
    assert_eq!(names(), "away");
}
