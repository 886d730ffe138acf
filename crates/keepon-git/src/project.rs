//! Finds the repository from its files alone: every command starts here, and git would cost more than the command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::command::{Git, lossy, records};

/// In the git folder of a checkout of keepon's: names the project folder.
pub(crate) const ROOT_HINT: &str = "keepon-root";

/// Where keepon was started. All paths are canonical.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// The main checkout, the same from a subfolder or a linked worktree. The git folder if the repository has no
    /// main checkout, and the current folder if there is no repository.
    pub root: PathBuf,
    /// The top of the checkout that the current folder is in.
    pub checkout: PathBuf,
    /// The git folder that all worktrees share.
    pub git_dir: Option<PathBuf>,
}

impl Project {
    /// Like git, it does not climb into a folder that `GIT_CEILING_DIRECTORIES` lists.
    pub fn find(cwd: &Path) -> io::Result<Project> {
        let cwd = cwd.canonicalize()?;
        let listed = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let ceilings: Vec<_> =
            env::split_paths(&listed).filter(|dir| dir.is_absolute()).flat_map(|dir| dir.canonicalize()).collect();
        let mut folders = cwd.ancestors().take_while(|dir| *dir == cwd || !ceilings.iter().any(|top| top == dir));
        let Some((checkout, own)) = folders.find_map(|dir| Some((dir.to_owned(), own_git_dir(dir)?))) else {
            return Ok(Project { root: cwd.clone(), checkout: cwd, git_dir: None });
        };
        // keepon's commands, typed in a teammate's clone, mean the project.
        let origin = follow(&own.join(ROOT_HINT), "").and_then(|dir| Some((own_git_dir(&dir)?, dir)));
        let (own, top) = origin.unwrap_or((own, checkout.clone()));
        Ok(match follow(&own.join("commondir"), "") {
            Some(shared) => Project { root: main_checkout(&shared), checkout, git_dir: Some(shared) },
            None => Project { root: top, checkout, git_dir: Some(own) },
        })
    }

    /// The main checkout, or this one if the repository is bare.
    pub fn main(&self) -> &Path {
        if self.git_dir.as_ref() == Some(&self.root) { &self.checkout } else { &self.root }
    }

    /// The files and new folders of `checkout` that differ from its commit.
    pub fn uncommitted(&self) -> Result<Vec<String>, crate::Error> {
        Ok(self.status("-unormal")?.into_iter().map(|(name, _)| name).collect())
    }

    /// The same with each file of a new folder, and whether git tracks it.
    pub fn changed_files(&self) -> Result<Vec<(String, bool)>, crate::Error> {
        self.status("-uall")
    }

    fn status(&self, untracked: &str) -> Result<Vec<(String, bool)>, crate::Error> {
        let form = ["status", "--porcelain", "-z", "--no-renames", untracked, "--ignore-submodules"];
        let status = Git::at(&self.checkout).run(&form)?;
        Ok(records(&status).filter_map(|entry| Some((lossy(entry.get(3..)?), !entry.starts_with(b"?")))).collect())
    }

    /// Whether the commit that is checked out has exactly this file, so that nothing of it can be lost.
    pub fn has_committed(&self, file: &Path) -> bool {
        let Some(inside) = file.strip_prefix(&self.checkout).ok().and_then(Path::to_str) else { return false };
        let git = Git::at(&self.checkout).with("GIT_NO_LAZY_FETCH", "1");
        let is_same = |committed: Vec<u8>| fs::read(file).is_ok_and(|content| content == committed);
        self.git_dir.is_some() && git.run(&["cat-file", "blob", &format!("HEAD:{inside}")]).is_ok_and(is_same)
    }

    /// The branch that is checked out in `checkout`.
    pub fn branch(&self) -> Option<String> {
        let mut head = fs::read_to_string(own_git_dir(&self.checkout)?.join("HEAD")).ok()?;
        // A repository that keeps its refs in a reftable has only this stand-in in the file.
        if head.trim_end() == "ref: refs/heads/.invalid" {
            head = Git::at(&self.checkout).text(&["symbolic-ref", "-q", "HEAD"]).ok()?;
        }
        Some(head.trim_start_matches("ref:").trim_ascii().strip_prefix("refs/heads/")?.to_owned())
    }
}

/// The git folder of the checkout whose top is `dir`: the one with its HEAD and index.
pub(crate) fn own_git_dir(dir: &Path) -> Option<PathBuf> {
    let dot_git = dir.join(".git");
    let own = if dot_git.is_dir() { dot_git.canonicalize().ok()? } else { follow(&dot_git, "gitdir: ")? };
    own.join("HEAD").exists().then_some(own)
}

/// The path that a one-line file names after `prefix`, relative to the file's folder.
pub(crate) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = fs::read(file).ok()?;
    let line = bytes.strip_prefix(prefix.as_bytes())?;
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    Some(file.parent()?.join(OsStr::from_bytes(line.strip_suffix(b"\r").unwrap_or(line))))
}

pub(crate) fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    pointer(file, prefix)?.canonicalize().ok()
}

fn main_checkout(shared: &Path) -> PathBuf {
    let leads_here = |dir: &PathBuf| own_git_dir(dir).as_deref() == Some(shared);
    (shared.parent().map(Path::to_owned).filter(leads_here))
        .or_else(|| configured_checkout(shared).filter(leads_here))
        .unwrap_or_else(|| shared.to_owned())
}

/// `core.worktree`, as git writes it for a submodule.
fn configured_checkout(shared: &Path) -> Option<PathBuf> {
    let config = fs::read(shared.join("config")).ok()?;
    let config = String::from_utf8_lossy(&config);
    let value = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    shared.join(value.trim_matches('"')).canonicalize().ok()
}
