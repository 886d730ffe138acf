//! Moves the branch to a checked candidate, without touching anything of the person's.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::git::{Git, full_ref, lossy, records};
use crate::project::own_git_dir;
use crate::record::{Phase, Record, entries};
use crate::slot::{branch_lock, outlasts};
use crate::step::{Held, Outcome};

/// Editors and shell prompts take the index lock for a moment all the time.
const LOCK_PATIENCE: Duration = Duration::from_millis(300);

const OPERATIONS: [(&str, &str); 4] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert"), ("rebase-apply", "am")];

pub(crate) fn land(held: &Held, commit: &str, tip: &str) -> Result<Outcome> {
    note_passed(held, commit)?;
    let mut now = held.tip()?;
    let mut obstacle = None;
    if now.commit == tip {
        obstacle = advance(held, now.checked_out.as_deref(), commit, tip)?;
        // The branch is the judge: the person may have committed or switched in the same instant.
        now = held.tip()?;
    }
    Ok(match obstacle {
        _ if held.is_landed(commit, &now)? => Outcome::Landed,
        // A candidate that `git gc` has deleted must be made again.
        Some(why) if now.commit == tip && held.git.has(commit)? => Outcome::Blocked { why },
        _ => Outcome::Moved,
    })
}

/// Lets later steps know that what changed in the candidate's slot is the checks' doing.
fn note_passed(held: &Held, commit: &str) -> Result<()> {
    for mut record in Record::all(&held.repo.git_dir) {
        if let Phase::Checking { candidate: Some(candidate), passed, .. } = &mut record.phase
            && candidate == commit
        {
            *passed = true;
            record.store(&held.repo.git_dir)?;
        }
    }
    Ok(())
}

/// Returns what was in the way, if anything.
fn advance(held: &Held, checked_out: Option<&Path>, commit: &str, tip: &str) -> Result<Option<String>> {
    let repo = held.repo;
    if is_being_rebased(&repo.git_dir, &repo.branch) {
        return Ok(Some(format!("{} is being rebased; finish or abort the rebase", repo.branch)));
    }
    if let Some(why) = locked(&branch_lock(&repo.git_dir, &repo.branch)) {
        return Ok(Some(why));
    }
    // git names the git folder as the main worktree when the two are apart.
    let checkout = checked_out.map(|dir| if dir == repo.git_dir { &repo.root } else { dir });
    let moved = match checkout.filter(|dir| dir.exists()) {
        Some(dir) => {
            let git = held.git.in_checkout(dir);
            if let Some(why) = busy(dir).map_or_else(|| deleted_files(&git, commit, tip), |why| Ok(Some(why)))? {
                return Ok(Some(why));
            }
            git.merge(&repo.branch, &["--ff-only", "--no-overwrite-ignore", commit])
        }
        None => held.git.run(&["update-ref", "-m", "keepon: land", &full_ref(&repo.branch), commit, tip]).map(drop),
    };
    match moved {
        Err(Error::Git { dir, message, .. }) => Ok(Some(explain(&dir, &message))),
        other => other.map(|()| None),
    }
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

fn in_the_way(dir: &Path, files: &[String]) -> String {
    format!("uncommitted changes in {} are in the way: {}; commit, stash or move them", dir.display(), files.join(", "))
}
