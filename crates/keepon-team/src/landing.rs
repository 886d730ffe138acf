//! What the queue has decided, turned into the state of the board and into answers for the agents.

use keepon_queue::Queue;
use keepon_store::{Agent, Cause, PendingCall, Queued, Refusal, Result, SlotStage, Stage, Task, Tx};
use keepon_text::shorten;
use serde_json::json;

use crate::task_end::{COMPLETE_TASK, Completion, MEND_IT};
use crate::team::Team;

const MEND_THE_TIP: &str = "Mend it if you can, then call complete_task again. If you cannot, do not fail the task: end \
                            your turn, and it will wait until the branch is mended.";

/// Part of each round.
pub fn settle_landings(team: &Team, tx: &Tx) -> Result<()> {
    let Some(queue) = team.queue() else { return Ok(()) };
    let rows = |wanted: fn(&Stage) -> bool| {
        tx.queue_of(&team.session).map(|rows| rows.into_iter().filter(move |row| wanted(&row.stage)))
    };
    for row in rows(|stage| matches!(stage, Stage::Landed { .. } | Stage::Refused { .. }))? {
        settle(team, queue, tx, &row)?;
    }
    // Afterwards, since a refusal may have turned into a wait.
    rows(|stage| matches!(stage, Stage::Waiting { .. } | Stage::Asking { .. }))?
        .try_for_each(|row| settle(team, queue, tx, &row))
}

fn settle(team: &Team, queue: &Queue, tx: &Tx, row: &Queued) -> Result<()> {
    let task = tx.task(&row.task)?;
    let holder = task.holder.map(|holder| tx.agent(holder)).transpose()?;
    let call = holder.as_ref().map(|holder| open_call(tx, holder)).transpose()?.flatten();
    let completion =
        holder.as_ref().map(|agent| Completion { tx, agent, task: &task, call: call.as_ref().map(|call| call.id) });
    match (&row.stage, completion) {
        (Stage::Landed { commit, proof, keeps_branch }, completion) => {
            let ready = tx.complete_landed(row, commit.as_deref(), proof)?;
            tx.set_branch(&task.id, task.branch.as_deref().filter(|_| *keeps_branch))?;
            close_clone(tx, &task)?;
            completion.map_or(Ok(()), |completion| completion.accept(&how_it_landed(row, commit.as_deref()), &ready))
        }
        (Stage::Refused { refusal }, Some(completion)) => {
            refuse(team, queue, row, refusal, &completion, call.as_ref().is_some_and(PendingCall::is_the_hosts))
        }
        (Stage::Refused { refusal: Refusal { cause: Cause::Tip { tip }, .. } }, None) => {
            queue.wait_for_the_tip(tx, row, tip)
        }
        (Stage::Refused { refusal }, None) => {
            let note = format!("It waited to land, and was then refused. {}", shorten(&refusal.text, 3000));
            tx.release_task(&task, Some(&tx.agent(row.author)?), &note)
        }
        (Stage::Waiting { why, .. }, Some(completion)) if row.work.is_some() => {
            leave_waiting(&completion, &format!("the person: {why}"))
        }
        (Stage::Asking { .. }, Some(completion)) => leave_waiting(&completion, "the person's approval"),
        _ => Ok(()),
    }
}

fn leave_waiting(completion: &Completion, awaited: &str) -> Result<()> {
    let Completion { tx, task, .. } = completion;
    tx.free_holder(&task.id)?;
    close_clone(tx, task)?;
    completion.end(format!(
        "Task {} is handed in, and waits for {awaited}. It lands by itself then; do no more for it.",
        task.id
    ))
}

fn open_call(tx: &Tx, holder: &Agent) -> Result<Option<PendingCall>> {
    Ok(tx.pending_calls(holder.id)?.into_iter().find(|call| call.call.name == COMPLETE_TASK && call.output.is_none()))
}

/// All the work is in the person's repository, so the clone has nothing to be saved.
fn close_clone(tx: &Tx, task: &Task) -> Result<()> {
    let open = tx.slot_with(&task.id)?.filter(|slot| slot.stage != SlotStage::Worktree);
    open.map_or(Ok(()), |slot| tx.set_slot_stage(slot.number, &SlotStage::Closed))
}

fn how_it_landed(row: &Queued, commit: Option<&str>) -> String {
    let how = match commit {
        Some(commit) => format!(" It landed on {} as {commit:.10}.", row.branch),
        None => " It changed no file, so nothing was committed.".into(),
    };
    how + &keepon_queue::left_out(&row.left_out).map(|text| format!(" {text}")).unwrap_or_default()
}

/// Where the attempt would fail for a fault that the tip has too, the task waits instead.
fn refuse(
    team: &Team,
    queue: &Queue,
    row: &Queued,
    refusal: &Refusal,
    completion: &Completion,
    has_given_up: bool,
) -> Result<()> {
    let (tx, left, max_attempts) = (completion.tx, completion.count_refusal()?, team.settings.team.max_attempts);
    match &refusal.cause {
        Cause::Tip { tip } if left == Some(0) || has_given_up => queue.wait_for_the_tip(tx, row, tip),
        Cause::Tip { .. } => {
            tx.set_stage(&row.task, &Stage::Returned)?;
            completion.refuse(&refusal.text, MEND_THE_TIP, left, max_attempts)
        }
        Cause::Conflict | Cause::Work | Cause::Review => {
            tx.leave_queue(&row.task)?;
            completion.refuse(&refusal.text, MEND_IT, left, max_attempts)
        }
    }
}

/// Where a broken branch is all that refused a task, an agent that stops trying must not fail it. Makes the call
/// again in its name, so that the task waits or lands. Returns whether that was the case.
pub fn carry_on_for(tx: &Tx, agent: &Agent, task: &Task) -> Result<bool> {
    let Some(row) = tx.queued(&task.id)?.filter(|row| row.stage == Stage::Returned) else { return Ok(false) };
    // Only once, even if a hook keeps the call from running.
    tx.leave_queue(&task.id)?;
    tx.call_for(agent.id, COMPLETE_TASK, json!({"id": task.id, "result": row.result})).map(|()| true)
}
