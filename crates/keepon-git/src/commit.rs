//! Turns what an agent has left in its clone into a parcel for the person's repository.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::clone::{self, Head, Source};
use crate::command::{Git, full_ref};
use crate::disk::{delete, files_below, resolve};
use crate::error::{At, Error, Result};
use crate::gather::{self, gather};
use crate::name::{pins, task_branch};
use crate::project::own_git_dir;
use crate::repository::{self, Repository};
use crate::status::{Change, Status, changes};
use crate::step::{Commit, Pack, Packed, Parcel, Work};
use crate::{conflict, submodule};

/// In a clone's git folder: the objects that the person's repository lacks. Fetching would run the clone's own git
/// outside the sandbox.
pub(crate) const OUTBOX: &str = "keepon-outbox.pack";
const LINK: &str = "120000";

pub(crate) fn pack(person: &Repository, step: &Pack) -> Result<Packed> {
    let Pack { dir, task, provided, .. } = step;
    if clone::is_made(dir) {
        match attempt(person, step) {
            Err(_) if is_damaged(person, dir, task)? => {}
            packed => return packed,
        }
    }
    repair(person, dir, task, provided)?;
    attempt(person, step)
}

/// The agent may have broken it, or the person's `git gc` may have deleted something else that it borrowed.
fn is_damaged(person: &Repository, dir: &Path, task: &str) -> Result<bool> {
    let (git, start) = (Git::in_clone(dir), last_saved(person, dir, task)?);
    let fsck = ["fsck", "--connectivity-only", "--no-dangling", "--no-progress", "--cache", "HEAD", &start];
    Ok(git.run(&fsck).is_err() || git.ask(&["merge-base", "HEAD", &start])?.is_none())
}

fn last_saved(person: &Repository, dir: &Path, task: &str) -> Result<String> {
    let [work, _] = pins(task);
    let found = person.refs(&[work, full_ref(&task_branch(task))])?.into_iter().flatten().next();
    Ok(found.ok_or_else(|| Error::BeyondRepair(dir.into()))?.commit.id)
}

/// The files are the work. Only the clone's own history is lost.
pub(crate) fn repair(person: &Repository, dir: &Path, task: &str, provided: &[PathBuf]) -> Result<()> {
    let (source, commit, dot_git) = (Source::project(person), last_saved(person, dir, task)?, dir.join(".git"));
    clone::make(
        &dot_git,
        &source,
        &source.refs()?,
        Head { branch: Some(&task_branch(task)), commit: &commit },
        provided,
    )?;
    delete(&dot_git.join("index"))?;
    Git::in_clone(dir).run(&["reset", "-q"]).map(drop)
}

fn attempt(person: &Repository, step: &Pack) -> Result<Packed> {
    let (git, task) = (&Git::in_clone(&step.dir), &step.task);
    gather::clear_stale_locks(git, task)?;
    let status = Status::read(git, "all")?;
    let unmended = conflict::unmended(git, &status.unmerged)?;
    if step.is_finished && !unmended.is_empty() {
        return Ok(Packed::Unmended(unmended));
    }
    gather(git, task, &status)?;
    conflict::forget(git)?;

    // The work must be saved even if the person has deleted the branch.
    let tip = person.tip().map(|tip| tip.commit.id).or_else(|error| step.bases.last().cloned().ok_or(error))?;
    let mut head = head_of(git)?;
    let base =
        repository::base(git, &tip, &head.id, &step.bases)?.ok_or_else(|| Error::BeyondRepair(step.dir.clone()))?;
    let mut changed = changes(git, &base, &head.id)?;
    let left_out = put_right(person, git, step, &changed)?;
    if left_out.is_some() {
        head = head_of(git)?;
        changed = changes(git, &base, &head.id)?;
    }
    let marked = if step.is_finished { conflict::committed(git, &base, &head.id)? } else { Vec::new() };
    if !marked.is_empty() {
        return Ok(Packed::Unmended(marked));
    }
    let aside = aside(git, task, &head)?;
    write_outbox(git, [&head.id].into_iter().chain(&aside), &base)?;
    let mut submodules = Vec::new();
    pack_submodules(git, &Source::project(person), &changed, Path::new(""), &mut submodules)?;
    Ok(Packed::Parcel(Parcel { work: Work { base, head }, aside, submodules, left_out: left_out.unwrap_or_default() }))
}

fn head_of(git: &Git) -> Result<Commit> {
    let both = git.text(&["rev-parse", "HEAD", "HEAD^{tree}"])?;
    let (id, tree) = both.split_once('\n').unwrap_or_default();
    Ok(Commit { id: id.into(), tree: tree.into() })
}

