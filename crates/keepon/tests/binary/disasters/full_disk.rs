//! A disk that fills up: the run ends with status 1 and says why, and goes on from the same step once there is room.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use keepon_script::Reply;
use serde_json::json;

use super::landed;
use crate::rig::{Ended, Rig, Running, left_out, script, until, worker};

/// A small tmpfs in a mount namespace of its own, which a sleeping process holds. It needs no root.
struct Disk {
    holder: Running,
    path: PathBuf,
}

impl Disk {
    fn mount(rig: &Rig) -> Option<Self> {
        let path = rig.root.join("disk");
        fs::create_dir(&path).unwrap();
        let mount = r#"mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec sleep 600"#;
        let mut command = rig.program("env");
        let mut holder = rig.spawn(command.args(["unshare", "-Urm", "sh", "-c", mount]).arg(&path));
        until("the mount", || holder.has_ended() || holder.out().contains("mounted"));
        if holder.has_ended() {
            left_out(&format!("this system allows no private mount: {}", holder.err().trim()));
            return None;
        }
        Some(Self { holder, path })
    }

    fn holding(&self, folder: &str) -> String {
        self.path.join(folder).to_str().unwrap().into()
    }

    /// A file on the disk, as seen from outside of the namespace.
    fn ballast(&self) -> PathBuf {
        format!("/proc/{}/root{}/ballast", self.holder.pid(), self.path.display()).into()
    }

    fn start(&self, rig: &Rig, args: &[&str]) -> Running {
        let mut command = rig.program("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.holder.pid().to_string()]);
        let in_project = ["sh", "-c", r#"cd "$0" && exec "$@""#, rig.project.to_str().unwrap()];
        rig.spawn(command.args(in_project).arg(env!("CARGO_BIN_EXE_keepon")).args(args))
    }
}

fn fill(ballast: &Path) {
    let filled = io::copy(&mut io::repeat(1).take(64 << 20), &mut File::create(ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
}

#[track_caller]
fn expect_a_clear_end(ended: Ended) {
    let ended = ended.exits(1);
    let last_words = ended.err.rsplit("keepon: ").next().unwrap();
    assert!(last_words.contains("space") && last_words.contains("run --continue"), "{}", ended.err);
}

/// The disk fills while the task `a` is in its command or in its check.
fn fills_under_a_team(in_check: bool) {
    println!("in the check: {in_check}");
    let mut rig = Rig::new();
    let Some(disk) = Disk::mount(&rig) else { return };
    rig.env.extend(["XDG_STATE_HOME", "XDG_DATA_HOME"].map(|name| (name.into(), disk.holding(name))));
    let (began, ledger) = (rig.root.join("began"), rig.root.join("ledger"));
    let pause = format!("touch '{}'; {}", began.display(), rig.gate("full"));
    let (command, check) = if in_check { ("true", &*pause) } else { (&*pause, "true") };
    rig.model(worker(&[&format!("echo {{id}} > {{id}}.txt; echo {{id}} >> '{}'; {command}", ledger.display())]));
    for task in [&["a", "--id", "a", "--check", check][..], &["b", "--id", "b", "--blocked-by", "a"]] {
        disk.start(&rig, &[&["task", "add"], task].concat()).wait().ok();
    }

    let host = disk.start(&rig, &["run", "--workers", "1"]);
    until("the pause", || began.exists());
    fill(&disk.ballast());
    rig.open("full");
    expect_a_clear_end(host.wait());
    disk.start(&rig, &["run", "--continue"]).wait().exits(1).says("space");

    fs::remove_file(disk.ballast()).unwrap();
    disk.start(&rig, &["run", "--continue"]).wait().ok();
    assert_eq!(landed(&rig), ["a", "b"]);
    assert_eq!([rig.read("a.txt"), rig.read("b.txt"), rig.read(ledger)], ["a\n", "b\n", "a\nb\n"]);
    disk.start(&rig, &["doctor"]).wait().ok();
}

#[test]
fn the_disk_of_the_store_and_the_checkouts_fills() {
    for in_check in [false, true] {
        fills_under_a_team(in_check);
    }
}

#[test]
fn the_disk_of_the_checkouts_alone_is_full() {
    let mut rig = Rig::new();
    let Some(disk) = Disk::mount(&rig) else { return };
    rig.env.push(("XDG_DATA_HOME".into(), disk.holding("data")));
    rig.model(worker(&["echo {id} > {id}.txt"])).board(json!(["a"]));
    fill(&disk.ballast());
    disk.start(&rig, &["run", "--workers", "1"]).wait().exits(1).says("No space left").says("no checkout can be made");
    assert_eq!(rig.server().count(), 0, "nobody works without a clone");

    fs::remove_file(disk.ballast()).unwrap();
    disk.start(&rig, &["run", "--continue"]).wait().ok();
    assert_eq!(landed(&rig), ["a"]);
    assert_eq!(rig.read("a.txt"), "a\n");
}

/// A limit on the size of files works on every system, and fails a write as a quota does.
#[test]
fn the_store_cannot_grow() {
    const STEPS: usize = 20;
    let mut rig = Rig::new();
    let step = |number| Reply::call("bash", json!({"command": format!("echo {number} >> ledger; seq 2000")})).into();
    rig.model(script((0..STEPS).map(step)));
    let limited = ["-c", r#"trap '' XFSZ; ulimit -f 600; exec "$0" run Work."#, env!("CARGO_BIN_EXE_keepon")];
    expect_a_clear_end(rig.spawn(rig.program("bash").args(limited)).wait());
    assert!((1..STEPS).contains(&rig.read("ledger").lines().count()), "it was meant to fail in mid-run");

    assert_eq!(rig.resume(&[]).ok().out, "done\n");
    assert_eq!(rig.read("ledger"), (0..STEPS).map(|number| format!("{number}\n")).collect::<String>());
    let request = rig.last_request();
    assert_eq!(request.results().iter().filter(|result| result.text.trim_end().ends_with("2000")).count(), STEPS);
}
