//! Giving ready tasks to idle teammates.

use std::collections::HashSet;
use std::fmt::Write;

use keepon_store::{Agent, Claimant, News, Result, Session, Source, Status, Task, Tx};
use keepon_text::shorten;

use crate::crew::{Attendance, Team};

/// A teammate whose history is larger begins its next task without it.
const FRESH_START_TOKENS: u32 = 40_000;
const FAILURES_THAT_STOP_CLAIMING: usize = 5;

/// So many failures, on more than one task, point to a cause that further attempts would only pay for again.
fn claiming_has_stopped(failed_in_a_row: &[String]) -> bool {
    failed_in_a_row.len() >= FAILURES_THAT_STOP_CLAIMING && failed_in_a_row.iter().collect::<HashSet<_>>().len() > 1
}

pub(crate) fn why_claiming_stopped(session: &Session) -> Option<String> {
    let failures = session.failed_in_a_row.len();
    claiming_has_stopped(&session.failed_in_a_row)
        .then(|| format!("{failures} attempts in a row failed, so claiming has stopped. Look for a common cause"))
}

pub(crate) fn can_take(agent: &Agent, task: &Task) -> bool {
    let has = |need: &String| agent.profile.capabilities.iter().any(|own| own.trim().eq_ignore_ascii_case(need));
    agent.profile.source == Source::Worker || task.needs.iter().all(has)
}

pub(crate) fn assign(team: &Team, tx: &Tx, session: &Session) -> Result<()> {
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
    let mut tasks = tx.next_for_each_need()?;
    let mut free = if tasks.is_empty() { Vec::new() } else { tx.free_teammates(&team.session)? };
    // Mail revives one that the roster has dropped, but only to answer.
    free.retain(|agent| !crate::roster::is_retired(tx, agent).unwrap_or(true));
    while let Some((task, place)) =
        tasks.iter().find_map(|task| Some((task, free.iter().position(|agent| can_take(agent, task))?)))
    {
        give(team, tx, &free.remove(place), task)?;
        tasks = tx.next_for_each_need()?;
    }
    Ok(())
}

fn give(team: &Team, tx: &Tx, agent: &Agent, task: &Task) -> Result<()> {
    let task = tx.claim(&task.id, Claimant::Assignee(agent))?;
    team.worktrees.lease(tx, agent, &task)?;
    if agent.context_tokens > FRESH_START_TOKENS {
        start_afresh(tx, agent)?;
    }
    tx.post(agent.id, &News::TaskAssigned { text: describe(team, agent, &task)?, id: task.id }).map(drop)
}

fn start_afresh(tx: &Tx, agent: &Agent) -> Result<()> {
    let mut text = "Your earlier history was cleared to make room for a new task.".to_owned();
    if let Some(brief) = tx.fact::<String>(agent.id, crate::restate::BRIEF)? {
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

pub(crate) fn one_line(text: &str) -> String {
    shorten(text, 400).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// All that the holder of a task needs to know.
pub(crate) fn describe(team: &Team, agent: &Agent, task: &Task) -> Result<String> {
    let db = &team.site.store;
    let mut parts = vec![format!("Task {}: {}", task.id, task.subject), task.description.clone()];
    let share = (24_000 / task.blocked_by.len().max(1)).max(200);
    for id in task.blocked_by.iter().take(100) {
        let done = db.task(id)?;
        parts.push(format!(
            "It builds on {id} ({}): {}",
            done.subject,
            shorten(done.result.as_deref().unwrap_or("done"), share)
        ));
    }
    parts.extend(task.notes.iter().rev().take(10).rev().map(|note| format!("Note: {}", shorten(note, 3000))));
    let checks = task.check.iter().chain(&team.site.settings.team.check);
    parts.extend(checks.map(|check| format!("This must pass: {check}")));
    if let Some(slot) = db.slot_of(agent.id)?.filter(|_| team.worktrees.in_use()) {
        let kept = if task.branch.is_some() { " It may hold earlier work on this task: look first." } else { "" };
        let folder = team.site.slot_desk(slot.number).cwd;
        parts.push(format!(
            "You work in the git worktree {}: your commands and relative paths go there.{kept}",
            folder.display()
        ));
    }
    if agent.profile.plan_approval && !task.plan_approved {
        parts.push("Read what you need, then call submit_plan. You can change nothing until it is approved.".into());
    }
    parts.push("When it is done, call complete_task.".into());
    parts.retain(|part| !part.trim().is_empty());
    Ok(parts.join("\n\n"))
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
