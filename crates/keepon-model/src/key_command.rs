//! Runs a command that prints a key. Whatever it prints, on either stream, stays out of every message.

use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::{KeyCommand, Secret, is_plain};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) struct Printed {
    pub secret: Secret,
    pub expires: Option<Timestamp>,
}

/// Ends a command that is given up, with all that it has started.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // It fails only if they have all ended.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// The key, or what the command did instead of printing one.
pub(crate) async fn run(command: &KeyCommand) -> Result<Printed, String> {
    let output = timeout(TIMEOUT, output(command)).await;
    read(&output.map_err(|_| format!("was still running after {} s", TIMEOUT.as_secs()))??)
}

async fn output(command: &KeyCommand) -> Result<Vec<u8>, String> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &command.line]).envs(command.env.iter().cloned()).process_group(0);
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    if let Some(folder) = &command.folder {
        shell.current_dir(folder);
    }
    let failed = |error: std::io::Error| format!("could not be run ({error})");
    let mut child = shell.spawn().map_err(failed)?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_OUTPUT).read_to_end(&mut output).await.map_err(failed)?;
    }
    if output.len() as u64 == MAX_OUTPUT {
        return Err("printed far more than a key".into());
    }
    let status = child.wait().await.map_err(failed)?;
    // A password manager may leave an agent behind on purpose.
    group.0 = None;
    match status.code() {
        Some(0) => Ok(output),
        Some(127) => Err("names a program that was not found (status 127)".into()),
        Some(code) => Err(format!("failed with status {code}")),
        None => Err("was ended by a signal".into()),
    }
}

fn read(output: &[u8]) -> Result<Printed, String> {
    match String::from_utf8_lossy(output).trim() {
        "" => Err("printed nothing".into()),
        json if json.starts_with('{') => {
            aws_credentials(json).ok_or_else(|| "printed JSON with no AccessKeyId and SecretAccessKey".into())
        }
        token if is_plain(token) => Ok(Printed { secret: Secret::Token(token.into()), expires: None }),
        _ => Err("printed more than one line, or a character that no key has".into()),
    }
}

/// The form of AWS's `credential_process`, or that of `aws sts`, which nests it.
fn aws_credentials(json: &str) -> Option<Printed> {
    let json: Value = serde_json::from_str(json).ok()?;
    let field = |name: &str| json.get("Credentials").unwrap_or(&json)[name].as_str().filter(|text| !text.is_empty());
    let (id, secret) = (field("AccessKeyId")?.into(), field("SecretAccessKey")?.into());
    Some(Printed {
        secret: Secret::Aws { id, secret, session: field("SessionToken").map(String::from) },
        expires: field("Expiration").and_then(|time| time.parse().ok()),
    })
}
