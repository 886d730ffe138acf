//! Taking over the tasks of a session that has no host.

use keepon_store::{Error, Halt, Status};

use crate::crew::Team;
use crate::git::{Git, Setback};
use crate::worktrees::{put_away, stop_jobs_of};

/// Stops the old owners' jobs, saves their work, and makes their tasks, or `only` that one, pending again.
/// It does nothing if the session has a host after all.
pub(crate) async fn take_over(team: &Team, other: &str, only: Option<&str>) -> Result<(), Halt> {
    let (site, store) = (&team.site, &team.site.store);
    // Held throughout, so that the session cannot be resumed in the middle of this.
    let _lock = match store.lock_session(other) {
        Err(Error::Hosted { .. }) => return Ok(()),
        lock => lock?,
    };
    let (lead, is_chosen) = (store.lead(&team.session)?, |id: &str| only.is_none_or(|only| only == id));
    for task in store.tasks_of(other, Status::InProgress)?.iter().filter(|task| is_chosen(&task.id)) {
        if let Some(holder) = task.holder {
            stop_jobs_of(site, &store.agent(holder)?).await?;
        }
        store.write(|tx| {
            let Some(task) = tx.find_task(&task.id)?.filter(|now| now.holder == task.holder) else { return Ok(()) };
            tx.note(&lead, format!("task {} is taken over from session {other}, which has no host", task.id))?;
            tx.release_task(&task, None, "Its session had no host, so another took it over.")
        })?;
    }
    for slot in store.slots()?.into_iter().filter(|slot| slot.session.as_deref() == Some(other)) {
        let (Some(task), Some(owner)) = (slot.task.filter(|task| is_chosen(task)), slot.agent) else { continue };
        let save = async |session: &str| {
            put_away(&Git::new(site, &lead, session, slot.number)?, &store.agent(owner)?, &task).await
        };
        match save(other).await {
            // The branch that the old session landed on may be gone.
            Err(Setback::Failed(_)) => save(&team.session).await,
            saved => saved,
        }
        .map_err(Setback::into_halt)?;
    }
    Ok(())
}
