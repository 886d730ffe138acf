//! Giving ready tasks to idle teammates.

use std::collections::HashSet;
use std::fmt::Write;

use keepon_store::{Agent, Claimant, Db, Kind, News, Result, Session, State, Status, Task, Tx};

use crate::briefing::{BRIEF, describe, one_line};
use crate::leasing::{claimable, free_for_tasks, taker};
use crate::roster::is_retired;
use crate::team::{Attendance, Team};

/// A teammate whose history is larger begins its next task without it.
const FRESH_START_TOKENS: u32 = 40_000;
/// How many ready tasks are looked through for one that is not kept for another teammate.
const MOST_KEPT_BACK: u32 = 64;
const FAILURES_THAT_STOP_CLAIMING: usize = 5;

/// So many failures, on more than one task, point to a cause that further attempts would only pay for again.
fn claiming_has_stopped(failed_in_a_row: &[String]) -> bool {
    failed_in_a_row.len() >= FAILURES_THAT_STOP_CLAIMING && failed_in_a_row.iter().collect::<HashSet<_>>().len() > 1
}

pub fn why_claiming_stopped(session: &Session) -> Option<String> {
    let failures = session.failed_in_a_row.len();
    claiming_has_stopped(&session.failed_in_a_row)
        .then(|| format!("{failures} attempts in a row failed, so claiming has stopped. Look for a common cause"))
}

pub fn can_take(agent: &Agent, task: &Task) -> bool {
    taker(agent).fits(&task.needs)
}

pub fn assign(team: &Team, tx: &Tx, session: &Session) -> Result<()> {
    let stopped = why_claiming_stopped(session);
    // A headless run says so as it ends.
    let was_stopped = team.claiming_stopped.replace(stopped.is_some()) || team.attendance == Attendance::Headless;
    match stopped {
        Some(_) if was_stopped => Ok(()),
        Some(why) => tx.note(&tx.lead(&session.id)?, format!("{why}. Then retry a task, or start keepon again")),
        None => hand_out(team, tx),
    }
}

fn hand_out(team: &Team, tx: &Tx) -> Result<()> {
    let is_on_a_hub = tx.hub()?.is_some();
    let ready = || if is_on_a_hub { claimable(team, tx) } else { tx.next_for_each_need() };
    let mut tasks = ready()?;
    let mut free = if tasks.is_empty() { Vec::new() } else { free_for_tasks(team, tx)? };
    while let Some((task, place)) = next_pair(team, tx, &tasks, &free, is_on_a_hub)? {
        give(team, tx, &free.remove(place), &task)?;
        tasks = ready()?;
    }
    Ok(())
}

/// The first of the ready tasks that one of the `free` teammates is to take, and that one's place. `are_all`: no
/// task but the `firsts` can be claimed.
fn next_pair(team: &Team, tx: &Tx, firsts: &[Task], free: &[Agent], are_all: bool) -> Result<Option<(Task, usize)>> {
    let (mut tasks, mut place, mut has_looked_further) = (firsts.to_vec(), 0, are_all);
    while let Some(task) = tasks.get(place) {
        let failed = if task.attempts > 0 && !free.is_empty() { tx.last_author(&task.id)? } else { None };
        let fitting = || free.iter().enumerate().filter(|(_, agent)| can_take(agent, task));
        match fitting().find(|(_, agent)| Some(agent.id) != failed).or(fitting().next()) {
            Some((_, agent)) if Some(agent.id) == failed && another_will_be_free(team, tx, agent, task)? => {
                // It is kept for that other, and must not hold up the tasks behind it.
                if !has_looked_further {
                    tasks.extend(tx.tasks_to_give_out(MOST_KEPT_BACK)?);
                }
                has_looked_further = true;
            }
            Some((taker, _)) => return Ok(Some((task.clone(), taker))),
            None => {}
        }
        place += 1;
    }
    Ok(None)
}

/// A further attempt goes to another teammate, unless each that fits waits for a person or is on its way out.
fn another_will_be_free(team: &Team, tx: &Tx, failed: &Agent, task: &Task) -> Result<bool> {
    for state in [State::Working, State::Waiting] {
        for other in tx.agents_in(&team.session, state, Kind::Teammate)? {
            let stays = other.dismiss_at.is_none() && !other.dismissed && team.why_benched(&other).is_none();
            let fits = other.id != failed.id && stays && can_take(&other, task);
            if fits && !tx.waits_for_an_answer(other.id)? && !is_retired(tx, &other)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn give(team: &Team, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
    let task = tx.claim(&task.id, Claimant::Assignee(agent))?;
    team.equip(tx, agent, &task)?;
    if agent.context_tokens > FRESH_START_TOKENS {
        start_afresh(tx, agent)?;
    }
    tx.post(agent.id, &News::TaskAssigned { text: describe(team, agent, &task)?, id: task.id }).map(drop)
}

fn start_afresh(tx: &Tx, agent: &Agent) -> Result<()> {
    let mut text = "Your earlier history was cleared to make room for a new task.".to_owned();
    if let Some(brief) = tx.fact::<String>(agent.id, BRIEF)? {
        let _ = write!(text, "\n\nYou were started with:\n{brief}\n");
    }
    let mut done = tx.tasks_of(&agent.session, Status::Completed)?;
    done.retain(|task| task.owner.as_ref() == Some(&agent.name));
    for task in &done[done.len().saturating_sub(100)..] {
        let _ = write!(
            text,
            "\nYou completed {}: {}. {}",
            task.id,
            task.subject,
            one_line(task.result.as_deref().unwrap_or_default())
        );
    }
    tx.rewrite_history(agent.id, Some(&News::notice(text).render(0)), &[])
}

/// The other live hosts that are at work on a task which one that a teammate here could take depends on.
pub fn awaited_hosts(db: &Db, session: &str) -> Result<Vec<String>> {
    let (teammates, mut hosts) = (db.free_teammates(session)?, Vec::new());
    for task in db.tasks_with(Status::InProgress, u32::MAX)? {
        let Some(other) = task.session.filter(|other| other != session && !hosts.contains(other)) else { continue };
        let is_moving = match task.holder {
            Some(holder) => db.agent(holder)?.state != State::Idle,
            None => db.queued(&task.id)?.is_some_and(|row| row.stage.moves()),
        };
        let is_for_us = |later: &Task| teammates.iter().any(|agent| can_take(agent, later));
        if is_moving && db.host_of(&other)?.is_some() && db.dependents(&task.id)?.iter().any(is_for_us) {
            hosts.push(other);
        }
    }
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claiming_stops_only_when_several_tasks_fail() {
        let stopped = |ids: &str| claiming_has_stopped(&ids.chars().map(String::from).collect::<Vec<_>>());
        assert_eq!(["aaab", "aaaaaa", "aaabb"].map(stopped), [false, false, true]);
    }
}
