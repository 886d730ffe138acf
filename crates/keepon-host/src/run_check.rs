//! `--check`, which sends the lead back to work before a run can end well.

use keepon_commands::{Check, Record};
use keepon_store::{Agent, Db, Halt, News, Result, Session, Tx};
use keepon_team::Team;
use keepon_text::shorten;
use serde::{Deserialize, Serialize};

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

/// A reviewer's steps change nothing, so a check that passed before them still has.
pub(crate) fn outlast_the_review(tx: &Tx, lead: &Agent) -> Result<()> {
    let (mut checks, steps): (Checks, _) =
        (tx.fact(lead.id, "checks")?.unwrap_or_default(), tx.session(&lead.session)?.meter.steps);
    checks.passed = checks.passed.map(|(command, _)| (command, steps));
    tx.set_fact(lead.id, "checks", &checks)
}

pub(crate) async fn run(team: &Team, lead: &Agent) -> Result<(), Halt> {
    let (commands, store) = (&team.commands, &team.store);
    let Some(command) = team.flags()?.check else { return Ok(()) };
    let mut checks: Checks = store.fact(lead.id, "checks")?.unwrap_or_default();
    let (place, mode) = (&commands.folders.in_project(), commands.mode(&team.session)?);
    let record = Record::Job { owner: lead.into(), key: &format!("check {} {} {command}", lead.id, checks.judged) };
    let finished = commands.check(Check { command: &command, place, mode, is_setup: false }, record).await?;
    let failure = (!finished.passed()).then(|| format!("check `{command}` failed:\n{}", finished.report));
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
