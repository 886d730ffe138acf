//! What the model and the person are told about the sandbox.

use std::path::Path;

use keepon_guard::{Disk, RealDisk};
use keepon_jobs::Sandbox;
use keepon_settings::Mode;

use crate::Site;

const WRITE_SIGNS: [&str; 4] = ["permission denied", "not permitted", "eacces", "permissionerror"];
const NETWORK_SIGNS: [&str; 4] = ["permission denied", "eacces", "connect", "network"];
const WRITE_HINT: &str = "[This ran in a sandbox, which can write only to the workspace, /tmp and download caches. If \
                          that is the cause, run it with `unsandboxed: true`, which asks the person, or have them add \
                          the folder to `permissions.writable`.]";
const NETWORK_HINT: &str = "[The sandbox allows no TCP, on loopback either, as `permissions.network` is false. If that \
                            is the cause, run it with `unsandboxed: true`, which asks the person.]";

/// The kernel does not say what it refused, so this goes by the command's own words.
pub(crate) fn explain_refusal(mut output: String, sandbox: Option<&Sandbox>) -> String {
    let Some(sandbox) = sandbox else { return output };
    let lower = output.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    for (applies, hint) in
        [(shows(&WRITE_SIGNS), WRITE_HINT), (!sandbox.network && shows(&NETWORK_SIGNS), NETWORK_HINT)]
    {
        if applies {
            output = format!("{}\n{hint}", output.trim_end());
        }
    }
    output
}

impl Site {
    /// Landlock cannot leave out part of a writable folder, so a store inside one has no protection.
    pub(crate) fn exposed_store(&self) -> Option<String> {
        let store = (self.mode() == Mode::Auto).then(|| RealDisk.resolve(self.store.folder()))?;
        let temporary = ["/tmp"].into_iter().chain(self.env.get("TMPDIR")).map(Path::new);
        let own = self.settings.permissions.writable.iter().chain([&self.folders.project.checkout]);
        let open = temporary
            .chain(own.map(|folder| folder.as_path()))
            .find(|folder| store.starts_with(RealDisk.resolve(folder)))?;
        Some(format!(
            "commands can write to keepon's store, since it lies in {}; set XDG_STATE_HOME to a folder outside that",
            open.display()
        ))
    }
}
