//! What only the person can move, and the command that moves it.

use std::collections::{HashMap, HashSet};

use keepon_store::{Approval, ApprovalKind, Db, Exit, Result, Stage, Status, Task};
use keepon_text::count_as;
use serde::Serialize;

use crate::host_state::HostState;
use crate::records::Records;
use crate::shell::argument;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waiting {
    pub what: String,
    /// The person types one of these.
    pub commands: Vec<String>,
}

pub(crate) fn list(db: &Db, records: &Records, status: HostState) -> Result<Vec<Waiting>> {
    let (questions, queue) = (db.open_approvals(Some(&records.session.id))?, db.queue_of(&records.session.id)?);
    let (questions, resume) =
        ([questions, db.approvals_elsewhere(false)?].concat(), records.session.kind.way_on(&records.session.id));
    let place = records.machine.as_ref().map(|machine| format!(", on {machine}")).unwrap_or_default();
    let then_resume = |what: String| Waiting { what: what + &place, commands: vec![resume.clone()] };
    let mut all: Vec<_> = questions.iter().map(question).chain(retries(records)).collect();
    // A running host moves its landing queue by itself, and the report shows that among the open tasks.
    if status == HostState::Running || records.hosts.iter().any(|host| host.status == HostState::Running) {
        return Ok(all);
    }
    let stuck =
        |task: &Task| Some(then_resume(format!("Task {} has not landed ({})", task.id, task.landing.as_ref()?)));
    let others = all.len();
    let is_asked_about =
        |task: &Task| queue.iter().any(|row| row.task == task.id && matches!(row.stage, Stage::Asking { .. }));
    all.extend(records.own_tasks(Status::InProgress).filter(|task| !is_asked_about(task)).filter_map(stuck));
    if all.len() == others && status != HostState::Ended(Exit::Done) {
        all.push(then_resume(match status {
            HostState::Ended(Exit::Limit) => {
                "The session goes on once you add a higher --max-cost, --max-steps or --max-time".into()
            }
            _ => "The session can go on from its last step".into(),
        }));
    }
    Ok(all)
}

fn question(Approval { id, agent, kind, summary, .. }: &Approval) -> Waiting {
    let what = match kind {
        ApprovalKind::Permission => format!("{agent} asks for permission: {summary}"),
        ApprovalKind::Landing => format!("{agent} asks to {summary}"),
        ApprovalKind::Plan => format!("{agent} has a plan: {summary}"),
    };
    Waiting { what, commands: vec![format!("keepon approve {id}"), format!("keepon deny {id}")] }
}

/// The session's failed tasks, and any failed or cancelled one that a pending task waits for.
fn retries(records: &Records) -> impl Iterator<Item = Waiting> {
    let mut held_up = HashMap::<_, usize>::new();
    for id in records.tasks.iter().filter(|task| task.status == Status::Pending).flat_map(|task| &task.blocked_by) {
        *held_up.entry(id).or_default() += 1;
    }
    let own: HashSet<_> = records.own_tasks(Status::Failed).map(|task| &task.id).collect();
    let given_up = records.tasks.iter().filter(|task| matches!(task.status, Status::Failed | Status::Cancelled));
    given_up.filter_map(move |Task { id, status, .. }| {
        let ended = if *status == Status::Failed { "failed" } else { "was cancelled" };
        let what = match held_up.get(id) {
            Some(&tasks) => format!("Task {id} {ended}, and {} for it", count_as(tasks, "task waits", "tasks wait")),
            None => own.contains(id).then(|| format!("Task {id} {ended}"))?,
        };
        Some(Waiting { what, commands: vec![format!("keepon task retry {}", argument(id))] })
    })
}
