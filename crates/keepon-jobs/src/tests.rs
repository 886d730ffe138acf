//! Real jobs, with this test binary as their supervisor.

mod life;
mod reading;
#[cfg(target_os = "linux")]
mod sandboxed;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use rustix::process::{Pid, test_kill_process};

use crate::*;

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<Trial> {
            vec![$(trial(stringify!($test), $test)),*]
        }
    };
}
use trials;

pub fn run_all() {
    raise_open_files_limit();
    let mut all = life::trials();
    all.extend(reading::trials());
    #[cfg(target_os = "linux")]
    all.extend(sandboxed::trials());
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}

fn trial(name: &str, test: impl AsyncFnOnce(&Rig) + Send + 'static) -> Trial {
    Trial::test(name, || {
        let rig = Rig { root: tempfile::tempdir()?, runner: Runner::new(vec!["CARGO_PKG_NAME".into()]) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(Duration::from_secs(120), test(&rig)).await })?)
    })
}

struct Rig {
    root: tempfile::TempDir,
    runner: Runner,
}

impl Rig {
    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn bash(&self, command: &str) -> Spec {
        Spec::bash(command, self.root.path())
    }

    async fn run(&self, job: &str, spec: &Spec) -> Exit {
        self.runner.run(&self.path(job), spec).await.unwrap()
    }

    fn text(&self, job: &str) -> String {
        output(&self.path(job), 10_000).text
    }

    /// Starts a job, waits until it has printed a line, and then drops the future.
    async fn abandon(&self, job: &str, spec: &Spec) {
        tokio::select! {
            exit = self.run(job, spec) => panic!("it ended early: {exit:?}"),
            () = until(|| self.text(job).contains('\n')) => {}
        }
    }

    /// The pids that a job has printed.
    fn pids(&self, job: &str) -> Vec<Pid> {
        self.text(job).split_whitespace().filter_map(|word| Pid::from_raw(word.parse().ok()?)).collect()
    }
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// A zombie still counts.
fn exists(pid: &Pid) -> bool {
    test_kill_process(*pid).is_ok()
}
