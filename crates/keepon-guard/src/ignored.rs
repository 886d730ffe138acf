//! Asking git what it ignores can take long, so a decision only lists its questions, and is made again with the answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::disk::{Disk, RealDisk};

/// The real disk, but it runs no git. A decision on it holds only if it leaves no open question.
#[derive(Default)]
pub struct DeferringDisk {
    /// By workspace and path.
    answers: BTreeMap<(PathBuf, PathBuf), bool>,
    open: RefCell<BTreeSet<(PathBuf, PathBuf)>>,
}

impl DeferringDisk {
    pub fn has_open_questions(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Blocks until git has answered them all.
    pub fn ask_git(mut self) -> Self {
        for (workspace, path) in self.open.take() {
            let is_ignored = RealDisk.is_ignored(&workspace, &path);
            self.answers.insert((workspace, path), is_ignored);
        }
        self
    }
}

impl Disk for DeferringDisk {
    fn is_ignored(&self, workspace: &Path, path: &Path) -> bool {
        let question = (workspace.to_owned(), path.to_owned());
        let answer = self.answers.get(&question).copied();
        if answer.is_none() {
            self.open.borrow_mut().insert(question);
        }
        // A no would end the decision at the first path, and each further path would cost a pass of its own.
        answer.unwrap_or(true)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        RealDisk.resolve(path)
    }

    fn is_temporary(&self, path: &Path) -> bool {
        RealDisk.is_temporary(path)
    }

    fn exists(&self, path: &Path) -> bool {
        RealDisk.exists(path)
    }

    fn expand(&self, dir: &Path, pattern: &str) -> Vec<PathBuf> {
        RealDisk.expand(dir, pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_stays_open_until_git_is_asked() {
        let (disk, workspace, path) = (DeferringDisk::default(), Path::new("/no/such"), Path::new("/no/such/src"));
        disk.is_ignored(workspace, path);
        assert!(disk.has_open_questions());
        let disk = disk.ask_git();
        assert!(!disk.is_ignored(workspace, path) && !disk.has_open_questions());
    }
}
