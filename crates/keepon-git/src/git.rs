//! Runs the `git` command so that it acts the same whatever the environment and the person's settings are.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{At, Error, Result};

/// No hooks, nothing that stays behind with the lock, nothing that asks, and one way to merge.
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

const KEEPON_IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "keepon"),
    ("GIT_AUTHOR_EMAIL", "keepon@localhost"),
    ("GIT_COMMITTER_NAME", "keepon"),
    ("GIT_COMMITTER_EMAIL", "keepon@localhost"),
];

/// git in one folder.
#[derive(Clone)]
pub(crate) struct Git<'a> {
    pub dir: PathBuf,
    lock: Option<&'a File>,
    in_git_dir: bool,
    as_keepon: bool,
}

/// A local branch.
pub(crate) struct Branch {
    pub commit: String,
    pub tree: String,
    pub checked_out: Option<PathBuf>,
}

impl<'a> Git<'a> {
    pub fn at(dir: &Path) -> Self {
        Git { dir: dir.to_owned(), lock: None, in_git_dir: false, as_keepon: false }
    }

    /// Every git that is started from here shares the flock on `lock`, and so holds it if this process dies.
    pub fn holding(self, lock: &'a File) -> Self {
        Git { lock: Some(lock), ..self }
    }

    pub fn in_checkout(&self, dir: &Path) -> Self {
        Git { lock: self.lock, ..Git::at(dir) }
    }

    /// For refs and objects only.
    pub fn in_git_dir(&self, dir: &Path) -> Self {
        Git { in_git_dir: true, ..self.in_checkout(dir) }
    }

    pub fn as_keepon(&self) -> Self {
        Git { as_keepon: true, ..self.clone() }
    }

    fn output<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        let mut git = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let begins = |start: &&str| name.as_bytes().starts_with(start.as_bytes());
            if begins(&"GIT_") && !KEPT_VARIABLES.iter().any(begins) {
                git.env_remove(&name);
            }
        }
        git.envs([("LC_ALL", "C"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("KEEPON_NOTHING", "")]);
        if self.as_keepon {
            git.envs(KEEPON_IDENTITY);
        }
        git.arg("-C").arg(&self.dir).args(self.in_git_dir.then_some("--git-dir=."));
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        // Standard input hands the lock to this child alone; clearing close-on-exec would hand it to any child.
        git.stdin(match self.lock {
            Some(lock) => lock.try_clone().at(&self.dir)?.into(),
            None => Stdio::null(),
        });
        git.output().map_err(Error::NoGit)
    }

    fn failure<S: AsRef<OsStr>>(&self, args: &[S], output: &Output) -> Error {
        let mut words = args.iter().map(|arg| arg.as_ref().to_string_lossy());
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        Error::Git {
            command: words.find(|word| !word.starts_with('-')).unwrap_or_default().into_owned(),
            dir: self.dir.clone(),
            message: if said.is_empty() { output.status.to_string() } else { lossy(said.trim_ascii()) },
        }
    }

    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        let output = self.output(args)?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(args, &output)) }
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

    /// Looks up several branches in one call.
    pub fn branches<const N: usize>(&self, names: [&str; N]) -> Result<[Option<Branch>; N]> {
        let refs = names.map(full_ref);
        let mut args = vec!["for-each-ref", "--format=%(refname) %(objectname) %(tree) %(worktreepath)%00"];
        args.extend(refs.iter().map(String::as_str));
        let listing = self.run(&args)?;
        Ok(refs.map(|wanted| {
            records(&listing).find_map(|record| {
                let mut fields = record.trim_ascii_start().splitn(4, |&byte| byte == b' ');
                fields.next().filter(|name| *name == wanted.as_bytes())?;
                let (commit, tree) = (lossy(fields.next()?), lossy(fields.next()?));
                Some(Branch { commit, tree, checked_out: fields.next().filter(|dir| !dir.is_empty()).map(path) })
            })
        }))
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
        self.as_keepon().run(&["commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message]).map(drop)
    }

    /// Frees the branch without touching a file.
    pub fn detach(&self) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "HEAD", "HEAD"]).map(drop)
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
