//! Starting, collecting and stopping.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::Arc;

use rustix::process::{Signal, kill_process};

use super::*;

trials![
    endings,
    refusals_name_the_cause,
    environment_and_input,
    a_command_longer_than_one_argument,
    a_dropped_job_is_collected_and_runs_once,
    stopped_before_it_started,
    stopped_at_any_moment,
    stop_escalates,
    timeout_ends_the_children,
    strays_are_drained_until_stopped,
    a_killed_supervisor_means_interrupted,
    a_reused_pid_is_left_alone,
    many_at_once_leave_no_zombie,
    a_supervisor_takes_the_next_job_untouched_by_the_last,
    a_folder_made_ahead_replaces_none_and_leaves_with_its_supervisor,
];

async fn endings(rig: &Rig) {
    for (job, command, end, text) in [
        ("a", "echo out; echo err >/dev/stderr; cat; exit 7", End::Exited(7), "out\nerr\n"),
        ("b", "kill -9 $$", End::Signalled(9), ""),
        ("c", "kill 0", End::Signalled(15), ""),
        ("d", "yes | head -1; exec >&- 2>&-; sleep 0.05", End::Exited(0), "y\n"),
    ] {
        let exit = rig.run(job, &rig.bash(command)).await;
        assert_eq!((&exit, rig.text(job).as_str()), (&end.into(), text));
        assert_eq!(finished(&rig.path(job)), Some(exit));
        assert_eq!(fs::metadata(rig.path(job)).unwrap().permissions().mode() & 0o777, 0o700);
    }
}

async fn refusals_name_the_cause(rig: &Rig) {
    for (spec, cause) in [
        (Spec::default(), "empty"),
        (Spec { argv: vec!["no-such-program".into()], ..Spec::default() }, "was not found"),
        (Spec::bash("true", rig.path("gone")), "does not exist"),
        (rig.bash("echo \0"), "nul byte"),
        (rig.bash(&"#".repeat(7 << 20)), "too long"),
    ] {
        let end = rig.run(cause, &spec).await.end;
        assert!(matches!(&end, End::NotStarted(why) if why.contains(cause)), "{end:?}");
    }
    fs::write(rig.path("file"), "").unwrap();
    let error = rig.runner.run(&rig.path("file/job"), &rig.bash("true")).await.unwrap_err();
    assert!(error.to_string().contains("job folder"), "{error}");
}

async fn environment_and_input(rig: &Rig) {
    // A descriptor that is not closed on exec, as the host may have been handed.
    let leaked = rustix::io::fcntl_dupfd_cloexec(fs::File::open("/dev/null").unwrap(), 200).unwrap();
    rustix::io::fcntl_setfd(&leaked, rustix::io::FdFlags::empty()).unwrap();
    let command = format!(
        "echo \"$A $PAGER [$CARGO_PKG_NAME]\"; wc -c | tr -d ' '; printf 'a\\0b' >&2
         grep -sao CARGO_PKG_NAME /proc/$PPID/environ; test -e /dev/fd/{} && echo leaked",
        std::os::fd::AsRawFd::as_raw_fd(&leaked)
    );
    let spec = Spec {
        env: vec![("A".into(), "one two".into())],
        stdin: Some("x".repeat(300_000)),
        split_stderr: true,
        ..rig.bash(&command)
    };
    rig.run("job", &spec).await;
    assert_eq!(streams(&rig.path("job"), 100), ("one two cat []\n300000\n".into(), "a\0b".into()));
    assert_eq!(streams(&rig.path("job"), 1), ("o".into(), "a".into()));
    assert_eq!(rig.text("job"), "one two cat []\n300000\nab");
}

async fn a_command_longer_than_one_argument(rig: &Rig) {
    let body = "好 $1 \"*\" \\\n".repeat(30_000);
    rig.run("job", &rig.bash(&format!("cat > copy <<'END'\n{body}END\necho $# $0"))).await;
    assert_eq!(rig.text("job"), "0 bash\n");
    assert!(fs::read_to_string(rig.path("copy")).unwrap() == body);
}

