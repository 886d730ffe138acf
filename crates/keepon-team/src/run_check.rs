//! `--check`, which sends the lead back to work before a run can end well.

use keepon_jobs::Spec;
use keepon_store::{Agent, Db, Halt, JobKind, NewJob, News, Result, Session};
use keepon_text::shorten;
use serde::{Deserialize, Serialize};

use crate::crew::Team;

const MAX_CHECK_ROUNDS: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
struct Checks {
    /// How many have been judged, which makes the next one's key.
    judged: u64,
    /// How often the lead has been sent back since a run last ended.
    rounds: u32,
    /// The command that passed last, and the session's steps then.
    passed: Option<(String, u64)>,
}

/// Whether `--check` has yet to pass on the work as it stands.
pub(crate) fn is_due(db: &Db, session: &Session) -> Result<bool> {
    let Some(command) = session.flags.check.clone() else { return Ok(false) };
    let checks: Checks = db.fact(db.lead(&session.id)?.id, "checks")?.unwrap_or_default();
    Ok(checks.passed != Some((command, session.meter.steps)))
}

pub(crate) async fn run(team: &Team, lead: &Agent) -> Result<(), Halt> {
    let (site, store, desk) = (&team.site, &team.site.store, team.site.project_desk());
    let Some(command) = site.flags.borrow().check.clone() else { return Ok(()) };
    let mut checks: Checks = store.fact(lead.id, "checks")?.unwrap_or_default();
    let spec = Spec { sandbox: site.standing_sandbox(&desk), ..site.command(&desk, &command) };
    let key = format!("check {} {} {command}", lead.id, checks.judged);
    let finished =
        site.jobs.verdict(lead, NewJob { key: &key, kind: JobKind::Check, command: &command, spec: &spec }).await?;
    let failure = (!finished.passed()).then(|| format!("check `{command}` failed:\n{}", finished.report(12_000)));
    let gives_up = failure.is_some() && checks.rounds >= MAX_CHECK_ROUNDS;
    checks.judged += 1;
    checks.rounds = if failure.is_none() || gives_up { 0 } else { checks.rounds + 1 };
    store.write(|tx| {
        checks.passed = finished.passed().then_some((command.clone(), tx.session(&lead.session)?.meter.steps));
        tx.set_fact(lead.id, "checks", &checks)?;
        match &failure {
            None => tx.note(lead, format!("the check passed: {command}")),
            Some(_) if gives_up => Ok(()),
            Some(failure) => tx
                .post(lead.id, &News::SentBack { text: format!("You are not done. The {failure}\nMend the cause.") })
                .map(drop),
        }
    })?;
    match failure.filter(|_| gives_up) {
        Some(failure) => {
            Err(Halt::failed(format!("after {MAX_CHECK_ROUNDS} rounds of mending, the {}", shorten(&failure, 3000))))
        }
        None => Ok(()),
    }
}
