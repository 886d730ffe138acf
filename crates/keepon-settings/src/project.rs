//! Where a project's settings files are.

use std::path::{Path, PathBuf};

pub(crate) const PROJECT_CONFIG: &str = ".team/config.json";

/// A linked worktree has the committed files of its own branch, and lacks the main checkout's uncommitted ones.
#[derive(Clone, Copy, Debug)]
pub struct ProjectFiles<'a> {
    pub checkout: &'a Path,
    pub main: &'a Path,
    /// Where the run starts, in `checkout`.
    pub start: &'a Path,
}

impl<'a> ProjectFiles<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self { checkout: folder, main: folder, start: folder }
    }

    /// The checkout's own file if it has one, else the main checkout's.
    pub(crate) fn find(self, name: &str) -> PathBuf {
        Some(self.checkout.join(name)).filter(|own| own.exists()).unwrap_or_else(|| self.main.join(name))
    }

    /// Whether Claude Code, started here, may know the project by this path.
    pub(crate) fn is_at(self, path: &Path) -> bool {
        [self.main, self.checkout, self.start].contains(&path)
    }

    pub fn config(self) -> PathBuf {
        self.find(PROJECT_CONFIG)
    }
}
