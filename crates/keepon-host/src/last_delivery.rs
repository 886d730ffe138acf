//! A run that a limit or a failure ends still pushes what has landed. No agent moves, so no model is called.

use std::time::Duration;

use keepon_agent::Limits;
use keepon_store::{Ending, Halt};
use keepon_team::{Team, settle_landings};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::chores::{Chores, Ended};
use crate::verdict;

const PATIENCE_MS: i64 = 60_000;

/// Gives the ending back, with a line for each branch that is left behind.
pub(crate) async fn make(team: &Team, chores: &mut Chores, doorbell: &Notify, mut ending: Ending) -> Ending {
    chores.abort_all_but_the_queues();
    let session = match team.store.session(&team.session) {
        Ok(session) => session,
        Err(error) => return ending.and_then_failed(&error),
    };
    let time_left = Limits::new(&session.flags, &team.settings.limits)
        .max_time
        .map(|limit| limit - session.meter.at(session.kind, team.store.now()).elapsed);
    // The run has failed already, and the lines below say what came of this.
    let _ = timeout(duration(time_left.unwrap_or(PATIENCE_MS).min(PATIENCE_MS)), rounds(team, chores, doorbell)).await;
    let lines = match verdict::undelivered(team) {
        Ok(lines) => lines,
        Err(error) => return ending.and_then_failed(&error),
    };
    for line in lines {
        if !ending.why.contains(&line) {
            ending.why += &format!("\n{line}");
        }
    }
    ending
}

async fn rounds(team: &Team, chores: &mut Chores, doorbell: &Notify) -> Result<(), Halt> {
    let (Some(queue), store) = (team.queue(), &team.store) else { return Ok(()) };
    while store.session(&team.session)?.halt.is_none() {
        let acts =
            store.write(|tx| settle_landings(team, tx).and_then(|()| queue.round(tx, chores.is_branch_busy())))?;
        chores.follow(queue, acts);
        if !queue.deliveries.moves() && !chores.is_branch_busy() {
            break;
        }
        tokio::select! {
            (_, ended) = chores.next() => if !matches!(ended, Ended::Well) { break },
            () = doorbell.notified() => {}
            () = sleep(duration(queue.deliveries.due().map_or(PATIENCE_MS, |due| due - store.now()))) => {}
        }
    }
    Ok(())
}

fn duration(ms: i64) -> Duration {
    Duration::from_millis(ms.max(1).unsigned_abs())
}
