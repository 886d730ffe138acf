//! Runs `git` on the store of snapshots, or reads the person's repository with it.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

/// Whatever the person's settings are, no program of theirs runs. The `GIT_` variables kept say where those are.
const SETTINGS: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="];
const KEPT_VARIABLES: [&str; 4] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"];

#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub folder: &'a Path,
    /// `None` is the person's own repository.
    pub store: Option<&'a Path>,
}

impl Git<'_> {
    pub fn run(self, args: &[&str]) -> Result<Vec<u8>> {
        self.feed(args, &[], Stdio::piped())
    }

    pub fn text(self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    /// For a command with `-z`.
    pub fn paths(self, args: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run(args)?).map(path).collect())
    }

    /// For a command with `-z --stdin`.
    pub fn with_paths<'p>(self, args: &[&str], paths: impl Iterator<Item = &'p PathBuf>) -> Result<Vec<PathBuf>> {
        let input: Vec<_> = paths.flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let output = if input.is_empty() { Vec::new() } else { self.feed(args, &input, Stdio::piped())? };
        Ok(records(&output).map(|name| path(name.strip_prefix(b"./").unwrap_or(name))).collect())
    }

    pub fn feed(self, args: &[&str], input: &[u8], output: Stdio) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        for (name, _) in std::env::vars_os() {
            if name.as_bytes().starts_with(b"GIT_") && !KEPT_VARIABLES.iter().any(|kept| name == *kept) {
                git.env_remove(name);
            }
        }
        if let Some(store) = self.store {
            git.env("GIT_DIR", store).env("GIT_WORK_TREE", self.folder);
        }
        // In a group of its own, a Ctrl+C does not reach it.
        git.arg("-C").arg(self.folder).args(SETTINGS).args(args).process_group(0);
        git.env("LC_ALL", "C").stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped());
        let mut child = git.spawn().map_err(Error::NoGit)?;
        let pipe = child.stdin.take().filter(|_| !input.is_empty());
        let ended = std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            pipe.map(|mut pipe| scope.spawn(move || pipe.write_all(input)));
            child.wait_with_output().map_err(Error::NoGit)
        })?;
        let command = args.iter().find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or(&"");
        match ended.status.code() {
            Some(0) => Ok(ended.stdout),
            Some(1) if *command == "check-ignore" => Ok(Vec::new()),
            _ => {
                let message = String::from_utf8_lossy(ended.stderr.trim_ascii()).into_owned();
                Err(Error::Git { command: (*command).to_owned(), message })
            }
        }
    }
}

pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
