//! How a headless run ends once nothing can move.

use keepon_store::{Agent, Db, Ending, Exit, Result, Retry, Session, Stage, Status, Task, Tx};
use keepon_team::{Team, can_take, why_claiming_stopped};
use keepon_text::shorten;

const MOST_NAMED: usize = 10;
const REFUSAL: &str = "refusal";

/// The prompt that was the run's whole job never reached the lead. That stays the result until the lead hears more.
pub(crate) fn record_refusal(tx: &Tx, lead: &Agent, why: &str) -> Result<()> {
    tx.set_fact(lead.id, REFUSAL, &(tx.last_entry(lead.id)?, why))
}

fn standing_refusal(db: &Db, session: &Session) -> Result<Option<String>> {
    let lead = db.lead(&session.id)?.id;
    let Some((entry, why)) = db.fact::<(i64, String)>(lead, REFUSAL)? else { return Ok(None) };
    Ok((db.last_entry(lead)? == entry).then_some(why))
}

/// Failures win over what is only blocked, but both are told.
pub(crate) fn ending(team: &Team, session: &Session) -> Result<Ending> {
    let db = &team.store;
    let (mut failed, mut blocked) = (Vec::from_iter(standing_refusal(db, session)?), Vec::new());
    let elsewhere = if team.queue().is_some() { db.approvals_elsewhere(true)? } else { Vec::new() };
    for open in [db.open_approvals(Some(&session.id))?, elsewhere].concat() {
        let (id, summary) = (open.id, shorten(&open.summary, 600));
        blocked
            .push(format!("{} asks: {summary}\n  Answer with `keepon approve {id}` or `keepon deny {id}`", open.agent));
    }
    for row in db.queue_of(&session.id)? {
        if let Stage::Waiting { why, .. } = row.stage {
            blocked.push(format!("task {} cannot land: {why}", row.task));
        }
    }
    let undelivered = undelivered(team)?;
    if session.flags.team || db.has_teammates(&session.id)? {
        failed.extend(why_claiming_stopped(session));
        failed.extend(no_checkout(team)?);
        for task in [db.tasks_of(&session.id, Status::Failed)?, db.failed_elsewhere(&session.id)?].concat() {
            let why = shorten(task.notes.last().map_or("", String::as_str), 600);
            failed.push(format!("task {id} failed. {why}\n  Try again with `keepon task retry {id}`", id = task.id));
        }
        blocked.extend(left_over(db, session, blocked.is_empty() && failed.is_empty())?);
    }
    blocked.extend(undelivered);
    let exit = match (failed.is_empty(), blocked.is_empty()) {
        (false, _) => Exit::Failed,
        (true, false) => Exit::Blocked,
        (true, true) => Exit::Done,
    };
    Ok(Ending::new(exit, [some_of(failed), some_of(blocked)].concat().join("\n")))
}

/// The branches whose work has not reached the remote, or their pull requests.
pub(crate) fn undelivered(team: &Team) -> Result<Vec<String>> {
    let (remote, mut lines) = (&team.settings.team.remote, Vec::new());
    let why = |trouble: Option<&Retry>| trouble.map(|retry| format!(": {}", retry.why)).unwrap_or_default();
    for delivery in team.store.deliveries_of(&team.session)? {
        let branch = &delivery.branch;
        if team.store.tip(branch)?.is_some_and(|tip| delivery.is_unpushed(&tip)) {
            lines.push(format!("{branch} is not pushed to {remote}{}", why(delivery.push_trouble.as_ref())));
        } else if delivery.is_undescribed() {
            let state = if delivery.pull.is_some() { "is out of date" } else { "is not open" };
            lines.push(format!("the pull request for {branch} {state}{}", why(delivery.forge_trouble.as_ref())));
        }
    }
    Ok(lines)
}

/// Why a task is left that a teammate would have taken, had it had a clone.
fn no_checkout(team: &Team) -> Result<Option<String>> {
    let ready = team.store.next_for_each_need()?;
    let mut teammates = team.store.free_teammates(&team.session)?.into_iter();
    let why = teammates
        .find_map(|agent| team.why_benched(&agent).filter(|_| ready.iter().any(|task| can_take(&agent, task))));
    Ok(why.map(|why| format!("no checkout can be made for the tasks that are left: {why}")))
}

fn some_of(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_NAMED {
        let more = lines.split_off(MOST_NAMED).len();
        lines.push(format!("and {more} more; see `keepon report`"));
    }
    lines
}

/// The open tasks that nobody here can take. With `unexplained`, also those that only wait for others.
fn left_over(db: &Db, session: &Session, unexplained: bool) -> Result<Vec<String>> {
    let teammates = db.free_teammates(&session.id)?;
    let nobody_for = |task: &Task| !teammates.iter().any(|agent| can_take(agent, task));
    let mut lines = Vec::new();
    for task in db.ready_tasks(1000)?.iter().filter(|task| nobody_for(task)) {
        lines.push(match task.needs.is_empty() {
            true if unexplained => format!("task {} is ready, and there is no teammate to take it. Pass --workers N, or name `agents` in .team/config.json", task.id),
            true => continue,
            false => format!("task {} needs {}, and no free teammate has that", task.id, task.needs.join(", ")),
        });
    }
    for task in db.tasks_with(Status::InProgress, 1000)? {
        if unexplained || task.session.as_ref() != Some(&session.id) {
            let other = task.session.filter(|id| *id != session.id).map(|id| format!(" of session {id}"));
            let (owner, other) = (task.owner.unwrap_or_default(), other.unwrap_or_default());
            lines.push(format!("task {} is still held by {owner}{other}", task.id));
        }
    }
    if unexplained && lines.is_empty() {
        for task in db.tasks_with(Status::Pending, 1000)? {
            let dead_end = db.blockers(&task)?.into_iter().find(|blocker| blocker.status != Status::Pending);
            lines.extend(dead_end.map(|Task { id, status, .. }| {
                format!("task {} waits for {id}, which is {status}: `keepon task retry {id}`", task.id)
            }));
        }
        let pending = db.task_counts()?.get(&Status::Pending).copied().unwrap_or(0);
        lines.extend(
            (lines.is_empty() && pending > 0).then(|| format!("{pending} tasks are blocked; see `keepon task graph`")),
        );
    }
    Ok(lines)
}
