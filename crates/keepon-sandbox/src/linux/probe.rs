//! Finds out what the system allows by trying it. Ubuntu lets a namespace be made, and then refuses its mounts.

use std::io;
use std::sync::OnceLock;

use rustix::io::Errno;

use super::{mounts, namespaces, ruleset};
use crate::{Means, Support};

/// Whether there is a sandbox at all. It costs one system call.
pub fn can_confine() -> bool {
    ruleset::version() >= ruleset::FOR_FILES
}

pub fn support() -> &'static Support {
    static SUPPORT: OnceLock<Support> = OnceLock::new();
    SUPPORT.get_or_init(|| {
        let (means, lack) = match can_confine().then(|| attempt(mounts::rehearse)) {
            None => (None, "it needs Linux 5.19 or later with Landlock enabled".into()),
            Some(Ok(())) => (Some(Means::Namespaces), String::new()),
            Some(Err(error)) => (
                Some(Means::Landlock),
                format!(
                    "user namespaces do not work here ({error}). On Ubuntu, allow them with the sysctl \
                     kernel.apparmor_restrict_unprivileged_userns=0; in a container, with its seccomp profile"
                ),
            ),
        };
        Support { means, tcp: ruleset::version() >= ruleset::FOR_TCP, lack }
    })
}

/// Whether a command can be given a network of its own, and if not, why.
pub fn own_network() -> Result<(), String> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    let find_out = || match support().means {
        Some(Means::Namespaces) => {
            attempt(namespaces::new_network).map_err(|error| format!("network namespaces do not work here ({error})"))
        }
        _ => Err(support().lack.clone()),
    };
    OUTCOME.get_or_init(find_out).clone()
}

fn attempt(work: fn() -> Result<(), Errno>) -> io::Result<()> {
    let user = namespaces::new_user()?;
    // SAFETY: both kinds of work make only system calls.
    unsafe { namespaces::in_a_child(|| namespaces::enter(&user, None).and_then(|()| work()), |_| Ok(())) }
}
