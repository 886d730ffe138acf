//! What the person's repository says of tasks, for the commands that look. Nothing here writes.

use std::collections::{HashMap, HashSet};

use crate::command::{Git, full_ref, lossy};
use crate::diff::{self, DIFF};
use crate::error::{Error, Result};
use crate::name::{hub_tip, is_commit_id};
use crate::project::Project;
use crate::repository;
use crate::step::{Commit, Work};

pub struct History {
    git: Git,
    is_on_a_hub: bool,
}

impl History {
    /// `None` where there is no repository.
    pub fn of(project: &Project) -> Option<Self> {
        project.git_dir.as_deref().map(|dir| Self { git: Git::in_git_dir(dir), is_on_a_hub: false })
    }

    /// On a hub, the tip of a branch is the remote's.
    pub fn on_a_hub(self, is_on_a_hub: bool) -> Self {
        Self { is_on_a_hub, ..self }
    }

    fn commit(&self, name: &str) -> Result<Option<Commit>> {
        let find = |kind| self.git.ask(&["rev-parse", "-q", "--verify", &format!("{name}^{{{kind}}}")]);
        Ok(find("commit")?.zip(find("tree")?).map(|(id, tree)| Commit { id, tree }))
    }

    /// The changes of a task that has landed, unless git no longer has its commit.
    pub fn work_of(&self, commit: &str) -> Result<Option<Work>> {
        let commit = checked(commit)?;
        Ok(self
            .commit(&format!("{commit}^"))?
            .zip(self.commit(commit)?)
            .map(|(base, head)| Work { base: base.id, head }))
    }

    /// The changes that take those of `commit` back.
    pub fn reverse_of(&self, commit: &str) -> Result<Option<Work>> {
        Ok(self.commit(&format!("{}^", checked(commit)?))?.map(|head| Work { base: commit.into(), head }))
    }

    /// The work on a task's `branch`, which was to land on `onto` and has taken in the tips `bases`. On a hub it is the
    /// commit that was `saved` last, on whichever machine.
    pub fn work_on(
        &self,
        branch: &str,
        saved: Option<&str>,
        onto: Option<&str>,
        bases: &[String],
    ) -> Result<Option<Work>> {
        let head =
            saved.filter(|_| self.is_on_a_hub).map(checked).transpose()?.map_or_else(|| full_ref(branch), Into::into);
        let Some((head, tip)) = self.commit(&head)?.zip(self.tip(onto)?) else { return Ok(None) };
        Ok(repository::base(&self.git, &tip, &head.id, bases)?.map(|base| Work { base, head }))
    }

    /// That of `branch`, or of HEAD once the branch has been deleted, as after it was merged.
    fn tip(&self, branch: Option<&str>) -> Result<Option<String>> {
        let name = if self.is_on_a_hub { hub_tip } else { full_ref };
        let found = branch.map(|branch| self.commit(&name(branch))).transpose()?.flatten();
        Ok(found.map_or_else(|| self.commit("HEAD"), |tip| Ok(Some(tip)))?.map(|tip| tip.id))
    }

    pub fn has_branch(&self, branch: &str) -> Result<bool> {
        Ok(self.commit(&full_ref(branch))?.is_some())
    }

    pub fn patch(&self, work: &Work) -> Result<String> {
        diff::patch(&self.git, checked(&work.base)?, checked(&work.head.id)?)
    }

    /// Those of `commits` that are not on the branch.
    pub fn off_the_branch(&self, commits: &[&str], branch: Option<&str>) -> Result<HashSet<String>> {
        let there = diff::sizes(&self.git, commits.iter().copied().filter(|commit| is_commit_id(commit)))?;
        let input: String = there
            .keys()
            .cloned()
            .chain(self.tip(branch)?.map(|tip| format!("^{tip}")))
            .map(|line| line + "\n")
            .collect();
        let beside = lossy(&self.git.feed(&["rev-list", "--stdin"], input.as_bytes(), None)?);
        let beside: HashSet<_> = beside.lines().collect();
        Ok(commits
            .iter()
            // On a hub, one that is not here may only be unfetched.
            .filter(|commit| !there.contains_key(**commit) && !self.is_on_a_hub || beside.contains(**commit))
            .map(|&commit| commit.into())
            .collect())
    }

    /// Each commit's diff, in one call of git.
    pub fn patches(&self, commits: &[&str]) -> Result<HashMap<String, String>> {
        let input = commits.iter().map(|commit| Ok(format!("{}\n", checked(commit)?))).collect::<Result<String>>()?;
        let output = lossy(&self.git.feed(&[&DIFF[..], &["-p", "--stdin"]].concat(), input.as_bytes(), None)?);
        let mut all: Vec<(String, String)> = Vec::new();
        for line in output.split_inclusive('\n') {
            match all.last_mut() {
                // No line of a diff is a bare id.
                _ if is_commit_id(line.trim_end_matches('\n')) => all.push((line.trim_end().into(), String::new())),
                Some((_, patch)) => patch.push_str(line),
                None => {}
            }
        }
        Ok(all.into_iter().collect())
    }
}

fn checked(commit: &str) -> Result<&str> {
    if is_commit_id(commit) { Ok(commit) } else { Err(Error::CommitId(commit.into())) }
}
