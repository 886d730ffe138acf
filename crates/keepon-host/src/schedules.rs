//! The clock's part: it puts due prompts into inboxes, and in `serve` makes a fresh agent for each firing.

use keepon_store::{Db, Kind, Millis, NewAgent, News, Profile, Result, Schedule, SessionKind, State, Tx};
use keepon_team::{Attendance, BRIEF, Team};

pub fn is_served(db: &Db) -> Result<bool> {
    if db.hosts_elsewhere()?.iter().any(|host| host.kind == SessionKind::Serve) {
        return Ok(true);
    }
    let Some(session) = db.newest_session(SessionKind::Serve)? else { return Ok(false) };
    Ok(db.host_of(&session.id)?.is_some())
}

/// Fires what is due, and returns when the next one is. One that has to wait its turn keeps its time, which is how
/// the times that it misses meanwhile collapse into one firing.
pub(crate) fn fire_due(team: &Team, tx: &Tx) -> Result<Option<Millis>> {
    let (mut schedules, mut times) = (tx.schedules(Some(&team.session))?, Vec::new());
    if team.attendance != Attendance::Headless {
        schedules.extend(tx.schedules(None)?);
    }
    for schedule in &schedules {
        // Firing wakes the host, whose next round sees the new time.
        match (schedule.next - tx.now_for(schedule.session.is_none())?, schedule.agent) {
            (left @ 1.., _) => times.push(tx.now + left),
            (_, Some(agent)) => tx.fire(&schedule.id, agent)?,
            _ if !would_fire(team, tx, schedule)? || !is_leased(team, tx, schedule)? => {}
            _ if team.attendance == Attendance::Standing => start_firing(tx, &team.session, schedule)?,
            _ => tx.fire(&schedule.id, tx.lead(&team.session)?.id)?,
        }
    }
    Ok(times.into_iter().min())
}

/// Whether this host is the one to fire a durable schedule that is due.
fn would_fire(team: &Team, db: &Db, schedule: &Schedule) -> Result<bool> {
    Ok(match team.attendance {
        Attendance::Standing => has_its_turn(db, &team.session, schedule)?,
        Attendance::Interactive => !is_served(db)?,
        Attendance::Headless => false,
    })
}

fn is_leased(team: &Team, tx: &Tx, schedule: &Schedule) -> Result<bool> {
    Ok(tx.hub()?.is_none() || tx.holds_schedule(&team.session, &schedule.id)? && tx.is_heard(&team.session)?)
}

/// Those that this host asks the hub for.
pub(crate) fn due_on_the_hub(team: &Team, tx: &Tx) -> Result<Vec<String>> {
    let (now, mut due) = (tx.shared_now()?, Vec::new());
    for schedule in tx.schedules(None)?.into_iter().take_while(|schedule| schedule.next <= now) {
        due.extend(would_fire(team, tx, &schedule)?.then_some(schedule.id));
    }
    Ok(due)
}

/// Firings take turns, but one that waits, as for a person or a job, holds up only its own schedule.
fn has_its_turn(db: &Db, session: &str, schedule: &Schedule) -> Result<bool> {
    let working = db.working_agents(session)?;
    for state in [State::Working, State::Waiting, State::Idle] {
        for firing in db.agents_in(session, state, Kind::Firing)? {
            let works = db.family(firing.id)?.iter().any(|member| working.contains(member));
            if works || firing.schedule.as_ref() == Some(&schedule.id) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Fires a durable schedule in this session, whether or not it is due.
pub fn fire_now(tx: &Tx, session: &str, id: &str) -> Result<()> {
    start_firing(tx, session, &tx.make_due(id)?)
}

fn start_firing(tx: &Tx, session: &str, schedule: &Schedule) -> Result<()> {
    let name = format!("{}.{}", schedule.id, tx.last_event()? + 1);
    let new = NewAgent { schedule: Some(&schedule.id), ..NewAgent::new(&name, Kind::Firing, Profile::default()) };
    let agent = tx.create_agent(session, &new)?;
    tx.set_fact(agent.id, BRIEF, &schedule.prompt)?;
    if let Some(answer) = &schedule.last_answer {
        tx.post_quietly(agent.id, &News::notice(format!("The last firing of this schedule ended with:\n{answer}")))?;
    }
    tx.fire(&schedule.id, agent.id)
}
