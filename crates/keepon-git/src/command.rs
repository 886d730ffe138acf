//! Runs the `git` command so that it acts the same whatever the environment and the person's settings are.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{Error, Result};

/// No hooks, nothing that stays behind, nothing that asks, and one way to merge.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "color.ui=false",
    "i18n.commitEncoding=UTF-8",
    "rerere.enabled=false",
    "submodule.recurse=false",
    "pull.twohead=ort",
    "merge.ff=true",
    "merge.conflictStyle=merge",
    "merge.verifySignatures=false",
    "user.useConfigOnly=true",
];

/// The `GIT_` variables that say who the person is and where git and its settings are. The others are dropped.
const KEPT_VARIABLES: &[&str] = &[
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
];

/// Those that say how a remote is reached.
const REMOTE_VARIABLES: &[&str] =
    &["GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_ALLOW_PROTOCOL"];

const KEEPON_IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "keepon"),
    ("GIT_AUTHOR_EMAIL", "keepon@localhost"),
    ("GIT_COMMITTER_NAME", "keepon"),
    ("GIT_COMMITTER_EMAIL", "keepon@localhost"),
];

/// git in one folder.
#[derive(Clone)]
pub(crate) struct Git {
    pub dir: PathBuf,
    options: &'static [&'static str],
    variables: Vec<(&'static str, PathBuf)>,
    is_online: bool,
}

impl Git {
    /// In a checkout of the person's.
    pub fn at(dir: &Path) -> Self {
        Git { dir: dir.to_owned(), options: &[], variables: Vec::new(), is_online: false }
    }

    /// For refs and objects only.
    pub fn in_git_dir(dir: &Path) -> Self {
        Git { options: &["--git-dir=."], ..Git::at(dir) }
    }

    /// In a checkout of keepon's. Whatever an agent has done to it, git looks for no other repository or files.
    pub fn in_clone(dir: &Path) -> Self {
        Git { options: &["--git-dir=.git", "--work-tree=."], ..Git::at(dir) }
    }

    pub fn with(&self, variable: &'static str, value: impl Into<PathBuf>) -> Self {
        let mut git = self.clone();
        git.variables.push((variable, value.into()));
        git
    }

    /// For a remote: with the person's ways to it, and no window that asks for a password.
    pub fn online(self) -> Self {
        Git { is_online: true, ..self.with("SSH_ASKPASS_REQUIRE", "never").with("GCM_INTERACTIVE", "never") }
    }

    pub fn as_keepon(&self) -> Self {
        KEEPON_IDENTITY.iter().fold(self.clone(), |git, (name, value)| git.with(name, value))
    }

    fn command<S: AsRef<OsStr>>(&self, args: &[S]) -> Command {
        let mut git = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let begins = |start: &&str| name.as_bytes().starts_with(start.as_bytes());
            let is_kept = KEPT_VARIABLES.iter().any(begins) || self.is_online && REMOTE_VARIABLES.iter().any(begins);
            if begins(&"GIT_") && !is_kept {
                git.env_remove(&name);
            }
        }
        git.envs([("LC_ALL", "C"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("KEEPON_NOTHING", "")]);
        git.envs(self.variables.iter().cloned()).arg("-C").arg(&self.dir).args(self.options);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }

    pub fn output<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        self.command(args).output().map_err(Error::NoGit)
    }

    /// Runs a command that reads `input`, with its output in the file `to` if there is one.
    pub fn feed(&self, args: &[&str], input: &[u8], to: Option<File>) -> Result<Vec<u8>> {
        let mut git = self.command(args);
        git.stdin(Stdio::piped()).stdout(to.map_or_else(Stdio::piped, Stdio::from));
        let mut child = git.spawn().map_err(Error::NoGit)?;
        let pipe = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(|| pipe.map(|mut pipe| pipe.write_all(input)));
            child.wait_with_output()
        });
        self.checked(args, output.map_err(Error::NoGit)?)
    }

    pub fn feed_file(&self, args: &[&str], input: File) -> Result<()> {
        self.checked(args, self.command(args).stdin(input).output().map_err(Error::NoGit)?).map(drop)
    }

    fn checked<S: AsRef<OsStr>>(&self, args: &[S], output: Output) -> Result<Vec<u8>> {
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(args, &output)) }
    }

    fn failure<S: AsRef<OsStr>>(&self, args: &[S], output: &Output) -> Error {
        let mut words = args.iter().map(|arg| arg.as_ref().to_string_lossy());
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        Error::Git {
            command: words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default().into_owned(),
            dir: self.dir.clone(),
            message: if said.is_empty() { output.status.to_string() } else { lossy(said.trim_ascii()) },
        }
    }

    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        self.checked(args, self.output(args)?)
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(lossy(self.run(args)?.trim_ascii_end()))
    }

    /// For commands that say "no" with status 1.
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(args)?;
        match output.status.code() {
            Some(0) => Ok(Some(lossy(output.stdout.trim_ascii_end()))),
            Some(1) => Ok(None),
            _ => Err(self.failure(args, &output)),
        }
    }

    pub fn has(&self, object: &str) -> Result<bool> {
        Ok(self.ask(&["cat-file", "-e", object])?.is_some())
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        // The person's `git gc` deletes what no ref leads to.
        Ok(commit == of || self.has(commit)? && self.ask(&["merge-base", "--is-ancestor", commit, of])?.is_some())
    }

    /// `git merge`, without the options that the person has set for the branch `into`.
    pub fn merge(&self, into: &str, args: &[&str]) -> Result<()> {
        // Unlike -c, this form allows a `=` in the branch's name.
        let no_options = format!("--config-env=branch.{into}.mergeOptions=KEEPON_NOTHING");
        let start = [&no_options, "merge", "-q", "--no-edit", "--no-stat", "--no-autostash"];
        self.run(&[&start, args].concat()).map(drop)
    }

    /// Commits everything that is not ignored, which also concludes a merge.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        self.run(&["add", "-A", "--sparse"])?;
        self.commit(message)
    }

    pub fn commit(&self, message: &str) -> Result<()> {
        self.as_keepon().run(&["commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message]).map(drop)
    }

    /// Deletes all that is neither tracked nor ignored.
    pub fn clean(&self) -> Result<()> {
        self.run(&["clean", "-ffdq"]).map(drop)
    }
}

pub(crate) fn full_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Paths that are not UTF-8 cannot be stored, and are passed over. A folder loses the slash at its end.
pub(crate) fn paths(output: &[u8]) -> Vec<PathBuf> {
    records(output).filter_map(|name| str::from_utf8(name).ok()).map(|name| name.trim_end_matches('/').into()).collect()
}
