//! The person's repository: its refs, and what a task's work is measured from.

use std::path::{Path, PathBuf};

use crate::command::{Git, full_ref, lossy, path, records};
use crate::error::{Error, Result};
use crate::name::hub_tip;
use crate::step::{Commit, Repo};

pub(crate) struct Repository<'a> {
    pub repo: &'a Repo,
    /// The git folder that all of the person's checkouts share.
    pub git_dir: &'a Path,
    pub git: Git,
}

#[derive(Clone)]
pub(crate) struct Ref {
    pub commit: Commit,
    pub checked_out: Option<PathBuf>,
}

/// A change for [`Repository::update`]: a ref's full name, and its new commit or `None` to delete it.
pub(crate) type Update<'a> = (String, Option<&'a str>);

impl<'a> Repository<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        let git_dir = repo.project.git_dir.as_deref().ok_or_else(|| Error::NoRepository(repo.project.root.clone()))?;
        Ok(Self { repo, git_dir, git: Git::in_git_dir(git_dir) })
    }

    /// The project folder.
    pub fn folder(&self) -> &Path {
        &self.repo.project.checkout
    }

    /// Looks up several refs, by their full names, in one call.
    pub fn refs(&self, names: &[String]) -> Result<Vec<Option<Ref>>> {
        let mut args = vec!["for-each-ref", "--format=%(refname) %(objectname) %(tree) %(worktreepath)%00"];
        args.extend(names.iter().map(String::as_str));
        let listing = self.git.run(&args)?;
        let find = |wanted: &String| {
            records(&listing).find_map(|record| {
                let mut fields = record.trim_ascii_start().splitn(4, |&byte| byte == b' ');
                fields.next().filter(|name| *name == wanted.as_bytes())?;
                let commit = Commit { id: lossy(fields.next()?), tree: lossy(fields.next()?) };
                Some(Ref { commit, checked_out: fields.next().filter(|dir| !dir.is_empty()).map(path) })
            })
        };
        Ok(names.iter().map(find).collect())
    }

    pub fn tip_ref(&self) -> String {
        if self.repo.hub.is_some() { hub_tip(&self.repo.branch) } else { full_ref(&self.repo.branch) }
    }

    /// The tip, and other refs with it.
    pub fn tip_and(&self, others: &[String]) -> Result<(Ref, Vec<Option<Ref>>)> {
        let mut found = self.refs(&[others, &[self.tip_ref()]].concat())?;
        Ok((found.pop().flatten().ok_or_else(|| Error::NoBranch(self.repo.branch.clone()))?, found))
    }

    pub fn tip(&self) -> Result<Ref> {
        Ok(self.tip_and(&[])?.0)
    }

    pub fn update(&self, updates: &[Update]) -> Result<()> {
        let line = |(name, commit): &Update| match commit {
            Some(commit) => format!("update {name}\0{commit}\0\0"),
            None => format!("delete {name}\0\0"),
        };
        let input: String = updates.iter().map(line).collect();
        self.git.feed(&["update-ref", "-m", "keepon", "-z", "--stdin"], input.as_bytes(), None).map(drop)
    }
}

/// The commit from which the changes up to `head` are the task's own. `bases` are the tips that it has taken in.
///
/// git's merge base cannot say: after an amend, a reset or a rebase, the old commits look like the task's own work, and
/// what the person dropped would come back.
pub(crate) fn base(git: &Git, tip: &str, head: &str, bases: &[String]) -> Result<Option<String>> {
    let common = git.ask(&["merge-base", tip, head])?;
    for seen in bases.iter().rev().take_while(|seen| Some(*seen) != common.as_ref()) {
        // Else that merge was given up, or the agent has gone back.
        if git.is_ancestor(seen, head)? {
            return Ok(if git.is_ancestor(seen, tip)? { common } else { Some(seen.clone()) });
        }
    }
    Ok(common)
}
