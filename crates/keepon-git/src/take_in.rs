//! Makes the branch that is to be pushed, and takes in what others have pushed to it.

use crate::command::{Git, full_ref};
use crate::error::{Error, Result};
use crate::land::advance;
use crate::name::{check_ref, is_commit_id};
use crate::repository::{Ref, Repository};
use crate::stack::{commit, merge};
use crate::step::{AtTip, Commit, Cut, Stacked, TakeIn, TakenIn, Work};

pub(crate) fn cut(person: &Repository, Cut { from, newer }: &Cut) -> Result<AtTip<bool>> {
    let name = full_ref(&person.repo.branch);
    let given = [&name, from].into_iter().chain(newer);
    given.filter(|name| *name != "HEAD" && !is_commit_id(name)).try_for_each(|name| check_ref(name))?;
    if person.repo.branch.split('/').next() == Some("keepon") {
        return Err(Error::ReservedBranch(person.repo.branch.clone()));
    }
    if let Ok(tip) = person.tip() {
        return Ok(AtTip { tip: tip.commit, answer: false });
    }
    // HEAD is that of the project folder, which may be a linked worktree.
    let git = Git::at(person.folder());
    let find = |name: &String| git.ask(&["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")]);
    let mut start = find(from)?.ok_or_else(|| Error::NoCommit(from.trim_start_matches("refs/heads/").into()))?;
    if let Some(newer) = newer.as_ref().map(find).transpose()?.flatten()
        && git.is_ancestor(&start, &newer)?
    {
        start = newer;
    }
    let made = git.run(&["update-ref", "-m", "keepon: new branch", &name, &start, ""]);
    // Another step may have made it in the same instant.
    let tip = person.tip().map_err(|missing| made.err().unwrap_or(missing))?;
    Ok(AtTip { tip: tip.commit, answer: true })
}

pub(crate) fn take_in(person: &Repository, step: &TakeIn) -> Result<AtTip<TakenIn>> {
    let answer = match &step.theirs {
        Some(theirs) => join(person, &person.tip()?, theirs, step)?,
        None => TakenIn::Yes,
    };
    Ok(AtTip { tip: person.tip()?.commit, answer })
}

fn join(person: &Repository, tip: &Ref, theirs: &Commit, step: &TakeIn) -> Result<TakenIn> {
    let (git, ours, branch) = (&person.git, &tip.commit, &person.repo.branch);
    let stuck = |why: String| Ok(TakenIn::Stuck { why });
    if let Some(shared) = &step.shared {
        // A merge or a push would bring back what somebody has dropped.
        match (git.is_ancestor(shared, &ours.id)?, git.is_ancestor(shared, &theirs.id)?) {
            (true, false) => {
                return stuck(format!(
                    "it was rewritten on the remote. Reset or rebase your {branch} onto the remote's"
                ));
            }
            (false, true) => {
                return stuck("commits that were pushed are gone from it here, and keepon never forces a push. Pull them, or push it yourself".into());
            }
            _ => {}
        }
    }
    if git.is_ancestor(&theirs.id, &ours.id)? {
        return Ok(TakenIn::Yes);
    }
    let parents = |merge: &String| git.text(&["rev-parse", &format!("{merge}^@")]).ok();
    let checked = step.checked.as_ref().filter(|merge| parents(merge) == Some(format!("{}\n{}", ours.id, theirs.id)));
    if let Some(to) = git.is_ancestor(&ours.id, &theirs.id)?.then_some(&theirs.id).or(checked) {
        return advance(person, tip, to)?.map_or(Ok(TakenIn::Yes), stuck);
    }
    let Some(base) = git.ask(&["merge-base", &ours.id, &theirs.id])? else {
        return stuck("it has no commit in common with the remote's branch of that name. Choose another name".into());
    };
    let tree = match merge(person, &step.scratch, &Work { base, head: theirs.clone() }, ours)? {
        Ok(tree) => tree,
        Err(files) => {
            let files = files.join(", ");
            return stuck(format!(
                "what others have pushed conflicts with it in {files}. Pull it into {branch} yourself"
            ));
        }
    };
    match commit(person, tree, &[ours, theirs], &format!("Merge what others have pushed to {branch}\n"))? {
        Stacked::Candidate(merge) => Ok(TakenIn::Merge(merge)),
        Stacked::Stuck { why } => stuck(why),
        Stacked::Conflict { .. } | Stacked::Hung => stuck("git could not merge what others have pushed".into()),
    }
}
