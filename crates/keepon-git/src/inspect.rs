//! What the host asks before any model call.

use std::fs;
use std::path::Path;

use crate::command::{Git, full_ref, lossy, path, paths, records};
use crate::copies;
use crate::disk::{digest, resolve};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::repository::Repository;
use crate::status::Status;
use crate::step::{Inspect, Inspected, Repo, Settings};

const OLDEST_GIT: (u32, u32) = (2, 34);

/// The branch that tasks land on: the one `given`, else the one that is checked out.
pub fn landing_branch(project: &Project, given: Option<&str>) -> Result<String> {
    if project.git_dir.is_none() {
        return Err(Error::NoRepository(project.root.clone()));
    }
    given.map(str::to_owned).or_else(|| project.branch()).ok_or(Error::Detached)
}

/// For steps that are run with no host, and so with no [`Inspect`] before them.
pub fn repo(project: &Project, branch: Option<&str>) -> Result<Repo> {
    let branch = landing_branch(project, branch)?;
    Ok(Repo { project: project.clone(), branch, settings: settings(&Git::at(&project.checkout))?, hub: None })
}

pub(crate) fn inspect(person: &Repository, step: &Inspect) -> Result<Inspected> {
    let (project, name, git) = (&person.repo.project, person.repo.branch.clone(), Git::at(person.folder()));
    check_version(&git.text(&["version"])?)?;
    let tip = match &person.refs(&[person.tip_ref(), full_ref("keepon")])?[..] {
        [None, _] if project.branch().as_ref() == Some(&name) => return Err(Error::NoCommit(name)),
        [Some(_), Some(_)] => return Err(Error::ReservedBranch("keepon".into())),
        [Some(_), None] if name.starts_with("keepon/") => return Err(Error::ReservedBranch(name)),
        [Some(tip), None] => tip.commit.clone(),
        _ => return Err(Error::NoBranch(name)),
    };
    let others = |options: &[&str]| git.run(&[&["ls-files", "-z", "--others", "--directory"], options].concat());
    let untracked = paths(&others(&["--no-empty-directory"])?);
    let ignored = paths(&others(&["--ignored", "--exclude-standard"])?);
    let copied = copies::originals(person, &step.copy)?;
    let is_copied = |path: &Path| copied.iter().any(|file| file.starts_with(path));
    let supplies = keepon_toolchains::survey(&keepon_toolchains::Project {
        folder: person.folder(),
        main: project.main(),
        untracked: &untracked,
        ignored: &ignored,
        has_setup: step.has_setup,
        is_copied: &is_copied,
        variable: &|name| std::env::var(name).ok().filter(|value| !value.is_empty()),
    })?;
    let is_given = |path: &Path| is_copied(path) || supplies.paths().any(|supply| path.starts_with(supply));
    let is_keepons = |path: &Path| path.starts_with(".team") || path.starts_with(".claude");
    let lacking =
        ignored.iter().filter(|path| !is_given(path) && !is_keepons(path) && !keepon_toolchains::is_cache(path));
    let time = |file| fs::metadata(person.folder().join(file)).and_then(|file| file.modified()).ok();
    let times: Vec<_> = copied.iter().map(time).collect();
    Ok(Inspected {
        settings: settings(&git)?,
        tip,
        stamp: digest(format!("{} {times:?}", supplies.stamp()).as_bytes()),
        lacking: lacking.take(100).cloned().collect(),
        supplies,
    })
}

fn settings(git: &Git) -> Result<Settings> {
    let listing = git.run(&["config", "-z", "--list", "--show-origin"])?;
    let (mut records, mut settings) = (records(&listing), Settings::default());
    while let (Some(origin), Some(entry)) = (records.next(), records.next()) {
        let Some(file) = origin.strip_prefix(b"file:").map(|file| resolve(&git.dir.join(path(file)))) else { continue };
        if !settings.files.contains(&file) {
            settings.files.push(file);
        }
        let entry = lossy(entry).to_lowercase();
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        let is_on = !["", "false", "no", "off", "0"].contains(&value);
        if key == "commit.gpgsign" {
            settings.signs = is_on;
        }
        settings.is_partial |= is_on && (key == "extensions.partialclone" || key.ends_with(".promisor"));
    }
    Ok(settings)
}

pub(crate) fn check_version(said: &str) -> Result<()> {
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version >= OLDEST_GIT => Ok(()),
        _ => Err(Error::OldGit(said.to_owned())),
    }
}

pub(crate) fn uncommitted(person: &Repository) -> Result<Vec<String>> {
    Ok(Status::read(&Git::at(person.folder()), "normal")?.changed)
}
