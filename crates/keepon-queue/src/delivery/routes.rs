//! Which branch a task lands on. With `--pr each`, a set of tasks that `blockedBy` joins gets one of its own.

use std::time::Duration;

use keepon_git::step::{AtTip, Cut, Fetched};
use keepon_store::{Agent, Db, Delivery, Destination, News, PullRequests, Result, Status, Task, Tx};

use super::remote::{fetch_of, full_ref, mirror};
use crate::checkouts::Checkouts;
use crate::executor::{Scope, WorkError};

/// A task does not wait longer than this for the newest commit to start from.
const FETCH_PATIENCE: Duration = Duration::from_secs(15);

/// Not under `keepon/`, where the branch of a task's unlanded work is.
pub(super) fn pull_branch(name: &str) -> String {
    format!("keepon-pr/{name}")
}

/// `agent` has just taken the task.
pub(crate) fn route(checkouts: &Checkouts, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
    if tx.destination(&task.id)?.is_some_and(|destination| destination.is_fixed) {
        return Ok(());
    }
    if tx.flags(&checkouts.session)?.pr != Some(PullRequests::Each) {
        return tx.set_destination(&task.id, None);
    }
    let branch = match open_branch(tx, &task.id)? {
        Some(branch) => branch,
        None => gather(checkouts, tx, task)?,
    };
    for id in &task.blocked_by {
        if let Some(other) = open_branch(tx, id)?.filter(|other| *other != branch) {
            let text = format!(
                "Task {} lands on {branch}, but builds on {id}, which is on {other}. Begin with `git merge {other}`.",
                task.id
            );
            tx.note(agent, &text).and_then(|()| tx.post_quietly(agent.id, &News::notice(&text)))?;
        }
    }
    Ok(())
}

/// The branch of the task's set, unless that has been merged or closed.
fn open_branch(db: &Db, task: &str) -> Result<Option<String>> {
    let delivery = db.destination(task)?.map(|destination| db.delivery(&destination.branch)).transpose()?.flatten();
    Ok(delivery.filter(|delivery| delivery.is_for_a_set && !delivery.is_over()).map(|delivery| delivery.branch))
}

/// Routes the whole set at once: to the branch of a task that it is joined to, or to a new one.
fn gather(checkouts: &Checkouts, tx: &Tx, task: &Task) -> Result<String> {
    let set = tx.joined_tasks(&task.id)?;
    let related = task.blocked_by.iter().chain(set.iter().flat_map(|task| task.blocked_by.iter().chain([&task.id])));
    let known = related.map(|id| open_branch(tx, id)).find_map(Result::transpose).transpose()?;
    let branch = known.map_or_else(|| new_branch(checkouts, tx, &task.id), Ok)?;
    let destination = Destination { branch: branch.clone(), is_fixed: false };
    for member in set.iter().filter(|member| member.id == task.id || member.status != Status::InProgress) {
        if open_branch(tx, &member.id)?.is_none() {
            tx.set_destination(&member.id, Some(&destination))?;
        }
    }
    Ok(branch)
}

fn new_branch(checkouts: &Checkouts, tx: &Tx, task: &str) -> Result<String> {
    let (mut branch, mut number) = (pull_branch(task), 1);
    while tx.delivery(&branch)?.is_some() {
        number += 1;
        branch = pull_branch(&format!("{task}-{number}"));
    }
    tx.change_delivery(&branch, |delivery| {
        (delivery.session, delivery.is_for_a_set) = (checkouts.session.clone(), true);
        delivery.base = Some(checkouts.branch().into());
        Ok(branch.clone())
    })
}

/// Makes sure that the branch which the task lands on is there.
pub(crate) async fn cut(checkouts: &Checkouts, scope: Scope, task: &str) -> Result<(), WorkError> {
    let (store, branch) = (&checkouts.store, checkouts.branch_for(&checkouts.store, task)?);
    let delivery = store.delivery(&branch)?.filter(|_| branch != checkouts.branch());
    let Some(Delivery { base: Some(base), mut shared, .. }) = delivery else { return Ok(()) };
    if store.tip(&branch)?.is_none() {
        // A run on another machine may have begun this branch. If the remote is away, what is here will do.
        let fetch =
            checkouts.git(Scope::Nothing, fetch_of(&checkouts.commands.settings.team.remote, &[&base, &branch]));
        if let Ok(Ok(Fetched::Refs(mut refs))) = tokio::time::timeout(FETCH_PATIENCE, fetch).await {
            shared = refs.remove(&full_ref(&branch)).map(|theirs| theirs.id);
        }
    }
    let step = match shared {
        Some(from) => Cut { from, newer: None },
        None => Cut { from: full_ref(&base), newer: Some(mirror(&base)) },
    };
    let AtTip { tip, answer: is_new } = checkouts.git_on(&branch, scope, step).await?;
    // Else a landing may have stored a newer one meanwhile.
    Ok(store.write(|tx| if is_new || tx.tip(&branch)?.is_none() { tx.set_tip(&branch, &tip) } else { Ok(()) })?)
}