async fn a_dropped_job_is_collected_and_runs_once(rig: &Rig) {
    let spec = rig.bash("echo ran | tee -a log; until test -e gate; do sleep 0.01; done; exit 3");
    rig.abandon("job", &spec).await;
    assert_eq!(finished(&rig.path("job")), None);
    let open = async { fs::write(rig.path("gate"), "").unwrap() };
    let (first, second, ()) = tokio::join!(rig.run("job", &spec), rig.run("job", &spec), open);
    assert_eq!([first.end, second.end], [End::Exited(3), End::Exited(3)]);
    assert_eq!(fs::read_to_string(rig.path("log")).unwrap(), "ran\n");
}

async fn stopped_before_it_started(rig: &Rig) {
    stop(&rig.path("job")).unwrap();
    stop(&rig.path("job")).unwrap();
    assert_eq!(rig.run("job", &rig.bash("touch ran")).await, End::Killed.into());
    assert!(!rig.path("ran").exists());
}

async fn stopped_at_any_moment(rig: &Rig) {
    for step in 0..60 {
        let job = step.to_string();
        let dir = rig.path(&job);
        // Half of them go to a supervisor that waits with a folder, and so start far sooner.
        let is_awaited = step % 2 == 1;
        if is_awaited {
            rig.run(&format!("before {job}"), &rig.bash("true")).await;
        }
        let stopper = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_micros(step * if is_awaited { 10 } else { 100 }));
            stop(&dir)
        });
        assert_eq!(rig.run(&job, &rig.bash("sleep 300")).await, End::Killed.into(), "at step {step}");
        stopper.join().unwrap().unwrap();
    }
}

async fn stop_escalates(rig: &Rig) {
    let spec = rig.bash("trap 'echo warned' TERM; echo $$; while true; do sleep 1; done");
    rig.abandon("job", &spec).await;
    stop(&rig.path("job")).unwrap();
    assert_eq!(rig.run("job", &spec).await, End::Killed.into());
    assert!(rig.text("job").contains("warned") && !exists(&rig.pids("job")[0]));
}

async fn timeout_ends_the_children(rig: &Rig) {
    let spec = Spec { timeout: Some(Duration::from_secs(1)), ..rig.bash("sleep 300 & echo $!; kill -STOP $$") };
    assert_eq!(rig.run("job", &spec).await, End::TimedOut.into());
    assert!(!rig.pids("job").iter().any(exists));
    let spec = Spec { timeout: Some(Duration::MAX), ..rig.bash("sleep 0.05") };
    assert_eq!(rig.run("patient", &spec).await.end, End::Exited(0));
}

async fn strays_are_drained_until_stopped(rig: &Rig) {
    let detach = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let stray = "until test -e gate; do sleep 0.01; done; seq 100000; echo late; sleep 300";
    let exit = rig.run("job", &rig.bash(&format!("{detach} bash -c '{stray}' & echo $! $PPID"))).await;
    assert_eq!(exit, Exit { end: End::Exited(0), strays: true });
    let pids = rig.pids("job");
    fs::write(rig.path("gate"), "").unwrap();
    until(|| tail(&rig.path("job"), 5) == "late\n").await;
    stop(&rig.path("job")).unwrap();
    until(|| !pids.iter().any(exists)).await;
    assert_eq!(finished(&rig.path("job")), Some(exit));
}

async fn a_killed_supervisor_means_interrupted(rig: &Rig) {
    // The command holds a FIFO open, which shows its end whether or not anything reaps it.
    let spec = rig.bash("mkfifo alive; exec 3<>alive; echo $PPID; sleep 300; true");
    let kill = async {
        until(|| !rig.pids("job").is_empty()).await;
        let alive = fs::File::open(rig.path("alive")).unwrap();
        kill_process(rig.pids("job")[0], Signal::KILL).unwrap();
        alive
    };
    let (exit, alive) = tokio::join!(rig.run("job", &spec), kill);
    assert_eq!(exit, End::Interrupted.into());
    assert_eq!(std::io::read_to_string(alive).unwrap(), "");
}

