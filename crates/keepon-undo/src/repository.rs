//! What snapshots need to know of the person's repository. Where there is none, every answer is empty.

use std::fs;
use std::path::{Path, PathBuf};

use crate::git::Git;

#[derive(Clone, Copy)]
pub struct Repository<'a> {
    pub folder: &'a Path,
    /// The git folder that all worktrees share.
    pub git_dir: Option<&'a Path>,
}

impl<'a> Repository<'a> {
    fn git(self) -> Option<Git<'a>> {
        self.git_dir.map(|_| Git { folder: self.folder, store: None })
    }

    pub fn head(self) -> Option<String> {
        self.git()?.text(&["rev-parse", "--verify", "HEAD"]).ok()
    }

    /// The files that the queue's commits have changed since the commit `head`.
    pub fn landed_since(self, head: &str) -> Vec<PathBuf> {
        let range = format!("{head}..HEAD");
        let log = ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "--grep=^Task: "];
        self.git().and_then(|git| git.paths(&[&log[..], &[&range, "--"]].concat()).ok()).unwrap_or_default()
    }

    /// Files that are committed though a pattern names them. They are not ignored.
    pub fn forced(self) -> Vec<PathBuf> {
        self.git().and_then(|git| git.paths(&["ls-files", "-zci", "--exclude-standard"]).ok()).unwrap_or_default()
    }

    /// Changes whenever the list of tracked files may have.
    pub fn index_stamp(self) -> String {
        let Some(shared) = self.git_dir else { return String::new() };
        let linked = fs::read_dir(shared.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
        let changed = |folder: PathBuf| folder.join("index").metadata().ok()?.modified().ok();
        format!("{:?}", linked.chain([shared.to_owned()]).filter_map(changed).max())
    }

    /// The patterns of this repository that are in no `.gitignore`.
    pub fn excludes(self) -> Vec<u8> {
        let Some((git, shared)) = self.git().zip(self.git_dir) else { return Vec::new() };
        let is_set = fs::read(shared.join("config"))
            .is_ok_and(|config| String::from_utf8_lossy(&config).to_lowercase().contains("excludesfile"));
        let named = is_set.then(|| git.text(&["config", "--path", "core.excludesFile"]).ok()).flatten();
        let files = named.map(|file| self.folder.join(file)).into_iter().chain([shared.join("info/exclude")]);
        files.filter_map(|file| fs::read(file).ok()).collect::<Vec<_>>().join(&b'\n')
    }
}
