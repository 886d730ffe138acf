//! `Notification` hooks: how a person who is not watching hears of questions, failures, limits and endings.

use keepon_hooks::Event as Hook;
use keepon_store::{Event, Exit, Halt, Logged, Status, Verdict};
use keepon_team::{Attendance, Team};
use keepon_tools::HookRun;

/// The notification's type, which matchers match, and its message.
pub(crate) fn notification(team: &Team, logged: &Logged) -> Option<(&'static str, String)> {
    Some(match &logged.event {
        Event::Approval { id, summary, verdict: Verdict::Pending, .. } => (
            "permission_prompt",
            format!("{} asks: {summary}\nAnswer with `keepon approve {id}` or `keepon deny {id}`.", logged.agent),
        ),
        Event::Task { id, status: Status::Failed, detail, .. } => {
            ("task_failed", format!("Task {id} failed: {}", detail.as_deref().unwrap_or_default()))
        }
        Event::Paused { reason } => ("limit_reached", reason.clone()),
        Event::Result { status, reason, session, .. } => {
            let kind = match status {
                Exit::Limit => "limit_reached",
                Exit::Failed => "run_failed",
                // The person has closed the view.
                _ if team.attendance == Attendance::Interactive => return None,
                Exit::Done => {
                    return Some(("run_done", format!("The run is done. See `keepon report --session {session}`.")));
                }
                Exit::Blocked => "run_blocked",
                Exit::Interrupted | Exit::Stopped => "run_stopped",
            };
            let way_on = if team.attendance == Attendance::Standing {
                "serve".into()
            } else {
                format!("run --resume {session}")
            };
            (kind, format!("{reason}\nTo go on: keepon {way_on}"))
        }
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
        for (id, (kind, message)) in events.iter().filter_map(|logged| Some((logged.id, notification(team, logged)?))) {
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
