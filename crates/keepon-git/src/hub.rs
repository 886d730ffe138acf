//! Git on a hub: commits travel as refs of the remote, and its branch moves only by compare-and-swap.
//!
//! A ref is named for its commit, so none ever moves, and a machine that wakes up late can overwrite nothing.

use crate::command::{Git, full_ref, lossy};
use crate::error::{Error, Result};
use crate::name::{hub_refs, hub_tip};
use crate::remote::{connect, failure, send_large_files};
use crate::repository::{Repository, Update};
use crate::step::{AtTip, Commit, Hub, Land, Landed, Pushed, Share, Shared};
use crate::{land, obstacle};

/// A fetch fails if a ref is deleted under it, or another fetch holds a lock.
const FETCH_TRIES: usize = 3;
const QUIET_PUSH: [&str; 4] = ["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"];

pub(crate) fn share(person: &Repository, hub: &Hub, step: &Share) -> Result<Shared> {
    let (git, folder) = (connect(person, &hub.remote)?, hub_refs(&hub.project));
    let name = |(task, commit): &(String, String)| format!("{folder}{task}/{commit}");
    let (mut updates, mut gone): (Vec<Update>, _) = (Vec::new(), Vec::new());
    for wanted in &step.push {
        match person.git.has(&wanted.1)? {
            true => updates.push((name(wanted), Some(&wanted.1))),
            false => gone.push(wanted.clone()),
        }
    }
    updates.extend(step.delete.iter().map(|spent| (name(spent), None)));
    // So that the command line stays within every system's limit.
    for some in updates.chunks(200) {
        match push(person, &git, hub, &[], some)? {
            Pushed::Yes => person.update(some)?,
            // Another machine has deleted or made the same ref in the same moment.
            Pushed::NotFastForward => {}
            Pushed::Refused { .. } if some.iter().all(|(_, commit)| commit.is_none()) => person.update(some)?,
            Pushed::Refused { why } => return Ok(Shared::Refused { why }),
            Pushed::Away { why } => return Ok(Shared::Away { why }),
        }
    }
    if let Some(why) = step.fetch.then(|| fetch(person, &git, hub)).transpose()?.flatten() {
        return Ok(Shared::Away { why });
    }
    let listing = person.git.text(&["for-each-ref", "--format=%(refname)", &folder])?;
    let commits = listing.lines().filter_map(|name| name.strip_prefix(&folder)?.split_once('/'));
    let commits = commits.map(|(task, commit)| (task.into(), commit.into())).collect();
    let (tip, unpushed) = if step.fetch { follow(person)? } else { (person.tip()?.commit, Vec::new()) };
    Ok(Shared::Yes { tip, unpushed, commits, gone })
}

fn push(person: &Repository, git: &Git, hub: &Hub, options: &[&str], updates: &[Update]) -> Result<Pushed> {
    for commit in updates.iter().filter_map(|(_, commit)| *commit) {
        if let Some(why) = send_large_files(person, git, &hub.remote, commit) {
            return Ok(Pushed::Away { why });
        }
    }
    let refspecs: Vec<_> =
        updates.iter().map(|(name, commit)| format!("{}:{name}", commit.unwrap_or_default())).collect();
    let args =
        QUIET_PUSH.iter().chain(options).copied().chain(["--", &hub.remote]).chain(refspecs.iter().map(String::as_str));
    let args = Vec::from_iter(args);
    let try_it = || {
        let output = git.output(&args)?;
        Ok(if output.status.success() { Pushed::Yes } else { failure(&lossy(&output.stdout), &lossy(&output.stderr)) })
    };
    match try_it()? {
        // A remote that goes down in the middle of a push can sound the same.
        Pushed::Refused { .. } => try_it(),
        pushed => Ok(pushed),
    }
}

/// Returns why it failed, if it did.
fn fetch(person: &Repository, git: &Git, hub: &Hub) -> Result<Option<String>> {
    let (folder, branch) = (hub_refs(&hub.project), &person.repo.branch);
    let (refs, tip) = (format!("+{folder}*:{folder}*"), format!("+{}:{}", full_ref(branch), hub_tip(branch)));
    let only_these =
        ["--refmap=", "--no-tags", "--prune", "--no-prune-tags", "--no-write-fetch-head", "--recurse-submodules=no"];
    let mut why = None;
    for _ in 0..FETCH_TRIES {
        match git.run(&[&["fetch", "-q"][..], &only_these, &["--", &hub.remote, &refs, &tip]].concat()) {
            Err(Error::Git { message, .. }) => why = Some(message),
            other => return other.map(|_| None),
        }
    }
    Ok(why)
}

/// Brings the person's own branch up to the tip where that is a clean fast-forward. Returns the tip, and the commits
/// of that branch which it lacks.
fn follow(person: &Repository) -> Result<(Commit, Vec<String>)> {
    let (tip, own) = person.tip_and(&[full_ref(&person.repo.branch)])?;
    let Some(own) = own.into_iter().flatten().next().filter(|own| own.commit != tip.commit) else {
        return Ok((tip.commit, Vec::new()));
    };
    let unpushed = person.git.text(&["rev-list", &format!("{}..{}", tip.commit.id, own.commit.id)])?;
    if unpushed.is_empty() && !obstacle::has_lock(person, &own) {
        // What is in the way stays, and the branch follows at a later fetch.
        land::advance(person, &own, &tip.commit.id)?;
    }
    Ok((tip.commit, unpushed.lines().map(String::from).collect()))
}

pub(crate) fn land(person: &Repository, hub: &Hub, Land { from, run }: &Land) -> Result<AtTip<Landed>> {
    let (git, branch) = (connect(person, &hub.remote)?, full_ref(&person.repo.branch));
    let answer = |answer| Ok(AtTip { tip: person.tip()?.commit, answer });
    let Some(last) = run.last().map(|passed| passed.commit.as_str()) else { return answer(Landed::No) };
    // It is a fast-forward, so the lease forces nothing. It keeps the push from reviving what the remote has dropped.
    let pushed = match from.as_deref().filter(|from| *from != last) {
        Some(from) if person.git.has(last)? && person.git.is_ancestor(from, last)? => {
            push(person, &git, hub, &[&format!("--force-with-lease={branch}:{from}")], &[(branch.clone(), Some(last))])?
        }
        _ => Pushed::NotFastForward,
    };
    if pushed == Pushed::Yes {
        person.update(&[(hub_tip(&person.repo.branch), Some(last))])?;
    } else if let Some(why) = fetch(person, &git, hub)? {
        return answer(Landed::Away { why });
    }
    let (tip, _) = follow(person)?;
    // A run that changes nothing was checked on the tip as it was, so it counts only while the tip still is.
    let is_stale = from.as_deref() == Some(last) && last != tip.id;
    let answer = match pushed {
        _ if !is_stale && person.git.is_ancestor(last, &tip.id)? => {
            let branches: Vec<_> = run.iter().map(|passed| full_ref(&passed.branch)).collect();
            Landed::Yes { kept: land::tidy(person, run, &person.refs(&branches)?)? }
        }
        Pushed::Refused { why } if from.as_ref() == Some(&tip.id) => {
            Landed::Blocked { task: run[0].task.clone(), why: format!("{} refuses the push: {why}", hub.remote) }
        }
        Pushed::Away { why } if from.as_ref() == Some(&tip.id) => Landed::Away { why },
        _ => Landed::No,
    };
    Ok(AtTip { tip, answer })
}
