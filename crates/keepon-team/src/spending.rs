//! What one task may cost, and which model works on it.

use keepon_store::{Agent, Kind, News, Phase, Result, Status};

use crate::reviewer::end_review;
use crate::team::Team;

/// The model of an agent that has none of its own. `None` is the session's.
pub fn model_of(team: &Team, agent: &Agent) -> Result<Option<String>> {
    let (store, settings) = (&team.store, &team.settings.team);
    match (&settings.model, agent.kind, agent.parent) {
        (None, ..) => Ok(None),
        (_, _, Some(caller)) => model_of(team, &store.agent(caller)?),
        (Some(cheap), Kind::Teammate, _) => {
            let is_the_last = |attempts: u32| attempts > 0 && attempts.saturating_add(1) >= settings.max_attempts;
            Ok((!store.held_task(agent.id)?.is_some_and(|task| is_the_last(task.attempts))).then(|| cheap.clone()))
        }
        _ => Ok(None),
    }
}

/// Runs before each of an agent's decisions. The calls of a reply that is paid for still run, so it may yet land.
pub fn enforce_task_cost(team: &Team, agent: &Agent) -> Result<()> {
    let (store, Some(limit)) = (&team.store, team.settings.limits.max_task_cost) else { return Ok(()) };
    let Some(task) = store.task_of(agent)?.map(|id| store.task(&id)).transpose()? else { return Ok(()) };
    let is_to_ask = agent.phase == Phase::Open || agent.phase == Phase::Idle && store.has_waking_news(agent.id)?;
    if task.spent < limit
        || task.status != Status::InProgress
        || !is_to_ask
        || !store.pending_calls(agent.id)?.is_empty()
    {
        return Ok(());
    }
    let why = format!(
        "It has cost {}, and `limits.max_task_cost` is ${limit}. Its work is kept.",
        keepon_text::dollars(task.spent)
    );
    store.write(|tx| {
        let task = tx.task(&task.id)?;
        if task.status != Status::InProgress {
            return Ok(());
        }
        // A teammate need not be woken to hear of it. A lead must decide how to go on.
        let teammate = task.holder.map(|id| tx.agent(id)).transpose()?.filter(|holder| holder.kind == Kind::Teammate);
        tx.give_up(&task.id, Status::Failed, teammate.as_ref(), Some(&why))?;
        if let Some(teammate) = teammate {
            tx.cut_turn(teammate.id, &format!("Interrupted: task {} has failed.", task.id))?;
            tx.request_stop_of_jobs(teammate.id, true)?;
            tx.post_quietly(teammate.id, &News::TaskWithdrawn { id: task.id, text: why.clone() })?;
        }
        if agent.kind == Kind::Reviewer { end_review(tx, agent, &why) } else { Ok(()) }
    })
}
