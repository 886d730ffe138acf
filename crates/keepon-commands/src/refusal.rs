//! What the model and the person are told when the sandbox may have refused something.

use keepon_jobs::Sandbox;

const WRITE_SIGNS: [&str; 4] = ["permission denied", "not permitted", "eacces", "permissionerror"];
const NETWORK_SIGNS: [&str; 4] = ["permission denied", "eacces", "connect", "network"];
const WRITE_HINT: &str = "This ran in a sandbox, which can write only to the workspace, /tmp and download caches. If \
                          that is the cause, the person can add the folder to `permissions.writable`.";
const NETWORK_HINT: &str = "The sandbox allows no TCP, on loopback either, as `permissions.network` is false.";

/// For a command of the model's, which it can ask to run without the sandbox.
pub fn explain_refusal(output: String, sandbox: Option<&Sandbox>) -> String {
    explain(output, sandbox, " Or run it with `unsandboxed: true`, which asks the person.")
}

/// The kernel does not say what it refused, so this goes by the command's own words.
pub(crate) fn explain(mut output: String, sandbox: Option<&Sandbox>, way_out: &str) -> String {
    let Some(sandbox) = sandbox else { return output };
    let lower = output.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    for (applies, hint) in
        [(shows(&WRITE_SIGNS), WRITE_HINT), (!sandbox.network && shows(&NETWORK_SIGNS), NETWORK_HINT)]
    {
        if applies {
            output = format!("{}\n[{hint}{way_out}]", output.trim_end());
        }
    }
    output
}
