//! Puts a checkout on a commit, and gives it what git does not.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::clone::{self, Head, Source};
use crate::command::{Git, path, paths, records};
use crate::disk::{delete, digest};
use crate::error::{At, Result};
use crate::name::task_branch;
use crate::repository::Repository;
use crate::step::{Open, Provisioned, Provisions, Show, TakeStock};
use crate::{copies, submodule};

/// Past this many copied files, the folders that hold nothing else stand for them.
const MOST_LISTED: usize = 200;

const LOCK_FILES: &[&str] = &[
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.json",
    "*-lock.yaml",
    "*.lock.json",
    "*.lock.hcl",
    "*npm-shrinkwrap.json",
    "*go.sum",
    "*requirements*.txt",
    "*pylock*.toml",
    "*Package.resolved",
];

#[derive(Clone, Copy, PartialEq)]
enum User {
    Teammate,
    Queue,
}

pub(crate) fn open(person: &Repository, step: &Open) -> Result<Provisioned> {
    let head = Head { branch: Some(&task_branch(&step.task)), commit: &step.start };
    check_out(person, &step.dir, head, &step.provisions, User::Teammate)
}

pub(crate) fn show(person: &Repository, step: &Show) -> Result<Option<Provisioned>> {
    let head = Head { branch: Some(step.branch.as_ref().unwrap_or(&person.repo.branch)), commit: &step.commit };
    match check_out(person, &step.dir, head, &step.provisions, User::Queue) {
        Err(_) if !person.git.has(&step.commit)? => Ok(None),
        shown => shown.map(Some),
    }
}

fn check_out(person: &Repository, dir: &Path, head: Head, provisions: &Provisions, user: User) -> Result<Provisioned> {
    let (source, git, dot_git) = (Source::project(person), Git::in_clone(dir), dir.join(".git"));
    clone::make(&dot_git, &source, &source.refs()?, head, &provisions.provided)?;
    let index = reset(&git)?;
    submodule::follow(&git, &source)?;
    let tracked: HashSet<_> = index.iter().flat_map(|file| file.ancestors()).collect();
    let mut provided = BTreeSet::from_iter(provisions.provided.iter().cloned());
    provided.retain(|path| !tracked.contains(path.as_path()) && dir.join(path).symlink_metadata().is_ok());
    if user == User::Queue {
        sweep(&git, &provided)?;
    } else {
        git.clean()?;
    }

    let supplies = &provisions.supplies;
    supplies.provision(dir, |path| tracked.contains(path)).at(dir)?;
    provided.extend(supplies.paths().filter(|path| !tracked.contains(path)).map(Path::to_owned));
    let mut names = copies::originals(person, &provisions.copy)?;
    names.retain(|name| !tracked.contains(name.as_path()) && !supplies.paths().any(|path| name.starts_with(path)));
    for name in &names {
        copies::bring(person, dir, name, user == User::Queue)?;
        let folder = name.ancestors().take_while(|above| !tracked.contains(above) && above.parent().is_some()).last();
        provided.insert(folder.filter(|_| names.len() > MOST_LISTED).unwrap_or(name).into());
    }
    for name in copies::hook_scripts(person).filter(|name| user == User::Teammate && !tracked.contains(name.as_path()))
    {
        copies::bring(person, dir, &name, true)?;
        provided.insert(name);
    }
    let provided = Vec::from_iter(provided);
    clone::exclude(&dot_git, &source, &provided)?;
    let has_lock_files = index.iter().any(|file| may_be_lock_file(file));
    Ok(Provisioned { lock_files: if has_lock_files { lock_files(&git)? } else { digest(b"") }, provided })
}

/// Spares a project that has none a call of git.
fn may_be_lock_file(file: &Path) -> bool {
    let name = file.to_string_lossy();
    LOCK_FILES.iter().any(|glob| glob.split('*').all(|part| name.contains(part)))
}

/// Makes the tracked files those of HEAD, and lists them.
fn reset(git: &Git) -> Result<Vec<PathBuf>> {
    let attempt = || git.run(&["reset", "-q", "--hard"]).and_then(|_| git.run(&["ls-files", "-vz"]));
    // The last user may have told git not to look at a file, which then keeps what was written to it.
    let hides_a_file = |entry: &[u8]| match entry {
        [b'H', ..] => false,
        [b'S', b' ', name @ ..] => git.dir.join(path(name)).exists(),
        _ => true,
    };
    let listing = match attempt() {
        Ok(listing) if !records(&listing).any(hides_a_file) => listing,
        _ => {
            delete(&git.dir.join(".git/index"))?;
            attempt()?
        }
    };
    Ok(records(&listing).filter_map(|entry| entry.get(2..)).map(path).collect())
}

/// What an earlier check has left must not be why this one passes.
fn sweep(git: &Git, provided: &BTreeSet<PathBuf>) -> Result<()> {
    let caches = keepon_toolchains::CACHES.iter().map(|&pattern| pattern.to_owned());
    let kept =
        caches.chain(provided.iter().map(|path| clone::pattern(path))).map(|pattern| format!("--exclude={pattern}"));
    git.run(&["clean".into(), "-ffdxq".into()].into_iter().chain(kept).collect::<Vec<String>>()).map(drop)
}

pub(crate) fn lock_files(git: &Git) -> Result<String> {
    Ok(digest(&git.run(&[&["ls-files", "-sz", "--"], LOCK_FILES].concat())?))
}

/// What git does not track, with a whole folder as one path.
pub(crate) fn untracked(git: &Git, ignored: bool) -> Result<Vec<PathBuf>> {
    let which = if ignored { "--ignored" } else { "--no-empty-directory" };
    let mut found = paths(&git.run(&["ls-files", "-z", "--others", "--directory", "--exclude-standard", which])?);
    found.dedup_by(|later, earlier| later.starts_with(earlier));
    Ok(found)
}

pub(crate) fn take_stock(person: &Repository, step: &TakeStock) -> Result<Vec<PathBuf>> {
    let git = Git::in_clone(&step.dir);
    git.run(&["reset", "-q", "--hard"])?;
    step.provisions.supplies.replace_links(&step.dir).at(&step.dir)?;
    let mut provided = BTreeSet::from_iter(step.provisions.provided.iter().cloned());
    provided.extend(untracked(&git, false)?);
    if step.with_ignored {
        provided.extend(untracked(&git, true)?.into_iter().filter(|path| !path.ends_with("__pycache__")));
    }
    let provided = Vec::from_iter(provided);
    clone::exclude(&step.dir.join(".git"), &Source::project(person), &provided)?;
    Ok(provided)
}
