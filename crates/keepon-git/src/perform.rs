//! Hands each step to the module that does it.

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::name::{check_task_id, is_commit_id};
use crate::repository::Repository;
use crate::step::{
    Examine, GitStep, Land, Look, MergeTip, Open, Pack, Patch, Receive, Repo, Request, Show, Stack, Unpin, Work,
};
use crate::{
    checkout, commit, diff, hub, inspect, land, merge, obstacle, receive, remote, snapshot, stack, take_in, worktree,
};

/// Runs one step in this process, and gives its answer.
pub fn run<R: Request>(repo: &Repo, request: R) -> Result<R::Answer> {
    Ok(serde_json::from_value(perform(repo, &request.into())?)?)
}

/// Likewise, for a step that has come as JSON.
pub fn perform(repo: &Repo, step: &GitStep) -> Result<Value> {
    fn json(answer: Result<impl Serialize>) -> Result<Value> {
        Ok(serde_json::to_value(answer?)?)
    }
    check(step)?;
    let person = &Repository::new(repo)?;
    match step {
        GitStep::Inspect(step) => json(inspect::inspect(person, step)),
        GitStep::Uncommitted(_) => json(inspect::uncommitted(person)),
        GitStep::Pin(step) => json(receive::pin(person, step)),
        GitStep::Unpin(step) => json(receive::unpin(person, step)),
        GitStep::Open(step) => json(checkout::open(person, step)),
        GitStep::Show(step) => json(checkout::show(person, step)),
        GitStep::TakeStock(step) => json(checkout::take_stock(person, step)),
        GitStep::Repair(step) => json(commit::repair(person, &step.dir, &step.task, &step.provided)),
        GitStep::Pack(step) => json(commit::pack(person, step)),
        GitStep::Receive(step) => json(receive::receive(person, step)),
        GitStep::Examine(Examine { work, policy }) => json(diff::examine(&person.git, work, policy)),
        GitStep::Patch(Patch { work, most }) => {
            json(diff::patch(&person.git, &work.base, &work.head.id).map(|text| (text.len() <= *most).then_some(text)))
        }
        GitStep::Snapshot(step) => json(snapshot::snapshot(person, step)),
        GitStep::MergeTip(step) => json(merge::merge_tip(person, step)),
        GitStep::Stack(step) => json(stack::stack(person, step)),
        GitStep::Land(step) => match &repo.hub {
            Some(shared) => json(hub::land(person, shared, step)),
            None => json(land::land(person, step)),
        },
        GitStep::Share(step) => json(hub::share(person, repo.hub.as_ref().ok_or(Error::NoHub)?, step)),
        GitStep::Look(step) => json(obstacle::look(person, step)),
        GitStep::Adopt(step) => json(worktree::adopt(person, step)),
        GitStep::Address(step) => json(remote::address(person, &step.0)),
        GitStep::Fetch(step) => json(remote::fetch(person, step)),
        GitStep::Push(step) => json(remote::push(person, step)),
        GitStep::Cut(step) => json(take_in::cut(person, step)),
        GitStep::TakeIn(step) => json(take_in::take_in(person, step)),
    }
}

/// Nothing that git could read as an option or a pattern gets further than this.
fn check(step: &GitStep) -> Result<()> {
    fn of(work: &Work) -> [&String; 3] {
        [&work.base, &work.head.id, &work.head.tree]
    }
    let (tasks, commits): (Vec<&String>, Vec<&String>) = match step {
        GitStep::Inspect(_) | GitStep::Uncommitted(_) | GitStep::TakeStock(_) | GitStep::Unpin(Unpin::Except(_)) => {
            return Ok(());
        }
        GitStep::Address(_) | GitStep::Fetch(_) | GitStep::Cut(_) => return Ok(()),
        GitStep::TakeIn(step) => {
            (vec![], step.theirs.iter().map(|theirs| &theirs.id).chain(&step.shared).chain(&step.checked).collect())
        }
        GitStep::Push(step) => (vec![], vec![&step.commit]),
        GitStep::Pin(step) => (vec![&step.task], step.saved.iter().collect()),
        GitStep::Share(step) => step.push.iter().chain(&step.delete).map(|(task, commit)| (task, commit)).unzip(),
        GitStep::Unpin(Unpin::Only(tasks)) => (tasks.iter().collect(), vec![]),
        GitStep::Open(Open { task, start, .. }) => (vec![task], vec![start]),
        GitStep::Show(Show { commit, .. }) => (vec![], vec![commit]),
        GitStep::Repair(step) => (vec![&step.task], vec![]),
        GitStep::Pack(Pack { task, bases, .. }) => (vec![task], bases.iter().collect()),
        GitStep::Receive(Receive { task, parcel, .. }) => {
            let inner = parcel.submodules.iter().map(|(_, commit)| commit);
            (vec![task], inner.chain(&parcel.aside).chain(of(&parcel.work)).collect())
        }
        GitStep::MergeTip(MergeTip { task, tip, base, .. }) => (vec![task], vec![&tip.id, &tip.tree, base]),
        GitStep::Stack(Stack { work, onto, .. }) => {
            (vec![], onto.iter().map(|onto| &onto.id).chain(of(work)).collect())
        }
        GitStep::Land(Land { from, run }) => {
            let commits = run.iter().flat_map(|passed| passed.work.iter().flat_map(of).chain([&passed.commit]));
            (run.iter().map(|passed| &passed.task).collect(), commits.chain(from).collect())
        }
        GitStep::Look(Look(works)) => (vec![], works.iter().flat_map(of).collect()),
        GitStep::Examine(Examine { work, .. }) | GitStep::Patch(Patch { work, .. }) => (vec![], of(work).into()),
        GitStep::Snapshot(step) => (vec![], step.since.iter().collect()),
        GitStep::Adopt(step) => (step.task.iter().collect(), vec![]),
    };
    tasks.into_iter().try_for_each(|task| check_task_id(task)).map_err(Error::TaskId)?;
    commits
        .into_iter()
        .find(|commit| !is_commit_id(commit))
        .map_or(Ok(()), |commit| Err(Error::CommitId(commit.clone())))
}
