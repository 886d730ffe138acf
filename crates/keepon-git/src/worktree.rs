//! What keepon 0.1 left: checkouts that are worktrees of the person's repository, and its notes on them.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::clone::{self, Head, Source};
use crate::command::{Git, full_ref};
use crate::disk::{copy, delete, digest, entries, resolve};
use crate::error::{At, Result};
use crate::name::{is_commit_id, pins, task_branch};
use crate::project::pointer;
use crate::repository::Repository;
use crate::step::{Adopt, Adopted};
use crate::{conflict, copies, submodule};

/// What git keeps for one worktree, and a merge under way needs.
const OWN_FILES: [&str; 4] = ["index", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"];

fn notes(person: &Repository, name: &[u8]) -> PathBuf {
    person.git_dir.join("keepon-slots").join(digest(name))
}

/// The tips that the task has taken in.
pub(crate) fn bases(person: &Repository, task: &str) -> Vec<String> {
    let text = fs::read_to_string(notes(person, task.as_bytes()).with_extension("basis")).unwrap_or_default();
    text.lines().filter(|line| is_commit_id(line)).map(String::from).collect()
}

pub(crate) fn forget_bases(person: &Repository, task: &str) -> Result<()> {
    delete(&notes(person, task.as_bytes()).with_extension("basis"))
}

pub(crate) fn adopt(person: &Repository, step: &Adopt) -> Result<Adopted> {
    let (dir, source) = (&resolve(&step.dir), Source::project(person));
    let file = notes(person, dir.as_os_str().as_bytes());
    let record: Value = serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
    let provided = copies::originals(person, &step.copy)?;
    let was_deleted = entries(dir).next().is_none();
    // In any other phase all work was committed, and what differs is the checks' doing.
    let is_worked_in = record["phase"].get("Working").is_some() || record.is_null();
    let task = step.task.as_deref();
    let saved = match task {
        Some(task) => person.refs(&[full_ref(&task_branch(task))])?.pop().flatten().map(|work| work.commit.id),
        None => None,
    };
    if let Some((task, saved)) = task.zip(saved.as_deref()) {
        let is_checked = record["phase"]["Checking"]["head"] == saved;
        let [work, _] = pins(task);
        person.update(&[if step.has_landed && is_checked {
            (full_ref(&task_branch(task)), None)
        } else {
            (work, Some(saved))
        }])?;
    }
    if let Some(own) = registration(&source, dir) {
        match task.zip(saved.as_deref()).filter(|_| is_worked_in && !was_deleted && !step.has_landed) {
            Some((task, saved)) => {
                convert(dir, &own, &source, Some(Head { branch: Some(&task_branch(task)), commit: saved }), &provided)?;
                conflict::adopt(dir, &record["conflicts"])?;
            }
            None => release(dir, &own, &source)?,
        }
    }
    delete(&file)?;
    let bases = task.map(|task| bases(person, task)).unwrap_or_default();
    // Files with no repository behind them may be work too, and packing them makes one.
    let is_orphaned =
        is_worked_in && !was_deleted && !step.has_landed && (!record.is_null() || dir.join(".git").is_file());
    let holds_work = clone::is_made(dir) || task.is_some() && is_orphaned;
    Ok(Adopted { holds_work, was_deleted, bases, provided })
}

/// git's entry for the worktree at `dir`. It is looked up from the person's side, which no pointer can lead astray.
fn registration(source: &Source, dir: &Path) -> Option<PathBuf> {
    let is_for_it =
        |own: &PathBuf| pointer(&own.join("gitdir"), "").is_some_and(|named| resolve(&named) == dir.join(".git"));
    entries(&source.shared.join("worktrees")).find(is_for_it)
}

/// The submodules that are worktrees too.
fn inner_worktrees(dir: &Path, own: &Path, source: &Source) -> Result<Vec<(PathBuf, PathBuf, Source)>> {
    let git = Git::at(dir).with("GIT_DIR", own).with("GIT_WORK_TREE", dir);
    let each = |(name, _): (PathBuf, String)| {
        let source = source.submodule(&name)?;
        Some((dir.join(&name), registration(&source, &dir.join(name))?, source))
    };
    Ok(submodule::links(&git)?.into_iter().filter_map(each).collect())
}

/// `branch` is the task's, which HEAD may have left.
fn convert(dir: &Path, own: &Path, source: &Source, branch: Option<Head>, provided: &[PathBuf]) -> Result<()> {
    for (dir, own, source) in inner_worktrees(dir, own, source)? {
        convert(&dir, &own, &source, None, &[])?;
    }
    let (dot_git, draft) = (dir.join(".git"), dir.join(".git-keepon"));
    if !clone::is_made(dir) {
        let commit = Git::in_git_dir(own).text(&["rev-parse", "HEAD"])?;
        clone::make(
            &draft,
            source,
            &source.refs()?,
            branch.unwrap_or(Head { branch: None, commit: &commit }),
            provided,
        )?;
        if branch.is_some_and(|branch| branch.commit != commit) {
            fs::write(draft.join("HEAD"), format!("{commit}\n")).at(&draft)?;
        }
        OWN_FILES.iter().try_for_each(|name| copy(&own.join(name), &draft.join(name), own))?;
        delete(&dot_git)?;
        fs::rename(&draft, &dot_git).at(&dot_git)?;
    }
    delete(own)
}

fn release(dir: &Path, own: &Path, source: &Source) -> Result<()> {
    for (dir, own, source) in inner_worktrees(dir, own, source)? {
        release(&dir, &own, &source)?;
    }
    delete(&dir.join(".git"))?;
    if dir.exists() {
        copy(&own.join("index"), &dir.join(".git/index"), own)?;
    }
    delete(own)
}
