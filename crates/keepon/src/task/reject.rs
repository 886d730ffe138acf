//! `task reject`: the revert, then the board. After a kill between the two, the same command does the rest.

use keepon_git::step::{AtTip, Land, Landed, Passed, Repo, Stack, Stacked, Work};
use keepon_git::{History, revert_message, task_branch};
use keepon_host::Place;
use keepon_store::{Reverted, Status, Store, Task};

use super::show::some_of;
use crate::failure::Failure;
use crate::hub::Visit;
use crate::out;

/// The next attempt is told where to find a longer diff.
const LONGEST_DIFF: usize = 24_000;
/// A team may land in the same moment.
const TRIES: usize = 5;

pub fn run(
    place: &Place,
    store: &Store,
    visit: Option<&Visit>,
    id: &str,
    note: Option<&str>,
    drop: bool,
) -> Result<(), Failure> {
    let task = store.task(id)?;
    if task.status != Status::Completed {
        return Err(Failure::failed(format!(
            "task `{id}` is {}, and only a completed task can be rejected. `keepon deny` sends back one that waits for \
             you, and `keepon task cancel` ends any",
            task.status
        )));
    }
    let reverted = match (&task.commit, History::of(&place.project)) {
        (Some(commit), Some(history)) => revert(place, store, visit, &history, &task, commit, note)?,
        _ => {
            out::note(format!("Task {id} made no commit, so nothing is reverted."));
            None
        }
    };
    let why = format!("The person rejected the completed work{}", note.map_or(".".into(), |note| format!(": {note}")));
    store.write(|tx| tx.reject(id, if drop { Status::Cancelled } else { Status::Pending }, &why, reverted))?;
    let mut later = store.dependents(id)?;
    later.retain(|later| matches!(later.status, Status::Completed | Status::InProgress));
    if !later.is_empty() {
        let ids: Vec<_> = later.iter().map(|later| &later.id).collect();
        out::note(format!("These build on it, and are left as they are: {}.", some_of(&ids)));
    }
    Ok(())
}

fn revert(
    place: &Place,
    store: &Store,
    visit: Option<&Visit>,
    history: &History,
    task: &Task,
    commit: &str,
    note: Option<&str>,
) -> Result<Option<Reverted>, Failure> {
    let own = store.branch_of(task)?.or(place.settings(store, false)?.settings.team.branch);
    if let Some(why) = visit.map(|visit| visit.fetch(own.as_deref())).transpose()?.flatten() {
        return Err(Failure::failed(format!("{why}\nNothing has changed")));
    }
    let Some((work, reverse)) = history.work_of(commit)?.zip(history.reverse_of(commit)?) else {
        out::note(format!("git no longer has the commit {commit:.10}, so nothing is reverted."));
        return Ok(None);
    };
    let repo = match visit {
        Some(visit) => visit.repo(own.as_deref())?,
        // Once that branch is merged and deleted, the work is on the one that is checked out.
        None => keepon_git::repo(
            &place.project,
            own.as_deref().filter(|branch| history.has_branch(branch).unwrap_or(true)),
        )?,
    };
    let message = revert_message(&task.subject, commit, note);
    let is_pushed = visit.is_some() || store.delivery(&repo.branch)?.is_some();
    land(place, store, &repo, task, &reverse, if is_pushed { keepon_forge::inert(&message) } else { message })?;
    let diff = Some(history.patch(&work)?).filter(|diff| diff.len() <= LONGEST_DIFF);
    Ok(Some(Reverted { commit: commit.into(), diff }))
}

fn land(
    place: &Place,
    store: &Store,
    repo: &Repo,
    task: &Task,
    reverse: &Work,
    message: String,
) -> Result<(), Failure> {
    let (scratch, branch) = (place.folders()?.data, &repo.branch);
    std::fs::create_dir_all(&scratch).map_err(Failure::file("make", &scratch))?;
    let refuse = |why: String| {
        Err(Failure::failed(format!("task `{}` cannot be reverted, and nothing has changed: {why}", task.id)))
    };
    for _ in 0..TRIES {
        let stack = Stack { work: reverse.clone(), onto: None, message: message.clone(), scratch: scratch.clone() };
        let AtTip { tip, answer } = keepon_git::run(repo, stack)?;
        let commit = match answer {
            Stacked::Candidate(commit) if commit == tip => {
                out::note(format!("Its changes are not on {branch}, so nothing is reverted."));
                return Ok(());
            }
            Stacked::Candidate(commit) => commit.id,
            Stacked::Conflict { files, mut tasks } => {
                tasks.retain(|other| *other != task.id);
                let (by, way) = match tasks.as_slice() {
                    [] => ("later commits".into(), "Revert it by hand, and run this again"),
                    _ => (
                        format!("the later work of {}", keepon_text::some_of(&tasks, 20)),
                        "Reject those first, in this order",
                    ),
                };
                return refuse(format!("{by} changed the same lines of {}. {way}", some_of(&files)));
            }
            Stacked::Stuck { why } => return refuse(why),
            Stacked::Hung => return refuse("git did not finish".into()),
        };
        let work = Some(reverse.clone());
        let run = vec![Passed { task: task.id.clone(), commit: commit.clone(), work, branch: task_branch(&task.id) }];
        let AtTip { tip, answer } = keepon_git::run(repo, Land { from: Some(tip.id), run })?;
        match answer {
            Landed::Yes { .. } => {
                // So that a host which pushes the branch sees it, and the other machines.
                store.write(|tx| {
                    tx.set_tip(branch, &tip)?;
                    if repo.hub.is_some() { tx.announce_tip(branch, &tip) } else { Ok(()) }
                })?;
                out::note(format!("Reverted on {branch} by {commit:.10}. No check has run on that commit."));
                return Ok(());
            }
            Landed::Blocked { why, .. } => return refuse(why),
            Landed::Away { why } => {
                return Err(Failure::failed(format!(
                    "the remote is away, so the revert may not have arrived. Run this again: {why}"
                )));
            }
            Landed::No => {}
        }
    }
    refuse(format!("{branch} keeps moving. Run this again"))
}
