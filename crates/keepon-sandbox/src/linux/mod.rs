//! What only Linux has. Landlock limits writes. A mount namespace closes paths inside writable folders, and a network
//! namespace leaves only loopback and a proxy.
//!
//! There is no PID namespace, so a supervisor sees and stops a command's processes as it does any others. Landlock
//! keeps a command from looking into other processes, and from changing its mounts.

mod keeper;
mod mounts;
mod namespaces;
mod probe;
mod proxy;
mod ruleset;

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use landlock::{RulesetCreated, RulesetStatus};

use crate::layout::Layout;
use crate::{Confined, Means, Sandbox};
use keeper::Membership;
pub use keeper::keep_network_if_asked;
pub use probe::{can_confine, own_network, support};

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

/// Confines one command after another, and keeps what the next can use again. Its process must have only one thread.
#[derive(Default)]
pub struct Enforcer {
    user: Option<Arc<OwnedFd>>,
    membership: Option<Arc<Membership>>,
}

impl Enforcer {
    /// `program`, set to enter the sandbox just before it runs. The command will not see what is in the folder `spare`.
    pub fn command(
        &mut self,
        sandbox: &Sandbox,
        program: &str,
        cwd: &Path,
        spare: &Path,
    ) -> io::Result<(Command, Confined)> {
        let layout = Layout::of(sandbox, cwd)?;
        let rules = Some(ruleset::new(sandbox, &layout)?);
        let mut command = Command::new(program);
        let within = self.namespaces(sandbox, &layout)?;
        if let Within::Network(membership) = &within {
            command.envs(PROXY_VARIABLES.map(|name| (name, format!("http://127.0.0.1:{}", membership.proxy_port))));
            command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1,0.0.0.0")));
            command.env("NODE_USE_ENV_PROXY", "1").env_remove("ALL_PROXY").env_remove("all_proxy");
        }
        let (complaints, mut writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&complaints, true)?;
        let mut entry = Entry { layout, rules, within, spare: spare.into() };
        let enter = move || entry.enter().inspect_err(|error| drop(writer.write_all(error.to_string().as_bytes())));
        // SAFETY: with one thread, no lock can be held at the fork.
        unsafe { command.pre_exec(enter) };
        Ok((command, Confined::new(sandbox, Some(complaints))))
    }

    fn namespaces(&mut self, sandbox: &Sandbox, layout: &Layout) -> io::Result<Within> {
        if let Some(network) = &sandbox.own_network {
            let kept = self.membership.take().filter(|membership| membership.is_of(network));
            let membership = kept.map_or_else(|| Membership::join(network).map(Arc::new), Ok)?;
            return Ok(Within::Network(Arc::clone(self.membership.insert(membership))));
        }
        if sandbox.means != Means::Namespaces || (layout.covers.is_empty() && layout.pinned.is_empty()) {
            return Ok(Within::Nothing);
        }
        let user = self.user.take().map_or_else(|| namespaces::new_user().map(Arc::new), Ok)?;
        Ok(Within::User(Arc::clone(self.user.insert(user))))
    }
}

/// The namespaces that a command shares with others.
enum Within {
    Nothing,
    User(Arc<OwnedFd>),
    Network(Arc<Membership>),
}

/// What the new process does before it becomes the command.
struct Entry {
    layout: Layout,
    rules: Option<RulesetCreated>,
    within: Within,
    spare: PathBuf,
}

impl Entry {
    fn enter(&mut self) -> io::Result<()> {
        let shared = match &self.within {
            Within::Nothing => None,
            Within::User(user) => Some((&**user, None)),
            Within::Network(membership) => Some((&membership.user, Some(&membership.network))),
        };
        if let Some((user, network)) = shared {
            let cwd = std::env::current_dir()?;
            namespaces::enter(user, network)?;
            mounts::apply(&self.layout, &self.spare)?;
            // The folder that it is in may have been covered.
            std::env::set_current_dir(cwd)?;
            namespaces::drop_powers()?;
        }
        match self.rules.take().map(RulesetCreated::restrict_self).transpose().map_err(io::Error::other)? {
            Some(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
            _ => Err(io::Error::other("Landlock is not enforced")),
        }
    }
}
