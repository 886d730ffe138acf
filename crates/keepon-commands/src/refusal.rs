//! What the model and the person are told when the sandbox may have refused something.

use keepon_sandbox::{Closed, Means, Pattern, Sandbox};

const DENIED: &[&str] = &["permission denied", "not permitted", "eacces", "permissionerror"];
/// What a mount over a path gives for a write, and for a rename.
const COVERED: &[&str] = &["read-only file system", "erofs", "resource busy", "ebusy", "could not write config file"];
/// A hidden folder looks empty, and a hidden file like a device.
const MISSING: &[&str] = &["no such file", "not found", "enoent", "unsupported file type", "regular files", "connect"];
const CUT_OFF: &[&str] = &["connection refused", "network is unreachable", "could not resolve", "tunnel failed"];
/// These count only from a command that failed.
const NO_WAY: &[&str] =
    &["connect", "network", "resolve", "name resolution", "enotfound", "eai_again", "proxy", "tunnel", "403"];

const WRITE_HINT: &str = "This ran in a sandbox, which can write only to the workspace, /tmp and download caches. If \
                          that is the cause, the person can add the folder to `permissions.writable`.";
const PROTECTED_HINT: &str = "The sandbox keeps git's settings and hooks, the agents' settings and what an `Edit` rule \
                              in `permissions.deny` or `ask` names from being changed or moved. A plain `git config`, \
                              `git remote` or `git branch` works as a command by itself.";
const HIDDEN_HINT: &str = "The sandbox closes what a `Read` rule in `permissions.deny` or `ask` names, and with \
                           `permissions.strict` the stores of credentials, which `permissions.readable` opens again.";
const NETWORK_HINT: &str = "The sandbox has no way to the network or to this machine's servers, as \
                            `permissions.network` is false.";
const HOSTS_HINT: &str = "The sandbox reaches only the hosts in `permissions.hosts`, through the proxy in $HTTPS_PROXY. \
                          Its loopback is its own: a server of this machine's must be listed, as localhost:PORT.";

/// For a command of the model's, which it can ask to run without the sandbox.
pub fn explain_refusal(output: String, failed: bool, sandbox: Option<&Sandbox>) -> String {
    explain(output, failed, sandbox, " Or run it with `unsandboxed: true`, which asks the person.")
}

/// The kernel does not say what it refused, so this goes by the command's own words.
pub(crate) fn explain(output: String, failed: bool, sandbox: Option<&Sandbox>, way_out: &str) -> String {
    let Some(sandbox) = sandbox else { return output };
    let lower = output.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let is_about = |closed: &Closed, signs: &[&str]| {
        let mut lines = lower.lines().filter(|line| signs.iter().any(|sign| line.contains(sign)));
        lines.any(|line| closed.patterns.iter().any(|pattern| is_named(pattern, line)))
    };
    let lists_hosts = sandbox.own_network.as_ref().is_some_and(|network| !network.hosts.is_empty());
    let is_cut_off = !sandbox.network
        && (shows(CUT_OFF) || (failed && shows(NO_WAY)) || (sandbox.own_network.is_none() && shows(DENIED)));
    let is_covered = match sandbox.means {
        Means::Landlock => false,
        Means::Namespaces => shows(COVERED),
        Means::Seatbelt => is_about(&sandbox.read_only, DENIED),
    };
    let names = sandbox.unset.iter().filter(|name| failed && output.contains(*name)).map(String::as_str);
    let names = Vec::from_iter(names).join(", ");
    let unset_hint =
        format!("With `permissions.strict` the sandbox takes out {names}, unless the `env` setting gives it.");
    let is_hidden = is_about(&sandbox.hidden, &[DENIED, MISSING].concat());
    let hints = [
        (shows(DENIED), WRITE_HINT),
        (is_covered, PROTECTED_HINT),
        (is_hidden || (!sandbox.hidden.patterns.is_empty() && shows(&["publickey"])), HIDDEN_HINT),
        (!names.is_empty(), &unset_hint),
        (is_cut_off, if lists_hosts { HOSTS_HINT } else { NETWORK_HINT }),
    ];
    match Vec::from_iter(hints.iter().filter(|(applies, _)| *applies).map(|(_, hint)| *hint)).join(" ") {
        hints if hints.is_empty() => output,
        hints => format!("{}\n[{hints}{way_out}]", output.trim_end()),
    }
}

/// Whether a line in lower case has the pattern's last name, or the longest plain part of that.
fn is_named(Pattern { path, glob }: &Pattern, line: &str) -> bool {
    let last = glob
        .iter()
        .flat_map(|glob| glob.rsplit('/'))
        .flat_map(|name| name.split(['*', '?']).max_by_key(|part| part.len()));
    let last = last.map(String::from).find(|part| !part.is_empty());
    let name = last.or_else(|| Some(path.file_name()?.to_string_lossy().into())).unwrap_or_default().to_lowercase();
    let ends_a_name = |rest: &str| glob.is_some() || !rest.starts_with(char::is_alphanumeric);
    let starts_a_name = |before: &str| glob.is_some() || !before.ends_with(char::is_alphanumeric);
    line.match_indices(&name).any(|(at, _)| starts_a_name(&line[..at]) && ends_a_name(&line[at + name.len()..]))
}
