//! What a long night can do to the machine. Each case ends in recovery or a clear message, with nothing lost.

mod clock;
mod clone;
mod full_disk;
mod store_file;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::rig::{Rig, bash, script, until, worker};

/// The tasks whose commits are on the branch, in order.
fn landed(rig: &Rig) -> Vec<String> {
    let trailers = rig.git(&["log", "--reverse", "--format=%(trailers:key=Task,valueonly)", "main"]);
    trailers.split_whitespace().map(String::from).collect()
}

/// Links the program into the scratch folder, as `install` would put it there.
fn install(rig: &Rig) -> PathBuf {
    let path = rig.root.join("keepon");
    fs::hard_link(env!("CARGO_BIN_EXE_keepon"), &path).unwrap();
    path
}

/// Puts a program that can only fail in its place, as an upgrade does: by a rename.
fn replace(rig: &Rig, program: &Path) {
    let other = rig.write(rig.root.join("keepon.new"), "#!/bin/sh\nexit 99\n");
    fs::set_permissions(&other, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(other, program).unwrap();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux can start a program whose file has been replaced")]
fn a_team_works_on_when_its_binary_is_replaced_during_a_job() {
    let mut rig = Rig::new();
    let (program, began) = (install(&rig), rig.root.join("began"));
    let command = format!("touch '{}'; {}; echo {{id}} >> work.txt", began.display(), rig.gate("replaced"));
    rig.model(worker(&[&command])).board(json!(["a", {"id": "b", "blockedBy": ["a"], "check": "grep b work.txt"}]));
    let host = rig.spawn(rig.program(program.to_str().unwrap()).args(["run", "--workers", "1"]));
    until("the job to begin", || began.exists());
    replace(&rig, &program);
    rig.open("replaced");
    host.wait().ok();
    assert_eq!(landed(&rig), ["a", "b"]);
    assert_eq!(rig.read("work.txt"), "a\nb\n");
}

#[test]
fn a_new_binary_collects_the_job_that_the_old_one_started() {
    let mut rig = Rig::new();
    let program = install(&rig);
    let command = format!("echo ran >> ledger; {}; echo the real result", rig.gate("replaced"));
    rig.model(script([bash(&command)]));
    let host = rig.spawn(rig.program(program.to_str().unwrap()).args(["run", "Work."]));
    until("the job to begin", || rig.exists("ledger"));
    host.kill();
    replace(&rig, &program);
    let host = rig.start(&["run", "--continue"]);
    rig.open("replaced");
    host.wait().ok();
    assert_eq!(rig.last_request().results()[0].text.trim(), "the real result");
    assert_eq!(rig.read("ledger"), "ran\n");
}
