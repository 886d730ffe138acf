//! One round of the host's duties, in one transaction: deadlines, shutdowns, schedules, claiming and the queue.
//! No model is called.

use keepon_queue::Act;
use keepon_store::{Agent, AgentId, Kind, Millis, News, Result, Session, State, Tx, millis};
use keepon_team::{Team, assign, attend_reviews, is_retired, settle_landings, take_up_leases, update_lead};

use crate::schedules;

pub(crate) struct Round {
    pub session: Session,
    /// Agents whose turns were cut, and whose loops must be dropped.
    pub cut: Vec<AgentId>,
    /// An agent that was asked to shut down is still in a step.
    pub dismissing: bool,
    /// When the next round is due, if nothing happens before.
    pub next: Option<Millis>,
    /// From before the queue's part of the round, whose outcome only the next round settles.
    pub board_version: i64,
    /// What the queue wants done, or under way.
    pub acts: Vec<Act>,
}

/// `is_branch_busy`: one of the queue's acts on the branch is under way.
pub(crate) fn round(team: &Team, tx: &Tx, is_branch_busy: bool) -> Result<Round> {
    let (id, session) = (&team.session, tx.session(&team.session)?);
    let (mut cut, mut times) = (Vec::new(), Vec::new());
    take_up_leases(team, tx)?;
    attend_reviews(team, tx)?;
    settle_landings(team, tx)?;
    // A subagent shuts down with its caller.
    for agent in tx.agents_to_stop(id)?.into_iter().filter(|agent| agent.parent.is_none() || agent.interrupted) {
        let family = tx.family(agent.id)?;
        match agent.dismiss_at.filter(|_| agent.parent.is_none()) {
            Some(deadline) if deadline <= tx.now => shut_down(tx, &agent, is_busy(tx, &agent)?)?,
            Some(_) if !is_busy(tx, &agent)? => shut_down(tx, &agent, false)?,
            _ if agent.interrupted => interrupt(tx, &agent)?,
            deadline => {
                times.extend(deadline);
                continue;
            }
        }
        cut.extend(family);
    }
    let dismissing = !times.is_empty();
    tx.expire_requests(id)?;
    times.extend(tx.next_request_deadline(id)?);
    times.extend(schedules::fire_due(team, tx)?);
    assign(team, tx, &session)?;
    let board_version = tx.board_version()?;
    let acts = team.queue().map(|queue| queue.round(tx, is_branch_busy)).transpose()?.unwrap_or_default();
    times.extend(team.queue().and_then(|queue| queue.deliveries.due()));
    update_lead(team, tx, &session)?;
    times.extend(shut_down_idle(tx, id, millis(team.settings.team.idle_timeout_s))?);
    Ok(Round { session, cut, dismissing, next: times.into_iter().min(), board_version, acts })
}

/// Whether the agent is in a step, a subagent of its is, or its task is on its way to the branch.
fn is_busy(tx: &Tx, agent: &Agent) -> Result<bool> {
    if let Some(task) = tx.held_task(agent.id)?
        && tx.queued(&task.id)?.is_some_and(|row| row.stage.moves())
    {
        return Ok(true);
    }
    let states = tx.family(agent.id)?.into_iter().map(|member| Ok(tx.agent(member)?.state));
    Ok(states.collect::<Result<Vec<_>>>()?.contains(&State::Working))
}

fn shut_down(tx: &Tx, agent: &Agent, forced: bool) -> Result<()> {
    let (overseer, mut text) = (tx.overseer(agent)?, format!("{} has shut down. A message revives it.", agent.name));
    tx.dismiss(agent.id, "Interrupted: you were shut down before this call finished.")?;
    if let Some(task) = tx.held_task(agent.id)? {
        tx.release_task(&task, Some(agent), &format!("{} was shut down while working on it.", agent.name))?;
        tx.post_quietly(
            agent.id,
            &News::TaskWithdrawn { id: task.id.clone(), text: "You were shut down, and no longer hold it.".into() },
        )?;
        text += &format!(" Task {} is pending again, with its work kept.", task.id);
    }
    let ack = News::ShutdownAck { from: agent.name.clone(), forced, text };
    // The lead did not ask for one that the roster dropped.
    if is_retired(tx, agent)? { tx.post_quietly(overseer.id, &ack) } else { tx.post(overseer.id, &ack).map(drop) }
}

fn interrupt(tx: &Tx, agent: &Agent) -> Result<()> {
    let why = "Interrupted by the person.";
    if let Some(call) = agent.parent_call {
        tx.answer(call, &keepon_store::Output::error(why))?;
        tx.quieten(agent.id)?;
        return tx.dismiss(agent.id, why);
    }
    tx.post_quietly(agent.id, &News::notice("The person interrupted your turn."))?;
    tx.note(agent, "interrupted")?;
    match agent.kind {
        Kind::Reviewer => tx.quieten(agent.id).and_then(|()| tx.dismiss(agent.id, why)),
        Kind::Firing | Kind::StandIn => tx.dismiss(agent.id, why),
        Kind::Lead | Kind::Teammate | Kind::Subagent => tx.cut_turn(agent.id, why),
    }
}

/// Returns when the next teammate's idle time is up.
fn shut_down_idle(tx: &Tx, session: &str, timeout: Millis) -> Result<Option<Millis>> {
    if tx.idle_since(session)?.is_some_and(|since| since + timeout <= tx.now) {
        for agent in
            tx.agents_in(session, State::Idle, Kind::Teammate)?.iter().filter(|agent| agent.since + timeout <= tx.now)
        {
            tx.set_state(agent.id, State::Shutdown, None)?;
        }
    }
    Ok(tx.idle_since(session)?.map(|since| since + timeout))
}
