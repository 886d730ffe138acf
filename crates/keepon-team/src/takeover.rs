//! Taking over the tasks of a session that has no host.

use keepon_store::{Agent, Error, Halt, News, Queued, Result, Slot, Status, Tx};

use crate::team::Team;

/// Stops the old owners' jobs, saves their work, and makes their tasks, or `only` that one, pending again. Those that
/// were handed in go on in the queue, with no model call. It does nothing if the session has a host after all.
pub async fn take_over(team: &Team, other: &str, only: Option<&str>) -> Result<(), Halt> {
    let store = &team.store;
    // Held throughout, so that the session cannot be resumed in the middle of this.
    let _lock = match store.lock_session(other) {
        Err(Error::Hosted { .. }) => return Ok(()),
        lock => lock?,
    };
    let (lead, is_chosen) = (store.lead(&team.session)?, |id: &str| only.is_none_or(|only| only == id));
    let is_in_use =
        |slot: &Slot| slot.task.as_deref().is_some_and(is_chosen) || slot.checking.is_some() && only.is_none();
    let has_checkouts = store.slots()?.iter().any(|slot| slot.session.as_deref() == Some(other) && is_in_use(slot));
    // Saving a clone takes git, even for a lead that works alone.
    let queue = match team.queue() {
        None if has_checkouts => Some(team.new_queue().await?),
        queue => queue.cloned(),
    };
    let rows = store.queue_of(other)?;
    if let Some(queue) = team.queue() {
        for row in rows.iter().filter(|row| is_chosen(&row.task) && row.is_handed_in()) {
            store.write(|tx| adopt(tx, row, &lead).and_then(|()| queue.take_up(tx, row)))?;
        }
    }
    for task in store.tasks_of(other, Status::InProgress)?.iter().filter(|task| is_chosen(&task.id)) {
        for member in task.holder.map(|holder| store.family(holder)).transpose()?.unwrap_or_default() {
            team.commands.jobs.stop_quietly(&store.live_jobs_of(&store.agent(member)?)?).await?;
        }
        store.write(|tx| {
            let Some(task) =
                tx.find_task(&task.id)?.filter(|now| now.holder == task.holder && now.status == task.status)
            else {
                return Ok(());
            };
            tx.note(&lead, format!("task {} is taken over from session {other}, which has no host", task.id))?;
            tx.release_task(&task, None, "Its session had no host, so another took it over.")
        })?;
    }
    if team.queue().is_none() {
        // With no queue here, a task that may have landed is done again, and then changes nothing.
        store
            .write(|tx| rows.iter().filter(|row| is_chosen(&row.task)).try_for_each(|row| tx.leave_queue(&row.task)))?;
    }
    match queue {
        Some(queue) => queue.clear_up_after(other, only).await,
        None => Ok(()),
    }
}

fn adopt(tx: &Tx, row: &Queued, lead: &Agent) -> Result<()> {
    if !tx.still_queued(row)? {
        return Ok(());
    }
    let (id, holder) = (&row.task, tx.task(&row.task)?.holder);
    tx.note(
        lead,
        format!("task {id} is taken over from session {}, which has no host, and goes on landing", row.session),
    )?;
    tx.free_holder(id)?;
    tx.adopt_queued(id, lead)?;
    let Some(holder) = holder else { return Ok(()) };
    tx.cut_turn(holder, &format!("Interrupted: another session has taken task {id} over."))?;
    let text = "Another session lands what you handed in. Do no more for it.".into();
    tx.post_quietly(holder, &News::TaskWithdrawn { id: id.clone(), text })
}
