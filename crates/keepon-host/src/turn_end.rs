//! What follows when a model has finished its turn: hooks, answers, reminders, and the end of a subagent or a firing.

use keepon_agent::{last_text, text_of_turn};
use keepon_hooks::Event;
use keepon_store::{
    Agent, Db, Ending, EntryKind, Exit, Halt, Kind, LastAnswer, News, Output, Phase, Result, Trouble, Tx,
};
use keepon_team::{Attendance, BRIEF, Team, carry_on_for, end_review, reviewer_finished};
use keepon_tools::HookRun;

const MAX_REMINDERS: usize = 2;
const MAX_STOP_HOOK_ROUNDS: u32 = 8;
const SENT_BACK: &str = "sent back by hooks";
/// The newest entry when hooks last did.
const SENT_BACK_AT: &str = "sent back at";

pub(crate) async fn end_turn(team: &Team, agent: &Agent) -> Result<(), Halt> {
    let store = &team.store;
    if let Some(Trouble { why, limit }) = &agent.trouble
        && (agent.kind, team.attendance) == (Kind::Lead, Attendance::Headless)
    {
        // The turn stays open, so that `--continue` takes it up.
        store.write(|tx| tx.set_phase(agent.id, Phase::Open))?;
        return Err(Halt::End(Ending::new(
            if *limit { Exit::Limit } else { Exit::Failed },
            format!("the lead stopped: {why}"),
        )));
    }
    let objection = Box::pin(stop_hooks(team, agent)).await?;
    Ok(store.write(|tx| {
        tx.set_phase(agent.id, Phase::Idle)?;
        match (&agent.trouble, objection) {
            (Some(trouble), _) => stopped(team, tx, agent, &trouble.why),
            (None, Some((text, round))) => {
                tx.set_fact(agent.id, SENT_BACK, &round)?;
                tx.set_fact(agent.id, SENT_BACK_AT, &tx.last_entry(agent.id)?)?;
                tx.post(agent.id, &News::SentBack { text }).map(drop)
            }
            (None, None) => finished(team, tx, agent),
        }
    })?)
}

/// Whether the agent has only paused: news is there, or is sure to come.
fn has_more_coming(db: &Db, agent: &Agent) -> Result<bool> {
    Ok(db.has_waking_news(agent.id)? || db.awaited(agent)?.is_some())
}

/// What the hooks have against the agent's stopping, and how many times in a row that makes with no work between.
async fn stop_hooks(team: &Team, agent: &Agent) -> Result<Option<(String, u32)>, Halt> {
    let store = &team.store;
    let event = if agent.kind == Kind::Subagent { Event::SubagentStop } else { Event::Stop };
    if !team.hooks.has(event)
        || matches!(agent.kind, Kind::Teammate | Kind::Reviewer)
        || agent.trouble.is_some()
        || has_more_coming(store, agent)?
    {
        return Ok(None);
    }
    let (rounds, text) = (store.fact(agent.id, SENT_BACK)?.unwrap_or(0), last_text(store, agent.id)?);
    let key = format!("turn {} {}", agent.id, store.last_entry(agent.id)?);
    let payload = |context: &keepon_hooks::Context| match event {
        Event::Stop => context.stop(rounds > 0, &text),
        _ => context.subagent_stop(rounds > 0, &text, &agent.name, &agent.profile.role),
    };
    let outcome = team.hooks.run(HookRun { event, agent, key: &key, subject: &[&agent.profile.role] }, payload).await?;
    let objection = outcome.block.filter(|_| outcome.stop.is_none());
    let rounds = if rounds > 0 && has_worked(store, agent)? { 0 } else { rounds };
    if objection.is_some() && rounds >= MAX_STOP_HOOK_ROUNDS {
        store.write(|tx| {
            tx.note(agent, format!("a {event} hook still objects after {rounds} rounds, and is overruled"))
        })?;
        return Ok(None);
    }
    Ok(objection.map(|why| (format!("A hook says that you are not done:\n{why}"), rounds + 1)))
}

fn has_worked(db: &Db, agent: &Agent) -> Result<bool> {
    let Some(since) = db.fact::<i64>(agent.id, SENT_BACK_AT)? else { return Ok(false) };
    Ok(db.entries(agent.id, since + 1)?.iter().any(|entry| entry.kind == EntryKind::Result))
}

