//! What only macOS has: Seatbelt, through `sandbox-exec`.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::layout::Layout;
use crate::seatbelt::Profile;
use crate::{Confined, Means, Sandbox, Support};

pub fn can_confine() -> bool {
    support().means.is_some()
}

/// Tries a profile with every kind of rule, once.
pub fn support() -> &'static Support {
    static SUPPORT: OnceLock<Support> = OnceLock::new();
    SUPPORT.get_or_init(|| {
        let sandbox = Sandbox {
            writable: vec!["/tmp".into(), "/private/var".into()],
            read_only: ["/private/var/db".into()].into_iter().collect(),
            hidden: ["/private/var/log".into()].into_iter().collect(),
            network: true,
            ..Sandbox::default()
        };
        let tried = wrap(&sandbox, "/usr/bin/true", Path::new("/")).and_then(|mut it| it.stdin(Stdio::null()).output());
        let lack = match tried {
            Ok(output) if output.status.success() => {
                return Support { means: Some(Means::Seatbelt), tcp: true, lack: String::new() };
            }
            Ok(output) => String::from_utf8_lossy(&output.stderr).trim().replace(char::is_control, " "),
            Err(error) => error.to_string(),
        };
        Support { means: None, tcp: false, lack: format!("sandbox-exec does not work here ({lack})") }
    })
}

pub fn own_network() -> Result<(), String> {
    Err("macOS cannot give a command a network of its own".into())
}

pub fn keep_network_if_asked() {}

#[derive(Default)]
pub struct Enforcer {}

impl Enforcer {
    pub fn command(
        &mut self,
        sandbox: &Sandbox,
        program: &str,
        cwd: &Path,
        _: &Path,
    ) -> io::Result<(Command, Confined)> {
        if sandbox.own_network.is_some() {
            own_network().map_err(io::Error::other)?;
        }
        Ok((wrap(sandbox, program, cwd)?, Confined::new(sandbox, None)))
    }
}

fn wrap(sandbox: &Sandbox, program: &str, cwd: &Path) -> io::Result<Command> {
    let mut layout = Layout::of(sandbox, cwd)?;
    // Seatbelt compares real paths, and /var is a link.
    layout.writable = layout.writable.iter().flat_map(|path| path.canonicalize()).collect();
    let Profile { text, parameters } = Profile::new(&layout, sandbox.network);
    let mut command = Command::new("/usr/bin/sandbox-exec");
    for parameter in parameters {
        command.arg("-D").arg(parameter);
    }
    command.args(["-p", &text, "--", program]);
    Ok(command)
}
