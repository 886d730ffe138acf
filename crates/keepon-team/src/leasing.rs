//! The team on a hub: which tasks it asks for, which it may claim, and what it waits for on other machines.

use std::collections::BTreeMap;

use keepon_store::hub::{Choice, Membership, Taker, Wants};
use keepon_store::{Agent, Db, Result, Source, Status, Task, Tx};

use crate::roster::is_retired;
use crate::team::Team;

/// Other hosts ask for the same first tasks, so a host names this many more than it wants.
const SPARE_CHOICES: u32 = 32;

pub(crate) fn taker(agent: &Agent) -> Taker {
    if agent.profile.source == Source::Worker {
        Taker::Anything
    } else {
        Taker::With(agent.profile.capabilities.clone())
    }
}

/// The teammates that can be given a task. Mail revives one that the roster has dropped, but only to answer.
pub(crate) fn free_for_tasks(team: &Team, tx: &Tx) -> Result<Vec<Agent>> {
    let mut free = Vec::new();
    for agent in tx.free_teammates(&team.session)? {
        if !is_retired(tx, &agent)? && team.why_benched(&agent).is_none() {
            free.push(agent);
        }
    }
    Ok(free)
}

/// All but the schedules.
pub fn wants(team: &Team, tx: &Tx) -> Result<Wants> {
    let Some(hub) = tx.hub()? else { return Ok(Wants::default()) };
    let is_claiming = team.queue().is_some() && !team.claiming_stopped.get() && tx.is_in_touch(&team.session)?;
    let mut free: Vec<_> = if is_claiming { free_for_tasks(team, tx)?.iter().map(taker).collect() } else { Vec::new() };
    let mut wants = Wants { works_the_board: team.queue().is_some(), takers: free.clone(), ..Wants::default() };
    wants.takers.sort();
    wants.takers.dedup();
    for (_, id) in tx.wishes(&team.session)? {
        wants.tasks.extend(tx.task(&id)?.ready.then(|| Choice { ids: vec![id.clone()], most: 1 }));
        wants.kept.push(id);
    }
    for (task, _) in tx.fresh_leases(&team.session)?.into_iter().filter(|(task, _)| task.ready) {
        if let Some(place) = free.iter().position(|taker| taker.fits(&task.needs)) {
            free.remove(place);
            wants.kept.push(task.id);
        }
    }
    let mut counts = BTreeMap::<_, usize>::new();
    let ready = if free.is_empty() { Vec::new() } else { to_be_had(tx, &hub, free.len() as u32 + SPARE_CHOICES)? };
    free.into_iter().for_each(|taker| *counts.entry(taker).or_default() += 1);
    for (taker, most) in counts {
        let fitting = ready.iter().filter(|task| taker.fits(&task.needs)).take(most + SPARE_CHOICES as usize);
        wants.tasks.push(Choice { ids: fitting.map(|task| task.id.clone()).collect(), most });
    }
    Ok(wants)
}

fn to_be_had(db: &Db, hub: &Membership, each: u32) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for task in db.first_for_each_need(each)? {
        if db.is_task_to_be_had(hub, &task.id)? {
            tasks.push(task);
        }
    }
    Ok(tasks)
}

/// The ready tasks that are leased to this host, once git has all that they build on.
pub(crate) fn claimable(team: &Team, tx: &Tx) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (task, is_fetched) in if tx.is_in_touch(&team.session)? { tx.fresh_leases(&team.session)? } else { Vec::new() }
    {
        if task.ready && tx.is_put_away(&task.id)? && (is_fetched || team.queue().is_none()) {
            tasks.push(task);
        }
    }
    tasks.sort_by_key(|task| std::cmp::Reverse(task.priority));
    Ok(tasks)
}

/// Whether an agent that wants the task must wait for the hub's word.
pub(crate) fn awaits_lease(team: &Team, tx: &Tx, task: &Task) -> Result<bool> {
    Ok(tx.hub()?.is_some()
        && task.ready
        && tx.is_in_touch(&team.session)?
        && tx.leased_elsewhere(&task.id)?.is_none()
        && tx.is_put_away(&task.id)?
        && !claimable(team, tx)?.iter().any(|leased| leased.id == task.id))
}

/// Part of each round: takes up what dead hosts have left, and lets the calls go on that waited for a lease.
pub fn take_up_leases(team: &Team, tx: &Tx) -> Result<()> {
    if tx.hub()?.is_none() {
        return Ok(());
    }
    for (task, is_fetched) in tx.fresh_leases(&team.session)? {
        if let Some(queue) = team.queue().filter(|_| is_fetched && task.status == Status::InProgress)
            && let Some(row) = tx.take_up_orphan(&task, &tx.lead(&team.session)?)?
        {
            queue.take_up(tx, &row)?;
        }
    }
    for (call, id) in tx.wishes(&team.session)? {
        if !awaits_lease(team, tx, &tx.task(&id)?)? {
            tx.unpark(call)?;
        }
    }
    Ok(())
}

/// Whether anything can still move on another machine, or between it and this one.
pub fn project_moves(team: &Team, tx: &Tx) -> Result<bool> {
    let Some(hub) = tx.hub()? else { return Ok(false) };
    if !tx.wishes(&team.session)?.is_empty() {
        return Ok(true);
    }
    if team.queue().is_none() {
        return Ok(false);
    }
    let others = tx.hosts_elsewhere()?;
    if !tx.is_in_touch(&team.session)?
        || tx.has_unsent()?
        || others.iter().any(|host| host.is_moving)
        || !tx.fresh_leases(&team.session)?.is_empty()
        || !tx.orphans(&hub)?.is_empty()
        || tx.has_task_changing_hands(&hub)?
        || tx.has_news_under_way(&hub, &team.session)?
    {
        return Ok(true);
    }
    let takers: Vec<_> = others.into_iter().flat_map(|host| host.takers).chain(wants(team, tx)?.takers).collect();
    Ok(tx.next_for_each_need()?.iter().any(|task| takers.iter().any(|taker| taker.fits(&task.needs))))
}
