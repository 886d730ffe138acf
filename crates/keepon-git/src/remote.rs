//! Fetches and pushes, outside the sandbox and with the person's credentials. Nothing asks for any.

use std::collections::BTreeMap;

use crate::command::{Git, lossy};
use crate::error::{Error, Result};
use crate::name::check_ref;
use crate::repository::{Repository, Update};
use crate::step::{Commit, Fetch, Fetched, Push, Pushed, Refspec};

/// What a remote says when the ref changed between its offer and the update.
const LOST_RACE: [&str; 3] = ["but expected", "reference already exists", "incorrect old value"];
/// What a remote says when it is out of order, and has judged nothing.
const BREAKDOWNS: [&str; 4] =
    ["unpacker error", "unable to migrate objects", "missing necessary objects", "Internal Server Error"];

pub(crate) fn connect(person: &Repository, remote: &str) -> Result<Git> {
    // In the project folder, where a relative path and a setting that depends on the folder hold.
    let git = Git::at(person.folder()).online();
    match git.text(&["remote"])?.lines().any(|name| name == remote) {
        true => Ok(git),
        false => Err(Error::NoRemote(remote.into())),
    }
}

pub(crate) fn address(person: &Repository, remote: &str) -> Result<String> {
    let git = connect(person, remote)?;
    // As it is written, since `insteadOf` may lead from the forge to a mirror or a proxy.
    let written = |key| git.ask(&["config", "--get", &format!("remote.{remote}.{key}")]);
    let address = written("pushurl")?.or(written("url")?).ok_or_else(|| Error::NoRemote(remote.into()))?;
    let Some((scheme, rest)) = address.split_once("://") else { return Ok(address) };
    let host = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').map_or(0, |at| at + 1);
    Ok(format!("{scheme}://{}", &rest[host..]))
}

pub(crate) fn fetch(person: &Repository, Fetch { remote, refspecs }: &Fetch) -> Result<Fetched> {
    for name in refspecs.iter().flat_map(|refspec| [&refspec.theirs, &refspec.ours]) {
        check_ref(name.strip_suffix('/').unwrap_or(name))?;
    }
    let git = connect(person, remote)?;
    match bring(person, &git, remote, refspecs) {
        Ok(()) => {}
        Err(Error::Git { message, .. }) => return Ok(Fetched::Away { why: message }),
        Err(error) => return Err(error),
    }
    let theirs = |(name, commit): (String, Commit)| {
        Some((refspecs.iter().find_map(|refspec| rename(&name, &refspec.ours, &refspec.theirs))?, commit))
    };
    Ok(Fetched::Refs(ours(person, refspecs)?.into_iter().filter_map(theirs).collect()))
}

/// It lists first, since git fails a whole fetch for one ref that is missing. Where nothing is new, that is all.
fn bring(person: &Repository, git: &Git, remote: &str, refspecs: &[Refspec]) -> Result<()> {
    let pattern = |name: &str| if name.ends_with('/') { format!("{name}*") } else { name.into() };
    let patterns = refspecs.iter().map(|refspec| pattern(&refspec.theirs));
    let listing =
        git.run(&Vec::from_iter(["ls-remote", "--", remote].map(String::from).into_iter().chain(patterns)))?;
    let (mut stale, mut wanted) = (ours(person, refspecs)?, String::new());
    for (id, theirs) in lossy(&listing).lines().filter_map(|line| line.split_once('\t')) {
        let ours = refspecs.iter().find_map(|refspec| rename(theirs, &refspec.theirs, &refspec.ours));
        if let Some(ours) = ours.filter(|ours| stale.remove(ours).is_none_or(|known| known.id != id)) {
            wanted += &format!("+{theirs}:{ours}\n");
        }
    }
    if !stale.is_empty() {
        person.update(&stale.into_keys().map(|name| (name, None)).collect::<Vec<Update>>())?;
    }
    if !wanted.is_empty() {
        let only_these = ["--refmap=", "--no-tags", "--no-prune", "--no-write-fetch-head", "--recurse-submodules=no"];
        git.feed(&[&["fetch", "-q", "--stdin"][..], &only_these, &["--", remote]].concat(), wanted.as_bytes(), None)?;
    }
    Ok(())
}

fn ours(person: &Repository, refspecs: &[Refspec]) -> Result<BTreeMap<String, Commit>> {
    let mut args = vec!["for-each-ref", "--format=%(refname) %(objectname) %(tree)"];
    args.extend(refspecs.iter().map(|refspec| refspec.ours.as_str()));
    let read = |line: &str| {
        let mut fields = line.split(' ').map(String::from);
        Some((fields.next()?, Commit { id: fields.next()?, tree: fields.next()? }))
    };
    let is_meant = |name: &str| refspecs.iter().any(|refspec| rename(name, &refspec.ours, "").is_some());
    Ok(person.git.text(&args)?.lines().filter_map(read).filter(|(name, _)| is_meant(name)).collect())
}

fn rename(name: &str, from: &str, to: &str) -> Option<String> {
    name.strip_prefix(from).filter(|rest| rest.is_empty() != from.ends_with('/')).map(|rest| format!("{to}{rest}"))
}

pub(crate) fn push(person: &Repository, Push { remote, commit, to }: &Push) -> Result<Pushed> {
    check_ref(to)?;
    let git = connect(person, remote)?;
    if let Some(why) = send_large_files(person, &git, remote, commit) {
        return Ok(Pushed::Away { why });
    }
    let refspec = format!("{commit}:{to}");
    let args = ["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--", remote, &refspec];
    let output = git.output(&args)?;
    Ok(if output.status.success() { Pushed::Yes } else { failure(&lossy(&output.stdout), &lossy(&output.stderr)) })
}

/// Git LFS sends its contents from a hook, and keepon's git runs none. Returns why it failed, if it did.
pub(crate) fn send_large_files(person: &Repository, git: &Git, remote: &str, commit: &str) -> Option<String> {
    let has_some = person.git_dir.join("lfs/objects").is_dir();
    has_some.then(|| git.run(&["lfs", "push", remote, commit]))?.err().map(|error| error.to_string())
}

pub(crate) fn failure(porcelain: &str, said: &str) -> Pushed {
    let summary = porcelain.lines().find_map(|line| line.strip_prefix("!\t")?.split('\t').nth(1)).unwrap_or_default();
    let is_filler = |line: &&str| line.starts_with("hint:") || line.starts_with("error: failed to push some refs");
    let lines = said.lines().filter(|line| !is_filler(line)).chain([summary]).map(str::trim);
    let why = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    if summary.starts_with("[rejected]") {
        Pushed::NotFastForward
    } else if !summary.starts_with("[remote rejected]") || BREAKDOWNS.iter().any(|sign| summary.contains(sign)) {
        Pushed::Away { why }
    } else if !summary.contains("hook declined") && LOST_RACE.iter().any(|sign| why.contains(sign)) {
        Pushed::NotFastForward
    } else {
        Pushed::Refused { why }
    }
}
