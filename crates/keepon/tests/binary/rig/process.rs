//! Started programs: their output, their end, and what they leave behind.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::until;

/// Its output goes to files, which no stray child can hold open against us. Dropping it kills it.
pub struct Running {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
}

#[derive(Debug)]
pub struct Ended {
    /// The exit status, or minus the signal that killed it.
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Running {
    pub(super) fn start(command: &mut Command, folder: &Path) -> Self {
        let [out, err] = [(); 2].map(|()| NamedTempFile::new_in(folder).unwrap());
        let child = command.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap()).spawn().unwrap();
        Self { child, out, err }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.out).unwrap()).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.err).unwrap()).into()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `kill -9` of this process alone.
    pub fn kill(mut self) -> Ended {
        self.child.kill().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        until("the program to end", || self.has_ended());
        let status = self.child.wait().unwrap();
        Ended { code: status.code().unwrap_or_else(|| -status.signal().unwrap()), out: self.out(), err: self.err() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            println!("a program that still ran had said:\n{}", self.err());
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "standard output:\n{}\nstandard error:\n{}", self.out, self.err);
        self
    }

    /// Expects `text` on standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "{text:?} is not in:\n{}", self.err);
        self
    }

    /// The lines of `--json` output that have this `type`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }
}

/// Supervisors leave their parent and its group, but all that a rig started has that rig's scratch home.
pub(super) fn with_home(home: &Path) -> Vec<Pid> {
    let mark = [b"HOME=", home.as_os_str().as_bytes()].concat();
    let marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        fs::read(entry.path().join("environ")).ok()?.split(|&byte| byte == 0).any(|pair| pair == mark).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
}

pub(super) fn kill_all_with_home(home: &Path) {
    loop {
        let alive = with_home(home);
        if alive.is_empty() {
            return;
        }
        for signal in [Signal::STOP, Signal::KILL] {
            for &pid in &alive {
                let _ = kill_process(pid, signal);
            }
        }
    }
}
