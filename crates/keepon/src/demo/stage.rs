//! The demo's own folder: a git project, and a home that keeps it away from the user's settings and state.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use keepon_host::Place;
use keepon_script::{Dialect, Server};
use serde_json::json;
use tempfile::TempDir;

use super::work::{DELETE, SEED, SOAK, TEST};
use crate::failure::Failure;

const MODEL: &str = "demo/scripted-model";

/// The folder is removed with it, unless [`Stage::keep`] is called.
pub struct Stage {
    folder: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
}

impl Stage {
    pub fn build(server: &Server) -> Result<Self, Failure> {
        let folder = tempfile::Builder::new().prefix("keepon-demo-").tempdir();
        let folder = folder.map_err(Failure::file("make a folder in", &std::env::temp_dir()))?;
        let root = folder.path().canonicalize()?;
        let stage = Self { folder, project: root.join("spend"), root };
        let settings = json!({
            "model": MODEL,
            "providers": {"demo": {"api": Dialect::Messages.api(), "base_url": server.base_url(Dialect::Messages)}},
            "models": {MODEL: {"price": {"input": 3, "output": 15}}},
            "team": {"check": TEST, "review": true},
            // Without a sandbox, commands would ask.
            "permissions": {"allow": [format!("Bash({TEST})"), format!("Bash({SOAK}:*)"), format!("Bash({DELETE})"), "Bash(bash spend.sh:*)"]},
            // If the demo itself is killed, its host loses the model, and must not wait hours for it.
            "recovery": {"max_retries": 3, "patience_s": 0},
        });
        write(&stage.root.join("home/.config/keepon/config.json"), &format!("{settings:#}\n"))?;
        SEED.iter().try_for_each(|(path, content)| write(&stage.project.join(path), content))?;
        for step in [
            &["init", "--quiet"][..],
            &["symbolic-ref", "HEAD", "refs/heads/main"],
            &["config", "user.name", "keepon demo"],
            &["config", "user.email", "demo@example.com"],
            &["add", "."],
            &["commit", "--quiet", "--message", "Start spend"],
        ] {
            stage.output("git", step)?;
        }
        stage.output("bash", &["-c", "true"])?;
        Ok(stage)
    }

    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    /// All that a program started here gets. Only `PATH` is the user's.
    fn env(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let own = [
            ("HOME", self.root.join("home").into()),
            ("XDG_STATE_HOME", self.state().into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        own.into_iter().chain(std::env::var_os("PATH").map(|path| ("PATH", path)))
    }

    pub fn place(&self) -> Result<Place, Failure> {
        Ok(Place::at(self.env().collect(), &self.project)?)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(self.env()).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// What a program prints, if it succeeds.
    pub fn output(&self, program: &str, arguments: &[&str]) -> Result<String, Failure> {
        let missing = |cause| Failure::failed(format!("cannot run {program}: {cause}. The demo needs git and bash"));
        let output = self.command(program, arguments).output().map_err(missing)?;
        if !output.status.success() {
            let why = String::from_utf8_lossy(&output.stderr);
            return Err(Failure::failed(format!("`{program} {}` failed: {}", arguments.join(" "), why.trim())));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

fn write(path: &Path, content: &str) -> Result<(), Failure> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, content)).map_err(Failure::file("write", path))
}
