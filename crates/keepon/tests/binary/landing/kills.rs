//! The host is killed at every step of a landing, and resumed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::MAKE;
use crate::rig::{Rig, until, worker};

/// Runs before each git command and check. The first of each job waits until the test has dealt with the host.
/// Each of the landing's steps is a job, so a kill there loses the host after the step began, before it hears the end.
const TRAP: &str = r#"
if mkdir "$TRAPS/$1" 2>/dev/null; then
    until [ -e "$TRAPS/$1/go" ]; do sleep 0.01; done
fi
"#;

/// Lands a task onto a tip that has moved, with a kill at each step that `kills` picks. Returns how many steps ran.
fn land_with_kills(kills: impl Fn(usize) -> bool) -> usize {
    let mut rig = Rig::new();
    let (traps, path) = (rig.root.join("traps"), std::env::var("PATH").unwrap());
    let git = std::env::split_paths(&path).map(|folder| folder.join("git")).find(|git| git.exists()).unwrap();
    let is_step = "grep -qa git-step /proc/$PPID/cmdline";
    for (name, text) in
        [("trap-step", TRAP.into()), ("git", format!("{is_step} && trap-step $PPID\nexec '{}' \"$@\"", git.display()))]
    {
        let file = rig.write(rig.root.join("bin").join(name), format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::create_dir(&traps).unwrap();
    rig.env.push(("PATH".into(), format!("{}/bin:{path}", rig.root.display())));
    rig.env.push(("TRAPS".into(), traps.to_str().unwrap().into()));
    let check = |name| {
        format!("[ -e a.txt ] || exit 0; trap-step $$; echo {name} >> \"$KEEPON_PROJECT_DIR/../checks\"; touch litter")
    };
    rig.settings(json!({"team": {"check": check("team")}})).board(json!([{"id": "a", "check": check("own")}]));
    // The sandbox lets no teammate commit in the project folder.
    rig.settings(json!({"permissions": {"mode": "bypass"}}));
    let moves_the_tip = "git -C \"$KEEPON_PROJECT_DIR\" commit -q --allow-empty -m Meanwhile";
    rig.model(worker(&[&format!("{MAKE}; {moves_the_tip}")]));

    let (mut host, mut steps) = (rig.start(&["run", "--workers", "1"]), 0);
    let caught = || fs::read_dir(&traps).unwrap().map(|trap| trap.unwrap().path().join("go")).find(|go| !go.exists());
    loop {
        until("a step or the end", || caught().is_some() || host.has_ended());
        let Some(go) = caught() else { break };
        if kills(steps) {
            host.kill();
            host = rig.start(&["run", "--continue"]);
        }
        rig.write(go, "");
        steps += 1;
    }
    host.wait().ok();
    assert_eq!(rig.git(&["log", "--format=%s"]), "Do a\nMeanwhile\nStart");
    assert_eq!(rig.git(&["ls-tree", "--name-only", "main"]), "a.txt");
    assert_eq!((rig.read("a.txt"), rig.read("../checks")), ("a\n".into(), "own\nteam\n".into()));
    assert_eq!((rig.task("a")["commit"].clone(), rig.requests().len()), (json!(rig.git(&["rev-parse", "main"])), 2));
    assert_eq!(
        rig.git(&["for-each-ref", "--format=%(refname)"]) + &rig.git(&["status", "--porcelain"]),
        "refs/heads/main"
    );
    steps
}

#[test]
fn a_kill_at_any_step_lands_one_commit() {
    let steps = land_with_kills(|_| false);
    assert!(
        steps >= 10,
        "pin, open, pack, receive, stack, two shows, two checks and land were not all caught: {steps}"
    );
    for first in 0..steps {
        land_with_kills(|step| step == first);
    }
    // And in the steps of the recovery too.
    land_with_kills(|step| step % 3 != 0 && step < 24);
}
