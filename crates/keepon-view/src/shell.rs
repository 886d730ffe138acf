//! The person's own commands, which run beside the screen.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use keepon_text::printable;
use rustix::process::{Pid, Signal, kill_process_group, setsid};

use crate::input::Input;

pub const NOTICE_START: &str = "The person ran this command in their terminal:";

/// How long the last output is waited for. A child left in the background may hold the pipe for ever.
const LINGER: Duration = Duration::from_millis(200);

pub struct Shell {
    /// `None` once the command has ended.
    group: Option<Pid>,
    kept: Arc<Mutex<Kept>>,
    pub cancelled: bool,
}

/// The head and the tail of the output.
#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Kept {
    fn add(&mut self, bytes: &[u8], half: usize) {
        let (head, tail) = bytes.split_at(bytes.len().min(half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.dropped += self.tail.drain(..self.tail.len().saturating_sub(half)).len();
    }
}

impl Shell {
    /// Keeps at most `most` bytes of output, and sends [`Input::ShellEnded`] at the end.
    pub fn start(mut command: Command, most: usize, wake: mpsc::Sender<Input>) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // Without a terminal it cannot draw on the screen or take keys. This fails only if it leads a group already.
        // SAFETY: `setsid` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| setsid().map(drop).or(Ok(()))) };
        let mut child = command.spawn()?;
        let shell = Self { group: Some(Pid::from_child(&child)), kept: Arc::default(), cancelled: false };
        let (kept, (reading, read_all)) = (shell.kept.clone(), mpsc::channel::<()>());
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                kept.lock().unwrap_or_else(PoisonError::into_inner).add(&buffer[..count], most / 2);
            }
            drop(reading);
        })?;
        thread::Builder::new().spawn(move || {
            let code = child.wait().ok().and_then(|status| status.code());
            let _ = read_all.recv_timeout(LINGER);
            let _ = wake.send(Input::ShellEnded(code));
        })?;
        Ok(shell)
    }

    pub fn output(&self) -> String {
        let kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let gap = if kept.dropped > 0 { format!("\n[... {} bytes left out ...]\n", kept.dropped) } else { "".into() };
        let bytes: Vec<u8> = kept.head.iter().chain(gap.as_bytes()).chain(&kept.tail).copied().collect();
        printable(&String::from_utf8_lossy(&bytes))
    }

    /// Asks the command to end, and the second time makes it.
    pub fn cancel(&mut self) {
        self.signal(if self.cancelled { Signal::KILL } else { Signal::TERM });
        self.cancelled = true;
    }

    /// The command has ended, so its process id is no longer ours to signal. Returns its output.
    pub fn finish(mut self) -> String {
        self.group = None;
        self.output()
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