async fn a_reused_pid_is_left_alone(rig: &Rig) {
    let spec = rig.bash("echo $PPID $$; until test -e gate; do sleep 0.01; done");
    rig.abandon("bystander", &spec).await;
    let lines: String = rig.pids("bystander").iter().map(|pid| format!("{} 1 boot\n", pid.as_raw_nonzero())).collect();
    fs::create_dir(rig.path("old")).unwrap();
    fs::write(rig.path("old/started"), lines).unwrap();
    stop(&rig.path("old")).unwrap();
    fs::write(rig.path("gate"), "").unwrap();
    assert_eq!(rig.run("old", &spec).await.end, End::Interrupted);
    assert_eq!(rig.run("bystander", &spec).await.end, End::Exited(0));
}

async fn many_at_once_leave_no_zombie(rig: &Rig) {
    let (runner, mut jobs) = (Arc::new(Runner::new(Vec::new())), tokio::task::JoinSet::new());
    let names: Vec<String> = (0..100).map(|n| n.to_string()).collect();
    for name in &names {
        let (runner, dir, spec) = (runner.clone(), rig.path(name), rig.bash("echo $PPID; exec sleep 300"));
        jobs.spawn(async move { runner.run(&dir, &spec).await.unwrap().end });
    }
    for name in &names {
        until(|| !rig.pids(name).is_empty()).await;
    }
    names.iter().for_each(|name| stop(&rig.path(name)).unwrap());
    assert_eq!(jobs.join_all().await, vec![End::Killed; names.len()]);
    until(|| !names.iter().flat_map(|name| rig.pids(name)).any(|pid| exists(&pid))).await;
}

async fn a_supervisor_takes_the_next_job_untouched_by_the_last(rig: &Rig) {
    let first = Spec { timeout: Some(Duration::from_secs(3600)), ..rig.bash("echo $PPID") };
    assert_eq!(rig.run("first", &first).await.end, End::Exited(0));
    let second = rig.bash("echo $PPID; cat /proc/$PPID/timers 2>/dev/null; until [ -e go ]; do sleep 0.01; done");
    let meddle = async {
        until(|| !rig.text("second").is_empty()).await;
        stop(&rig.path("first")).unwrap();
        fs::write(rig.path("go"), "").unwrap();
    };
    let (exit, ()) = tokio::join!(rig.run("second", &second), meddle);
    assert_eq!((exit.end, rig.text("second")), (End::Exited(0), rig.text("first")));
}

async fn a_folder_made_ahead_replaces_none_and_leaves_with_its_supervisor(rig: &Rig) {
    let blank = || {
        let mut entries = fs::read_dir(rig.root.path()).unwrap().flatten();
        entries.find(|entry| entry.file_name().to_string_lossy().starts_with("blank-")).map(|entry| entry.path())
    };
    let inode = |path: PathBuf| fs::metadata(path).unwrap().ino();
    let (runner, spec) = (Runner::new(Vec::new()), rig.bash("echo $$"));
    runner.run(&rig.path("first"), &spec).await.unwrap();
    until(|| blank().is_some()).await;
    fs::create_dir(rig.path("empty")).unwrap();
    for (job, folder) in [("empty", inode(rig.path("empty"))), ("new", inode(blank().unwrap()))] {
        assert_eq!(runner.run(&rig.path(job), &spec).await.unwrap().end, End::Exited(0));
        assert_eq!(inode(rig.path(job)), folder, "{job}");
        assert_eq!(fs::read_to_string(rig.path(job).join("started")).unwrap().lines().count(), 2, "{job}");
    }
    until(|| blank().is_some()).await;
    drop(runner);
    until(|| blank().is_none()).await;
}
