//! What of the person's can be in the way of a landing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::command::{Git, full_ref};
use crate::disk::{entries, outlasts};
use crate::error::Result;
use crate::project::own_git_dir;
use crate::repository::{Ref, Repository};
use crate::status::{Change, Status, changes};
use crate::step::{AtTip, Look, Work};

/// Editors and shell prompts take the index lock for a moment all the time.
const LOCK_PATIENCE: Duration = Duration::from_millis(300);

const OPERATIONS: [(&str, &str); 4] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert"), ("rebase-apply", "am")];

pub(crate) fn look(person: &Repository, Look(works): &Look) -> Result<AtTip<Vec<Option<String>>>> {
    let tip = person.tip()?;
    let answer = match (of_any_task(person, &tip), checkout_of(person, &tip)) {
        _ if person.repo.hub.is_some() => vec![None; works.len()],
        (None, Some(dir)) => of_each(&Git::at(dir), works.iter())?,
        (why, _) => vec![why; works.len()],
    };
    Ok(AtTip { tip: tip.commit, answer })
}

/// Where the person has the branch checked out.
pub(crate) fn checkout_of<'a>(person: &'a Repository, tip: &'a Ref) -> Option<&'a Path> {
    // git names the git folder as the main worktree when the two are apart.
    let dir = tip.checked_out.as_deref().map(|dir| if dir == person.git_dir { &person.repo.project.root } else { dir });
    dir.filter(|dir| dir.exists())
}

pub(crate) fn of_any_task(person: &Repository, tip: &Ref) -> Option<String> {
    let branch = &person.repo.branch;
    if is_being_rebased(person.git_dir, branch) {
        return Some(format!("{branch} is being rebased; finish or abort the rebase"));
    }
    locked(&person.git_dir.join(format!("{}.lock", full_ref(branch)))).or_else(|| busy(checkout_of(person, tip)?))
}

/// Whether git is at work in the branch's checkout now. Unlike [`of_any_task`], it does not wait for that to end.
pub(crate) fn has_lock(person: &Repository, tip: &Ref) -> bool {
    checkout_of(person, tip).and_then(own_git_dir).is_some_and(|own| own.join("index.lock").exists())
}

/// For each work, the uncommitted changes and the ignored files that it would overwrite.
pub(crate) fn of_each<'a>(git: &Git, works: impl Iterator<Item = &'a Work>) -> Result<Vec<Option<String>>> {
    let dirty = Status::read(git, "no")?.changed;
    let is_in_the_way = |change: &Change| {
        let is_there = git.dir.join(&change.path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let is_tracked = || git.has(&format!("HEAD:{}", change.path.display())).unwrap_or(false);
        match dirty.iter().any(|name| change.path == Path::new(name)) {
            true => is_there || change.new.is_some(),
            false => is_there && change.old.is_none() && !is_tracked(),
        }
    };
    let each = |work: &Work| {
        // Work that is gone has nothing in its way, and fails when it is stacked.
        let changed = changes(git, &work.base, &work.head.id).unwrap_or_default();
        let files: Vec<_> =
            changed.iter().filter(|change| is_in_the_way(change)).map(|it| it.path.display().to_string()).collect();
        (!files.is_empty()).then(|| in_the_way(&git.dir, &files))
    };
    Ok(works.map(each).collect())
}

/// A rebase detaches HEAD, so the branch looks free; but it sets the branch when it ends. A bisection does not.
fn is_being_rebased(git_dir: &Path, branch: &str) -> bool {
    let name = full_ref(branch);
    let lists = |own: PathBuf| {
        ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"].map(|list| own.join(list))
    };
    let mut lists = entries(&git_dir.join("worktrees")).chain([git_dir.to_owned()]).flat_map(lists);
    lists.any(|list| fs::read_to_string(list).is_ok_and(|refs| refs.lines().any(|line| line == name)))
}

fn locked(lock: &Path) -> Option<String> {
    outlasts(lock, LOCK_PATIENCE).then(|| format!("{} is in the way; if no git is running, delete it", lock.display()))
}

fn busy(checkout: &Path) -> Option<String> {
    let own = own_git_dir(checkout)?;
    match OPERATIONS.iter().find(|(sign, _)| own.join(sign).exists()) {
        Some((_, name)) => Some(format!("`git {name}` is under way in {}; finish or abort it", checkout.display())),
        None => ["index.lock", "HEAD.lock"].iter().find_map(|lock| locked(&own.join(lock))),
    }
}

pub(crate) fn in_the_way(dir: &Path, files: &[String]) -> String {
    format!("uncommitted changes in {} are in the way: {}; commit, stash or move them", dir.display(), files.join(", "))
}
