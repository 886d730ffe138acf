//! Telling the lead what came of the team's tasks.

use std::fmt::Write;

use keepon_store::{Ended, News, Result, Session, Status, Tx};
use keepon_text::shorten;

use crate::assignment::why_claiming_stopped;
use crate::briefing::one_line;
use crate::leasing::project_moves;
use crate::team::Team;

/// An update names this many tasks with their results, and the rest by id.
const DETAILED_ENDINGS: usize = 40;

/// One update when a task has failed or the team has fallen quiet, with all that the lead has not heard.
pub fn update_lead(team: &Team, tx: &Tx, session: &Session) -> Result<()> {
    let (stopped, session) = (why_claiming_stopped(session), &session.id);
    if !tx.has_unheard(session, false)? {
        return Ok(());
    }
    let quiet = tx.team_is_quiet(session)? && !project_moves(team, tx)?;
    if !quiet && !tx.has_unheard(session, true)? {
        return Ok(());
    }
    let mut text = endings(tx.take_unheard(session)?);
    let counts: Vec<_> = tx
        .task_counts()?
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(status, count)| format!("{count} {status}"))
        .collect();
    let state = if quiet { "No teammate has anything left that it can take." } else { "The team works on." };
    let _ = write!(text, "The board: {}. {}", counts.join(", "), stopped.as_deref().unwrap_or(state));
    tx.post(tx.lead(session)?.id, &News::TeamUpdate { text }).map(drop)
}

fn endings(mut ended: Vec<Ended>) -> String {
    ended.sort_by_key(|task| task.status == Status::Completed);
    let rest = ended.split_off(ended.len().min(DETAILED_ENDINGS));
    let mut text: String = ended
        .iter()
        .map(|task| format!("{} {} ({}): {}\n", task.id, task.status, task.owner, one_line(&task.text)))
        .collect();
    if !rest.is_empty() {
        let ids: Vec<_> = rest.iter().map(|task| format!("{} {}", task.id, task.status)).collect();
        let _ = writeln!(text, "Also: {}", shorten(&ids.join(", "), 20_000));
    }
    if ended.iter().any(|task| task.status == Status::Failed) {
        text += "What depends on a failed task waits. Mend its cause and set it pending with update_task, or do it yourself.\n";
    }
    text
}
