//! Moves the branch to a checked candidate, without touching anything of the person's.

use std::collections::HashSet;
use std::path::Path;

use crate::command::{Git, full_ref, lossy, records};
use crate::error::{Error, Result};
use crate::name::{aside_branch, pins};
use crate::obstacle::{self, checkout_of, in_the_way};
use crate::repository::{Ref, Repository, Update};
use crate::step::{AtTip, Land, Landed, Passed};
use crate::worktree;

pub(crate) fn land(person: &Repository, Land { from, run }: &Land) -> Result<AtTip<Landed>> {
    let branches: Vec<_> = run.iter().map(|passed| full_ref(&passed.branch)).collect();
    let (mut tip, mut held) = person.tip_and(&branches)?;
    let Some(last) = run.last().map(|passed| &passed.commit) else {
        return Ok(AtTip { tip: tip.commit, answer: Landed::No });
    };
    let mut obstacle = None;
    if from.as_ref().is_some_and(|from| *from == tip.commit.id && from != last) {
        obstacle = advance(person, &tip, last)?;
        // The branch is the judge: the person may have committed or switched in the same instant.
        (tip, held) = person.tip_and(&branches)?;
    }
    // A run that changes nothing was checked on the tip as it was, so it counts only while the tip still is.
    let is_stale = from.as_ref() == Some(last) && *last != tip.commit.id;
    let answer = match obstacle {
        _ if !is_stale && person.git.is_ancestor(last, &tip.commit.id)? => {
            Landed::Yes { kept: tidy(person, run, &held)? }
        }
        // A candidate that `git gc` has deleted must be made again.
        Some(why) if from.as_ref() == Some(&tip.commit.id) && person.git.has(last)? => blame(person, &tip, run, why)?,
        _ => Landed::No,
    };
    Ok(AtTip { tip: tip.commit, answer })
}

/// Returns what was in the way, if anything.
pub(crate) fn advance(person: &Repository, tip: &Ref, commit: &str) -> Result<Option<String>> {
    if let Some(why) = obstacle::of_any_task(person, tip) {
        return Ok(Some(why));
    }
    let (branch, old) = (&person.repo.branch, &tip.commit.id);
    let moved = match checkout_of(person, tip).map(Git::at) {
        Some(git) => match deleted_files(&git, commit, old)? {
            Some(why) => return Ok(Some(why)),
            None => git.merge(branch, &["--ff-only", "--no-overwrite-ignore", commit]),
        },
        None => person.git.run(&["update-ref", "-m", "keepon: land", &full_ref(branch), commit, old]).map(drop),
    };
    match moved {
        Err(Error::Git { dir, message, .. }) => Ok(Some(explain(&dir, &message))),
        other => other.map(|()| None),
    }
}

/// Only the task that something is in the way of has to wait.
fn blame(person: &Repository, tip: &Ref, run: &[Passed], why: String) -> Result<Landed> {
    let with_work = || run.iter().filter_map(|passed| Some((passed, passed.work.as_ref()?)));
    let own = match checkout_of(person, tip).filter(|_| run.len() > 1) {
        Some(dir) => obstacle::of_each(&Git::at(dir), with_work().map(|(_, work)| work))?,
        None => Vec::new(),
    };
    let (passed, why) =
        with_work().zip(own).find_map(|((passed, _), why)| Some((passed, why?))).unwrap_or((&run[0], why));
    Ok(Landed::Blocked { task: passed.task.clone(), why })
}

/// Deletes the refs of the tasks that have landed, and returns those whose branches must stay.
pub(crate) fn tidy(person: &Repository, run: &[Passed], held: &[Option<Ref>]) -> Result<Vec<String>> {
    let (mut updates, mut kept): (Vec<Update>, _) = (Vec::new(), Vec::new());
    for (passed, branch) in run.iter().zip(held) {
        updates.extend(
            pins(&passed.task).into_iter().chain([full_ref(&aside_branch(&passed.task))]).map(|name| (name, None)),
        );
        worktree::forget_bases(person, &passed.task)?;
        let Some(branch) = branch else { continue };
        let has_landed = match &passed.work {
            Some(work) => work.head == branch.commit,
            None => person.git.text(&["rev-parse", &format!("{}^{{tree}}", passed.commit)])? == branch.commit.tree,
        };
        match has_landed && branch.checked_out.is_none() {
            true => updates.push((full_ref(&passed.branch), None)),
            false => kept.push(passed.task.clone()),
        }
    }
    // The tasks have landed, whatever becomes of this.
    Ok(person.update(&updates).map_or_else(|_| run.iter().map(|passed| passed.task.clone()).collect(), |()| kept))
}

/// git would bring back a file that the person has deleted and not yet staged.
fn deleted_files(git: &Git, commit: &str, tip: &str) -> Result<Option<String>> {
    let deleted = git.run(&["ls-files", "-z", "--deleted"])?;
    if deleted.is_empty() || !git.has(commit)? {
        return Ok(None);
    }
    let deleted: HashSet<_> = records(&deleted).collect();
    let written = git.run(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", tip, commit])?;
    let files: Vec<_> = records(&written).filter(|file| deleted.contains(file)).map(lossy).collect();
    Ok((!files.is_empty()).then(|| in_the_way(&git.dir, &files)))
}

/// git lists the files that it would overwrite on indented lines.
fn explain(dir: &Path, message: &str) -> String {
    let files: Vec<_> = message.lines().filter_map(|line| line.strip_prefix('\t')).map(str::to_owned).collect();
    if files.is_empty() { format!("git refused in {}: {message}", dir.display()) } else { in_the_way(dir, &files) }
}
