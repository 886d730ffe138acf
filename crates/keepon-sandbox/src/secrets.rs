//! What `permissions.strict` closes.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const IN_HOME: &str = ".ssh .gnupg .aws .azure .kube .docker/config.json .docker/run .docker/desktop .colima \
    .orbstack/run .netrc .git-credentials .git-credential-cache .cache/git/credential .pypirc .pgpass .my.cnf \
    .vault-token .password-store .gem/credentials .terraform.d/credentials.tfrc.json .cache/huggingface/token \
    .local/share/keyrings .claude/.credentials.json .claude.json .codex/auth.json Library/Keychains";
const IN_CONFIG: &str = "gh glab-cli hub gcloud git/credentials containers/auth.json op rclone keepon/config.json";
/// Sockets of agents and of what starts programs outside the sandbox.
const IN_RUNTIME: &str = "docker.sock podman gnupg keyring gcr ssh-agent.socket openssh_agent bus systemd";
const SOCKETS: [&str; 4] = ["/var/run/docker.sock", "/run/docker.sock", "/run/podman", "/run/containerd"];
/// These name a store that is somewhere else.
const MOVED_BY: &str = "SSH_AUTH_SOCK GNUPGHOME GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR KUBECONFIG NETRC \
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS";
/// These also say where packages come from, and so are closed only if they hold one of the words.
const MIXED: [(&str, &[&str]); 4] = [
    (".npmrc", &["_auth", "_password"]),
    (".yarnrc.yml", &["npmAuth"]),
    (".m2/settings.xml", &["<password>"]),
    (".gradle/gradle.properties", &["assword", "oken", "ecret"]),
];

/// The usual stores of credentials, and the sockets of Docker and of agents. They need not exist.
pub fn credentials(home: &Path, env: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let var = |name: &str| env(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual_runtime = || Some(format!("/run/user/{}", home.metadata().ok()?.uid()).into());
    let groups = [
        (Some(home.into()), IN_HOME),
        (Some(home.join(".config")), IN_CONFIG),
        (var("XDG_CONFIG_HOME"), IN_CONFIG),
        (var("XDG_RUNTIME_DIR").or_else(usual_runtime), IN_RUNTIME),
        (var("CARGO_HOME").or(Some(home.join(".cargo"))), "credentials credentials.toml"),
        (var("DOCKER_CONFIG"), "config.json"),
        (var("CLAUDE_CONFIG_DIR"), ".credentials.json"),
    ];
    let mut paths = Vec::from(SOCKETS.map(PathBuf::from));
    for (folder, names) in groups {
        paths.extend(folder.iter().flat_map(|folder| names.split_whitespace().map(|name| folder.join(name))));
    }
    paths.extend(
        MOVED_BY.split_whitespace().filter_map(&env).flat_map(|list| Vec::from_iter(std::env::split_paths(&list))),
    );
    paths.extend(env("DOCKER_HOST").and_then(|host| Some(host.to_str()?.strip_prefix("unix://")?.into())));
    for (name, words) in MIXED {
        let text = fs::read(home.join(name)).unwrap_or_default();
        paths.extend(words.iter().any(|word| String::from_utf8_lossy(&text).contains(word)).then(|| home.join(name)));
    }
    // To name /dev/null is a way to say that there is none.
    paths.retain(|path| path.is_absolute() && !path.starts_with("/dev") && !home.starts_with(path));
    paths.sort();
    paths.dedup();
    paths
}

/// Whether the name says plainly that the variable holds a secret, or leads to an agent that does.
pub fn is_secret_variable(name: &str) -> bool {
    const ENDINGS: [&str; 8] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY"];
    const LAST_WORDS: [&str; 5] = ["KEY", "PAT", "PASS", "PWD", "AUTH"];
    const WHOLE: [&str; 4] = ["SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DOCKER_AUTH_CONFIG", "AWS_ACCESS_KEY_ID"];
    let name = name.to_ascii_uppercase();
    WHOLE.contains(&name.as_str())
        || name.contains("PRIVATE_KEY")
        || name.contains("API_KEY")
        || name.split('_').any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || name.rsplit_once('_').is_some_and(|(_, last)| LAST_WORDS.contains(&last))
}
