//! Runs a stdio server in a process group that cannot outlive the host.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::config::Program;

/// How long a server has to react to the end of its input, and then to SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
const STDERR_KEPT: usize = 8 * 1024;

/// Leads the group, and ends it when its input closes, as it does however the host ends. Linux's parent-death
/// signal would reach only the direct child, which is often a launcher such as `npx`. As long as the watchdog
/// is not reaped, the group's id cannot pass to a stranger either.
const WATCHDOG: &str = "trap '' TERM HUP INT; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

#[derive(Clone)]
pub struct Surroundings {
    pub cwd: PathBuf,
    pub hidden_variables: Vec<String>,
}

/// How a process ended.
#[derive(Clone, Default)]
pub struct Ending {
    /// Its exit status, if it ended before it was sent a signal.
    pub status: Option<ExitStatus>,
    pub stderr: String,
}

/// Dropping this stops the process in the background.
pub struct Process {
    stop: watch::Sender<()>,
    ending: watch::Receiver<Option<Ending>>,
}

impl Process {
    pub fn spawn(program: &Program, surroundings: &Surroundings) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let watchdog = spawn_watchdog()?;
        let group = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(&program.command);
        for name in &surroundings.hidden_variables {
            command.env_remove(name);
        }
        command.args(&program.args).envs(program.env.iter().cloned()).current_dir(&surroundings.cwd);
        command.process_group(group.as_raw_nonzero().get());
        let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
            Ok(child) => child,
            Err(error) => {
                let _ = kill_process_group(group, Signal::KILL);
                return Err(error);
            }
        };
        let (Some(stdout), Some(stdin), Some(stderr)) = (child.stdout.take(), child.stdin.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (stop, stopped) = watch::channel(());
        let (ended, ending) = watch::channel(None);
        tokio::spawn(async move {
            let stderr = tokio::spawn(drain(stderr));
            let status = supervise(child, watchdog, group, stopped).await;
            // A process that left the group can hold the pipe open for ever.
            let stderr = timeout(GRACE, stderr).await.ok().and_then(Result::ok).unwrap_or_default();
            ended.send_replace(Some(Ending { status, stderr }));
        });
        Ok((Self { stop, ending }, (stdout, stdin)))
    }

    /// Waits for the group to be gone. The caller closes the server's input first.
    pub async fn stop(&self) -> Ending {
        self.stop.send_replace(());
        let mut ending = self.ending.clone();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone()).unwrap_or_default()
    }
}

fn spawn_watchdog() -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

async fn supervise(
    mut child: Child,
    mut watchdog: Child,
    group: Pid,
    mut stopped: watch::Receiver<()>,
) -> Option<ExitStatus> {
    let status = tokio::select! {
        status = child.wait() => status.ok(),
        _ = stopped.changed() => timeout(GRACE, child.wait()).await.ok().and_then(Result::ok),
    };
    // Signalling fails only when nothing is left to signal.
    let _ = kill_process_group(group, Signal::TERM);
    let _ = timeout(GRACE, child.wait()).await;
    // Also after a crash: a child of the server that kept the pipes open would leave calls waiting.
    let _ = kill_process_group(group, Signal::KILL);
    let _ = timeout(GRACE, async { tokio::join!(child.kill(), watchdog.wait()) }).await;
    status
}

/// Reads to the end, as a server blocks on a full pipe, and returns the last part.
async fn drain(mut stderr: ChildStderr) -> String {
    let (mut kept, mut chunk) = (Vec::new(), vec![0; STDERR_KEPT]);
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