/// Makes files of the repositories that the agent made, and takes out what must not land. If that needed a commit,
/// it returns what it took out.
fn put_right(person: &Repository, git: &Git, step: &Pack, changed: &[Change]) -> Result<Option<Vec<String>>> {
    let (mut inner, mut unwanted) = (Vec::new(), Vec::new());
    for Change { path, new, .. } in changed.iter().filter(|change| change.old.is_none()) {
        let mode = new.as_ref().map_or("", |(mode, _)| mode);
        if step.provided.iter().any(|provided| path.starts_with(provided))
            || mode == LINK && leads_to_ignored(person, git, path)
        {
            unwanted.push(path);
        } else if mode == submodule::MODE
            && !submodule::is_declared(git, path)
            && git.dir.join(path).join(".git").is_dir()
        {
            inner.push(path);
        }
    }
    if inner.is_empty() && unwanted.is_empty() {
        return Ok(None);
    }
    inner.iter().try_for_each(|folder| gather::open_inner_repository(git, folder))?;
    git.run(&["add", "-A", "--sparse"])?;
    let names: Vec<_> = unwanted.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &names, None)?;
    git.commit(&gather::message(&step.task))?;
    Ok(Some(unwanted.iter().map(|path| path.to_string_lossy().into()).collect()))
}

/// In any other checkout, such a link would lead nowhere, or to the person's own files.
fn leads_to_ignored(person: &Repository, git: &Git, link: &Path) -> bool {
    let link = git.dir.join(link);
    let Ok(written) = fs::read_link(&link) else { return false };
    let target = resolve(&link.parent().unwrap_or(&link).join(written));
    [git.clone(), Git::at(person.folder())].iter().any(|git| {
        let inside = target.strip_prefix(resolve(&git.dir)).ok().and_then(Path::to_str);
        inside.is_some_and(|name| {
            git.ask(&["check-ignore", "-q", "--", &format!("./{name}")]).is_ok_and(|it| it.is_some())
        })
    })
}

/// The clone goes when the task does, and its stash and other branches must not be lost with it.
fn aside(git: &Git, task: &str, head: &Commit) -> Result<Option<String>> {
    // The person's branches are packed, so a file is one that the agent has made or moved.
    let (dot_git, own) = (git.dir.join(".git"), PathBuf::from(full_ref(&task_branch(task))));
    let names: Vec<_> = files_below(&dot_git, "refs/heads").filter(|name| *name != own).collect();
    let mut commits = String::new();
    if !names.is_empty() {
        let mut args = ["for-each-ref", "--format=%(objectname)", "--no-merged=HEAD"].map(PathBuf::from).to_vec();
        args.extend(names);
        commits += &String::from_utf8_lossy(&git.run(&args)?);
    }
    if dot_git.join("refs/stash").exists() {
        commits += &git.text(&["rev-list", "--walk-reflogs", "refs/stash"])?;
    }
    let parents: Vec<_> = commits.lines().flat_map(|commit| ["-p", commit]).collect();
    let message = format!("Keep the stash and the other branches of {task} as parents");
    let make = || git.as_keepon().text(&[&["commit-tree", &head.tree, "-m", &message], &parents[..]].concat());
    (!parents.is_empty()).then(make).transpose()
}

fn write_outbox<'a>(git: &Git, commits: impl Iterator<Item = &'a String>, base: &str) -> Result<()> {
    let file = git.dir.join(".git").join(OUTBOX);
    let wanted = commits.map(|commit| format!("{commit}\n")).collect::<String>() + &format!("^{base}\n");
    let outbox = delete(&file).and_then(|()| File::create(&file).at(&file))?;
    git.feed(&["pack-objects", "-q", "--revs", "--stdout", "--window=0"], wanted.as_bytes(), Some(outbox)).map(drop)
}

fn pack_submodules(
    git: &Git,
    source: &Source,
    changed: &[Change],
    at: &Path,
    all: &mut Vec<(PathBuf, String)>,
) -> Result<()> {
    for change in changed {
        let commit =
            |side: &Option<(String, String)>| side.clone().filter(|(mode, _)| mode == submodule::MODE).map(|it| it.1);
        let dir = git.dir.join(&change.path);
        let Some((old, new)) = commit(&change.old).zip(commit(&change.new)).filter(|_| own_git_dir(&dir).is_some())
        else {
            continue;
        };
        let (inner, name) = (Git::in_clone(&dir), at.join(&change.path));
        match source.submodule(&change.path).filter(|_| clone::is_made(&dir)) {
            Some(source) => {
                write_outbox(&inner, [&new].into_iter(), &old)?;
                pack_submodules(&inner, &source, &changes(&inner, &old, &new)?, &name, all)?;
                all.push((name, new));
            }
            None if inner.text(&["rev-list", "-1", &new, "--not", "--remotes", "--tags"])?.is_empty() => {}
            None => return Err(Error::NoPlaceFor(name)),
        }
    }
    Ok(())
}
