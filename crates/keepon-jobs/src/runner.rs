//! The host's side: hands a job to a supervisor over a socket, and waits for the answer.

use std::borrow::Cow;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::supervisor::{Answer, FLAG, Request};
use crate::{Exit, Spec, finished, platform};

/// How many idle supervisors are kept for the next jobs. They leave when the runner does.
const SPARES: usize = 4;
/// A spare may have died, and so may the job's supervisor; the next one finds out what became of the job.
const ATTEMPTS: usize = SPARES + 3;

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 10] = [
    ("PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Accepts the prepared text, so that `git merge` and `git rebase --continue` go through.
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
];

static ORIGINAL_OPEN_FILES: OnceLock<Option<u64>> = OnceLock::new();

/// Lets this process wait for thousands of jobs. Commands still get the limit that it started with.
pub fn raise_open_files_limit() {
    let limit = getrlimit(Resource::Nofile);
    ORIGINAL_OPEN_FILES.get_or_init(|| limit.current);
    // macOS has no hard limit, yet refuses a soft one above this.
    let wanted = limit.maximum.unwrap_or(10_240);
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// Runs jobs. Its methods must be called inside a tokio runtime.
#[derive(Debug)]
pub struct Runner {
    hidden_variables: Vec<String>,
    variables: Vec<(String, String)>,
    spares: Mutex<Vec<UnixStream>>,
}

impl Runner {
    /// Neither supervisors nor commands get the `hidden_variables`.
    pub fn new(hidden_variables: Vec<String>) -> Runner {
        Runner { hidden_variables, variables: Vec::new(), spares: Mutex::default() }
    }

    /// Every command gets these. Unlike a spec's they are written nowhere, so they may hold secrets.
    pub fn with_variables(self, variables: impl IntoIterator<Item = (String, String)>) -> Runner {
        Runner { variables: variables.into_iter().collect(), ..self }
    }

    /// Runs the job in `dir`, or collects it if it was started before. Dropping the future leaves it running.
    pub async fn run(&self, dir: &Path, spec: &Spec) -> io::Result<Exit> {
        if let Some(exit) = finished(dir) {
            return Ok(exit);
        }
        let open_files = ORIGINAL_OPEN_FILES.get().copied().flatten();
        let mut request = serde_json::to_vec(&Request { dir: dir.into(), spec: Cow::Borrowed(spec), open_files })?;
        request.push(b'\n');
        for _ in 0..ATTEMPTS {
            let spare = self.spares().pop();
            let socket = spare.map_or_else(|| self.spawn(), Ok)?;
            if let Ok((answer, socket)) = ask(socket, &request).await {
                let (report, mut spares) = (answer.map_err(io::Error::other)?, self.spares());
                if report.takes_another && spares.len() < SPARES {
                    spares.push(socket);
                }
                return Ok(report.exit);
            }
        }
        Err(io::Error::other("the job's supervisor keeps dying; check that the machine has memory to spare"))
    }

    fn spares(&self) -> MutexGuard<'_, Vec<UnixStream>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(platform::this_program()?);
        command.arg0("keepon").arg(FLAG).envs(self.variables.iter().cloned()).envs(UNATTENDED);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        for name in &self.hidden_variables {
            command.env_remove(name);
        }
        let mut child = command.spawn()?;
        tokio::spawn(async move { child.wait().await });
        Ok(ours)
    }
}

async fn ask(socket: UnixStream, request: &[u8]) -> io::Result<(Answer, UnixStream)> {
    socket.set_nonblocking(true)?;
    let mut socket = tokio::net::UnixStream::from_std(socket)?;
    socket.write_all(request).await?;
    let mut line = String::new();
    BufReader::with_capacity(256, &mut socket).read_line(&mut line).await?;
    Ok((serde_json::from_str(&line)?, socket.into_std()?))
}
