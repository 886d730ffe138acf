//! Hands each step to the module that does it.

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::name::{check_task_id, is_commit_id};
use crate::repository::Repository;
use crate::step::{
    Examine, Land, Look, MergeTip, Open, Pack, Patch, Receive, Repo, Request, Show, Stack, Step, Unpin, Work,
};
use crate::{
    checkout, commit, diff, hub, inspect, land, merge, obstacle, receive, remote, snapshot, stack, take_in, worktree,
};

/// Runs one step in this process, and gives its answer.
pub fn run<R: Request>(repo: &Repo, request: R) -> Result<R::Answer> {
    Ok(serde_json::from_value(perform(repo, &request.into())?)?)
}

/// Likewise, for a step that has come as JSON.
pub fn perform(repo: &Repo, step: &Step) -> Result<Value> {
    fn json(answer: Result<impl Serialize>) -> Result<Value> {
        Ok(serde_json::to_value(answer?)?)
    }
    check(step)?;
    let person = &Repository::new(repo)?;
    match step {
        Step::Inspect(step) => json(inspect::inspect(person, step)),
        Step::Uncommitted(_) => json(inspect::uncommitted(person)),
        Step::Pin(step) => json(receive::pin(person, step)),
        Step::Unpin(step) => json(receive::unpin(person, step)),
        Step::Open(step) => json(checkout::open(person, step)),
        Step::Show(step) => json(checkout::show(person, step)),
        Step::TakeStock(step) => json(checkout::take_stock(person, step)),
        Step::Repair(step) => json(commit::repair(person, &step.dir, &step.task, &step.provided)),
        Step::Pack(step) => json(commit::pack(person, step)),
        Step::Receive(step) => json(receive::receive(person, step)),
        Step::Examine(Examine { work, policy }) => json(diff::examine(&person.git, work, policy)),
        Step::Patch(Patch { work, most }) => {
            json(diff::patch(&person.git, &work.base, &work.head.id).map(|text| (text.len() <= *most).then_some(text)))
        }
        Step::Snapshot(step) => json(snapshot::snapshot(person, step)),
        Step::MergeTip(step) => json(merge::merge_tip(person, step)),
        Step::Stack(step) => json(stack::stack(person, step)),
        Step::Land(step) => match &repo.hub {
            Some(shared) => json(hub::land(person, shared, step)),
            None => json(land::land(person, step)),
        },
        Step::Share(step) => json(hub::share(person, repo.hub.as_ref().ok_or(Error::NoHub)?, step)),
        Step::Look(step) => json(obstacle::look(person, step)),
        Step::Adopt(step) => json(worktree::adopt(person, step)),
        Step::Address(step) => json(remote::address(person, &step.0)),
        Step::Fetch(step) => json(remote::fetch(person, step)),
        Step::Push(step) => json(remote::push(person, step)),
        Step::Cut(step) => json(take_in::cut(person, step)),
        Step::TakeIn(step) => json(take_in::take_in(person, step)),
    }
}

/// Nothing that git could read as an option or a pattern gets further than this.
fn check(step: &Step) -> Result<()> {
    fn of(work: &Work) -> [&String; 3] {
        [&work.base, &work.head.id, &work.head.tree]
    }
    let (tasks, commits): (Vec<&String>, Vec<&String>) = match step {
        Step::Inspect(_) | Step::Uncommitted(_) | Step::TakeStock(_) | Step::Unpin(Unpin::Except(_)) => return Ok(()),
        Step::Address(_) | Step::Fetch(_) | Step::Cut(_) => return Ok(()),
        Step::TakeIn(step) => {
            (vec![], step.theirs.iter().map(|theirs| &theirs.id).chain(&step.shared).chain(&step.checked).collect())
        }
        Step::Push(step) => (vec![], vec![&step.commit]),
        Step::Pin(step) => (vec![&step.task], step.saved.iter().collect()),
        Step::Share(step) => step.push.iter().chain(&step.delete).map(|(task, commit)| (task, commit)).unzip(),
        Step::Unpin(Unpin::Only(tasks)) => (tasks.iter().collect(), vec![]),
        Step::Open(Open { task, start, .. }) => (vec![task], vec![start]),
        Step::Show(Show { commit, .. }) => (vec![], vec![commit]),
        Step::Repair(step) => (vec![&step.task], vec![]),
        Step::Pack(Pack { task, bases, .. }) => (vec![task], bases.iter().collect()),
        Step::Receive(Receive { task, parcel, .. }) => {
            let inner = parcel.submodules.iter().map(|(_, commit)| commit);
            (vec![task], inner.chain(&parcel.aside).chain(of(&parcel.work)).collect())
        }
        Step::MergeTip(MergeTip { task, tip, base, .. }) => (vec![task], vec![&tip.id, &tip.tree, base]),
        Step::Stack(Stack { work, onto, .. }) => (vec![], onto.iter().map(|onto| &onto.id).chain(of(work)).collect()),
        Step::Land(Land { from, run }) => {
            let commits = run.iter().flat_map(|passed| passed.work.iter().flat_map(of).chain([&passed.commit]));
            (run.iter().map(|passed| &passed.task).collect(), commits.chain(from).collect())
        }
        Step::Look(Look(works)) => (vec![], works.iter().flat_map(of).collect()),
        Step::Examine(Examine { work, .. }) | Step::Patch(Patch { work, .. }) => (vec![], of(work).into()),
        Step::Snapshot(step) => (vec![], step.since.iter().collect()),
        Step::Adopt(step) => (step.task.iter().collect(), vec![]),
    };
    tasks.into_iter().try_for_each(|task| check_task_id(task)).map_err(Error::TaskId)?;
    commits
        .into_iter()
        .find(|commit| !is_commit_id(commit))
        .map_or(Ok(()), |commit| Err(Error::CommitId(commit.clone())))
}
