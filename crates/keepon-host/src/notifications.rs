//! `Notification` hooks: how a person who is not watching hears of questions, failures and limits.

use keepon_hooks::Event as Hook;
use keepon_store::{Event, Exit, Halt, Logged, Status, Verdict};
use keepon_team::Team;
use keepon_tools::HookRun;

/// The notification's type, which matchers match, and its message.
fn notification(logged: &Logged) -> Option<(&'static str, String)> {
    Some(match &logged.event {
        Event::Approval { id, summary, verdict: Verdict::Pending, .. } => (
            "permission_prompt",
            format!("{} asks: {summary}\nAnswer with `keepon approve {id}` or `keepon deny {id}`.", logged.agent),
        ),
        Event::Task { id, status: Status::Failed, detail, .. } => {
            ("task_failed", format!("Task {id} failed: {}", detail.as_deref().unwrap_or_default()))
        }
        Event::Paused { reason } | Event::Result { status: Exit::Limit, reason, .. } => {
            ("limit_reached", reason.clone())
        }
        Event::Result { status: Exit::Failed, reason, .. } => ("run_failed", reason.clone()),
        _ => return None,
    })
}

/// Runs the hooks for each event that they have not been run for. A hook's key is its event, so a kill repeats none.
pub(crate) async fn notify(team: &Team) -> Result<(), Halt> {
    let store = &team.store;
    let lead = store.lead(&team.session)?;
    loop {
        let events = store.events(&team.session, store.fact(lead.id, "notified")?.unwrap_or(0), 500)?;
        let Some(last) = events.last() else { return Ok(()) };
        for (id, (kind, message)) in events.iter().filter_map(|logged| Some((logged.id, notification(logged)?))) {
            let run =
                HookRun { event: Hook::Notification, agent: &lead, key: &format!("event {id}"), subject: &[kind] };
            team.hooks.run(run, |context| context.notification(kind, &message)).await?;
        }
        store.write(|tx| tx.set_fact(lead.id, "notified", &last.id))?;
    }
}

pub(crate) fn are_due(team: &Team) -> keepon_store::Result<bool> {
    let store = &team.store;
    let notified = store.fact(store.lead(&team.session)?.id, "notified")?.unwrap_or(0);
    Ok(!store.events(&team.session, notified, 1)?.is_empty())
}
