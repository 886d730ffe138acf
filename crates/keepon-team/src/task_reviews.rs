//! Gives each task that the queue wants reviewed a reviewer, and the queue that reviewer's judgement.

use keepon_store::{Queued, Result, Stage, Task, Tx};
use keepon_text::shorten;

use crate::reviewer::{Commission, appoint, judgement_of};
use crate::team::Team;

/// Part of each round.
pub fn attend_reviews(team: &Team, tx: &Tx) -> Result<()> {
    let Some(queue) = team.queue() else { return Ok(()) };
    for row in tx.queue_of(&team.session)? {
        match row.stage {
            Stage::Reviewing { reviewer: None } => {
                let (task, review) = (tx.task(&row.task)?, tx.review(&row.task)?.unwrap_or_default());
                let (brief, diff) =
                    (brief(team, tx, &task, &row)?, row.work.clone().map(|work| (work, &review.findings)));
                let commission = Commission { task: Some(&task.id), brief, diff, rejections: &review.rejections };
                tx.set_stage(&task.id, &Stage::Reviewing { reviewer: Some(appoint(team, tx, &commission)?) })?;
            }
            Stage::Reviewing { reviewer: Some(reviewer) } => {
                judgement_of(tx, reviewer)?.map_or(Ok(()), |judgement| queue.take_judgement(tx, &row, judgement))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn brief(team: &Team, tx: &Tx, task: &Task, row: &Queued) -> Result<String> {
    let mut parts = vec![format!("Task {}: {}", task.id, task.subject), task.description.clone()];
    parts.extend(
        task.notes.iter().rev().take(10).rev().map(|note| format!("A note on the task: {}", shorten(note, 3000))),
    );
    let later: Vec<_> = tx.dependents(&task.id)?.into_iter().take(10).map(|later| later.subject).collect();
    parts.extend(
        (!later.is_empty())
            .then(|| format!("Other tasks will follow it, so it need not do these: {}", later.join("; "))),
    );
    let checks = task.check.iter().chain(&team.settings.team.check);
    parts.extend(checks.map(|check| {
        format!("You need not run this, since the task lands only if it passes after your review: {check}")
    }));
    parts.push(match row.result.as_deref().filter(|result| !result.trim().is_empty()) {
        Some(result) => format!("Its author says:\n{}", shorten(result, 16_000)),
        None => "Its author says nothing about it.".into(),
    });
    parts.retain(|part| !part.trim().is_empty());
    Ok(parts.join("\n\n"))
}
