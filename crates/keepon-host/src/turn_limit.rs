//! A role's `maxTurns`: how many replies a subagent may give in all, and a teammate each time that it is woken.

use keepon_agent::last_text;
use keepon_store::{Agent, EntryKind, Kind, Phase, Result, Store, Trouble};
use keepon_text::count;

/// The fact that holds the agent's newest entry from before its turn.
const BEGAN: &str = "turn began";

pub(crate) fn enforce(store: &Store, agent: &Agent, most: usize) -> Result<()> {
    let began = store.fact(agent.id, BEGAN)?.unwrap_or(0);
    if agent.phase == Phase::Idle && agent.kind == Kind::Teammate {
        return store.write(|tx| tx.set_fact(agent.id, BEGAN, &tx.last_entry(agent.id)?));
    }
    if agent.phase != Phase::Open || !store.pending_calls(agent.id)?.is_empty() {
        return Ok(());
    }
    if store.entries(agent.id, began + 1)?.iter().filter(|entry| entry.kind == EntryKind::Reply).count() < most {
        return Ok(());
    }
    let said = keepon_text::shorten(&last_text(store, agent.id)?, 8000);
    let said = if said.is_empty() { said } else { format!(". Its last words: {said}") };
    let why = format!("it used the {} that `maxTurns` of its role allows, and is not done{said}", count(most, "turn"));
    store.write(|tx| tx.abandon_turn(agent.id, &Trouble { why, limit: true }))
}
