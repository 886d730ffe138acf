//! The refs that a task has in the person's repository, and taking its work in.

use std::fs::{self, File};
use std::path::Path;

use crate::clone::Source;
use crate::command::{Git, full_ref};
use crate::commit::OUTBOX;
use crate::disk::{files_below, sha256, write};
use crate::error::{At, Error, Result};
use crate::name::{PINS, aside_branch, pins, task_branch};
use crate::repository::{Repository, Update};
use crate::step::{Pin, Pinned, Receive, Received, Unpin, Work};
use crate::{diff, worktree};

pub(crate) fn pin(person: &Repository, step: &Pin) -> Result<Pinned> {
    let [work_pin, tip_pin] = pins(&step.task);
    let Some(branch) = &step.branch else {
        let tip = person.tip()?.commit;
        person.update(&[(tip_pin, Some(&tip.id))])?;
        return Ok(Pinned { tip, work: None, bases: Vec::new() });
    };
    let (tip, found) = person.tip_and(&[full_ref(branch)])?;
    let (tip, mut work) = (tip.commit, found.into_iter().flatten().next().map(|work| work.commit.id));
    if let Some(saved) = step.saved.as_ref().filter(|_| person.repo.hub.is_some())
        && person.git.has(saved)?
        && work.as_ref().map(|work| person.git.is_ancestor(saved, work)).transpose()? != Some(true)
    {
        work = Some(saved.clone());
    }
    if work.as_ref().map(|work| person.git.is_ancestor(work, &tip.id)).transpose()? == Some(true) {
        work = None;
    }
    person.update(&[(work_pin, Some(work.as_ref().unwrap_or(&tip.id))), (tip_pin, Some(&tip.id))])?;
    Ok(Pinned { bases: worktree::bases(person, &step.task), tip, work })
}

pub(crate) fn unpin(person: &Repository, step: &Unpin) -> Result<()> {
    let names: Vec<String> = match step {
        Unpin::Only(tasks) => tasks.iter().flat_map(|task| pins(task)).collect(),
        Unpin::Except(tasks) => {
            let kept: Vec<_> = tasks.iter().flat_map(|task| pins(task)).collect();
            let all = person.git.text(&["for-each-ref", "--format=%(refname)", PINS])?;
            all.lines().map(String::from).filter(|name| !kept.contains(name)).collect()
        }
    };
    person.update(&names.into_iter().map(|name| (name, None)).collect::<Vec<_>>())
}

pub(crate) fn receive(person: &Repository, Receive { dir, task, parcel, policy }: &Receive) -> Result<Received> {
    let (source, Work { base, head }) = (Source::project(person), &parcel.work);
    for (name, commit) in &parcel.submodules {
        let inner = source.submodule(name).ok_or_else(|| Error::NoPlaceFor(name.clone()))?;
        unpack(person, &dir.join(name), &inner)?;
        Git::in_git_dir(&inner.shared).run(&["update-ref", &full_ref(&task_branch(task)), commit])?;
    }
    unpack(person, dir, &source)?;

    let ([pin, _], own) = (pins(task), task_branch(task));
    let found = person.refs(&[full_ref(&own), pin.clone()])?;
    // The person may be looking at the branch, or have added to it.
    let is_free = match &found[0] {
        None => true,
        Some(there) if there.checked_out.is_some() => there.commit == *head,
        Some(there) => {
            found[1].as_ref().is_some_and(|saved| saved.commit == there.commit)
                || person.git.is_ancestor(&there.commit.id, &head.id)?
        }
    };
    let branch = if is_free { own } else { format!("{own}-{:.8}", head.id) };
    let has_work = head.id != *base;
    let mut updates: Vec<Update> = vec![(pin, Some(&head.id))];
    if has_work || is_free && found[0].as_ref().is_some_and(|there| there.checked_out.is_none()) {
        updates.push((full_ref(&branch), has_work.then_some(&head.id)));
    }
    updates.extend(parcel.aside.as_deref().map(|aside| (full_ref(&aside_branch(task)), Some(aside))));
    person.update(&updates)?;
    let findings = policy.as_ref().map(|policy| diff::examine(&person.git, &parcel.work, policy)).transpose()?;
    Ok(Received { branch: has_work.then_some(branch), findings })
}

fn unpack(person: &Repository, dir: &Path, source: &Source) -> Result<()> {
    let (dot_git, git) = (dir.join(".git"), Git::in_git_dir(&source.shared));
    let outbox = File::open(dot_git.join(OUTBOX)).at(&dot_git.join(OUTBOX))?;
    // It refuses a pack that needs an object which is not here, as any in a partial clone may.
    let strict = (!person.repo.settings.is_partial).then_some("--strict");
    git.feed_file(&["unpack-objects", "-q"].into_iter().chain(strict).collect::<Vec<_>>(), outbox)?;
    files_below(&dot_git, "lfs/objects")
        .try_for_each(|name| keep_large_file(&dot_git.join(&name), &source.shared.join(&name)))
}

/// Git LFS keeps contents beside the repository, each under its hash.
fn keep_large_file(from: &Path, to: &Path) -> Result<()> {
    if to.exists() || !from.is_file() {
        return Ok(());
    }
    let content = fs::read(from).at(from)?;
    if !from.ends_with(sha256(&content)) {
        return Ok(());
    }
    let draft = to.with_extension("keepon");
    write(&draft, content)?;
    fs::rename(&draft, to).at(to)
}