fn finished(team: &Team, tx: &Tx, agent: &Agent) -> Result<()> {
    tx.set_fact(agent.id, SENT_BACK, &0)?;
    let said =
        text_of_turn(tx, agent.id)?.unwrap_or_else(|| format!("({} ended its turn without a word.)", agent.name));
    tx.answer_requests(agent, &said)?;
    let is_paused = has_more_coming(tx, agent)?;
    match agent.kind {
        Kind::Reviewer => reviewer_finished(tx, agent, &said, is_paused),
        _ if is_paused => Ok(()),
        Kind::Lead | Kind::StandIn => Ok(()),
        Kind::Teammate => remind(team, tx, agent, &said),
        Kind::Subagent => retire(tx, agent, &Output::text(keepon_text::shorten(&said, 60_000))),
        Kind::Firing => {
            let has_schedule =
                tx.schedules(Some(&agent.session))?.iter().any(|schedule| schedule.agent == Some(agent.id));
            let has_teammate = tx.requests_of(agent.id)?.iter().any(|request| !request.tracked);
            if has_schedule || has_teammate { Ok(()) } else { retire(tx, agent, &Output::text(said)) }
        }
    }
}

fn remind(team: &Team, tx: &Tx, agent: &Agent, said: &str) -> Result<()> {
    let Some(task) = tx.held_task(agent.id)?.filter(|_| agent.dismiss_at.is_none()) else { return Ok(()) };
    if tx
        .schedules(Some(&agent.session))?
        .iter()
        .any(|schedule| schedule.agent == Some(agent.id) && !schedule.recurring)
    {
        return Ok(());
    }
    if tx.count_reminder(&task.id)? > MAX_REMINDERS {
        if carry_on_for(tx, agent, &task)? {
            return Ok(());
        }
        let why = format!("it stopped without completing the task, saying: {}", keepon_text::shorten(said, 2000));
        tx.post_quietly(
            agent.id,
            &News::TaskWithdrawn {
                id: task.id.clone(),
                text: "You did not complete it, so this attempt has failed.".into(),
            },
        )?;
        return tx.fail_attempt(&task, agent, &why, team.settings.team.max_attempts).map(drop);
    }
    let text = "You still hold this task. Finish it and call complete_task, or call update_task with status \"failed\" and a note.";
    tx.post(agent.id, &News::TaskReminder { id: task.id, text: text.into() }).map(drop)
}

/// A guard or a failure ended the turn. Whoever waits for the agent is told, and the rest of the session goes on.
fn stopped(team: &Team, tx: &Tx, agent: &Agent, why: &str) -> Result<()> {
    let text = format!("{} was stopped: {why}", agent.name);
    tx.note(agent, &text)?;
    tx.answer_requests(agent, &text)?;
    tx.post_quietly(agent.id, &News::notice(format!("Your last turn was stopped: {why}")))?;
    match (agent.kind, tx.held_task(agent.id)?) {
        (Kind::Teammate, Some(task)) => tx.fail_attempt(&task, agent, why, team.settings.team.max_attempts).map(drop),
        (Kind::Lead | Kind::Teammate, _) => Ok(()),
        (Kind::Reviewer, _) => end_review(tx, agent, why),
        (Kind::Subagent | Kind::Firing | Kind::StandIn, _) => retire(tx, agent, &Output::error(text)),
    }
}

/// A subagent's or a firing's one job is over.
fn retire(tx: &Tx, agent: &Agent, output: &Output) -> Result<()> {
    if let Some(call) = agent.parent_call {
        tx.answer(call, output)?;
    }
    if let Some(schedule) = agent.schedule.clone() {
        let (prompt, text) = (tx.fact(agent.id, BRIEF)?.unwrap_or_default(), keepon_text::shorten(&output.text, 8000));
        tx.set_last_answer(agent.id, &LastAnswer { schedule, prompt, time: tx.now, text, is_error: output.is_error })?;
    }
    for task in tx.held_tasks(agent.id)? {
        tx.release_task(&task, Some(agent), &format!("{} ended without completing it.", agent.name))?;
    }
    tx.quieten(agent.id)?;
    tx.dismiss(agent.id, "Not run: the agent had finished.")
}
