//! `run --review`: before a run can end well, a reviewer judges its outcome against the person's prompts.

use keepon_agent::last_text;
use keepon_git::step::Work;
use keepon_queue::ReviewMaterial;
use keepon_store::{Agent, AgentId, Db, Halt, Judgement, News, Result, Session, Status};
use keepon_team::{Attendance, Commission, Team, appoint, judgement_of};
use keepon_text::shorten;
use serde::{Deserialize, Serialize};

use crate::{run_check, run_result};

const FACT: &str = "review of the run";
const MAX_ROUNDS: u32 = 3;
const PROMPT_BYTES: usize = 60_000;

/// Stored in this JSON shape. A moment is the lead's last entry then.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The project folder before the lead began.
    start: Option<Work>,
    /// Who judges it now, and as of which moment.
    reviewer: Option<(AgentId, i64)>,
    rejections: Vec<String>,
    /// How often the lead has been sent back since a run last ended.
    rounds: u32,
    /// The moment that needs no further review.
    settled: i64,
}

fn state(db: &Db, lead: AgentId) -> Result<State> {
    Ok(db.fact(lead, FACT)?.unwrap_or_default())
}

/// Notes the project folder as it is, so that the person's own uncommitted changes are not taken for the lead's.
pub(crate) async fn note_the_start(team: &Team, lead: &Agent) -> Result<(), Halt> {
    let (store, flags) = (&team.store, team.flags()?);
    if !flags.review || !flags.led || team.attendance != Attendance::Headless || store.last_entry(lead.id)? > 0 {
        return Ok(());
    }
    let Some(queue) = team.queue_for_review().await? else { return Ok(()) };
    let start = queue.review_material().snapshot(None).await?.ok().map(|(work, _)| work);
    Ok(store.write(|tx| tx.set_fact(lead.id, FACT, &State { start, ..State::default() }))?)
}

pub(crate) fn is_due(db: &Db, session: &Session) -> Result<bool> {
    if !session.flags.review || !session.flags.led {
        return Ok(false);
    }
    let lead = db.lead(&session.id)?.id;
    Ok(state(db, lead)?.settled != db.last_entry(lead)?)
}

/// Whether a reviewer has been appointed whose judgement is yet to be acted on.
pub(crate) fn has_a_reviewer(db: &Db, session: &Session) -> Result<bool> {
    Ok(session.flags.review && state(db, db.lead(&session.id)?.id)?.reviewer.is_some())
}

/// Nothing else can move: appoints a reviewer, or acts on the judgement of the one that has ended.
pub(crate) async fn advance(team: &Team) -> Result<(), Halt> {
    let lead = team.store.lead(&team.session)?;
    let mut state = state(&team.store, lead.id)?;
    match state.reviewer.take() {
        Some((reviewer, moment)) => conclude(team, &lead, state, reviewer, moment),
        None => begin(team, &lead, state).await,
    }
}

async fn begin(team: &Team, lead: &Agent, mut state: State) -> Result<(), Halt> {
    let (store, queue) = (&team.store, team.queue_for_review().await?);
    let (moment, done) = (store.last_entry(lead.id)?, store.tasks_of(&team.session, Status::Completed)?);
    let (landed, mut diff): (Vec<_>, _) = (done.into_iter().filter_map(|task| task.commit).collect(), None);
    if let Some(material) = queue.as_ref().map(|queue| queue.review_material())
        && let Ok((now, commits)) = material.snapshot(state.start.as_ref().map(|start| start.base.clone())).await?
    {
        let is_all_reviewed = !landed.is_empty() && commits.iter().all(|commit| landed.contains(commit));
        if is_all_reviewed && is_untouched(&material, state.start.as_ref(), &now).await? {
            return Ok(store.write(|tx| tx.set_fact(lead.id, FACT, &State { settled: moment, ..state }))?);
        }
        let work = Work { base: state.start.as_ref().map_or(now.base, |start| start.head.id.clone()), head: now.head };
        diff = material.examine(work.clone()).await?.ok().map(|findings| (work, findings));
    }
    Ok(store.write(|tx| {
        let diff = diff.as_ref().map(|(work, findings)| (work.clone(), findings));
        let commission = Commission { task: None, brief: brief(tx, lead)?, diff, rejections: &state.rejections };
        state.reviewer = Some((appoint(team, tx, &commission)?, moment));
        tx.set_fact(lead.id, FACT, &state)
    })?)
}

/// Whether the same is uncommitted in the project folder as at the start.
async fn is_untouched(material: &ReviewMaterial<'_>, start: Option<&Work>, now: &Work) -> Result<bool, Halt> {
    let Ok(now) = material.examine(now.clone()).await? else { return Ok(false) };
    Ok(match start {
        Some(start) => material.examine(start.clone()).await?.is_ok_and(|start| start.digest == now.digest),
        None => now.files.is_empty(),
    })
}

fn brief(db: &Db, lead: &Agent) -> Result<String> {
    let prompts = db.prompts(lead.id)?;
    let share = (PROMPT_BYTES / prompts.len().max(1)).max(500);
    let mut parts: Vec<_> =
        prompts.iter().map(|prompt| format!("The person asked:\n{}", shorten(prompt, share))).collect();
    parts.push(format!("The agent has stopped, and says:\n{}", shorten(&last_text(db, lead.id)?, 16_000)));
    let result = run_result::standing(db, &lead.session)?;
    parts.extend(result.map(|result| format!("Its result:\n{}", shorten(&result.to_string(), 60_000))));
    parts.push(
        "Judge whether the person has what they asked for. Where that was an answer, those words are the work. To give up \
         is not to have done it, however honestly."
            .into(),
    );
    parts.extend(db.flags(&lead.session)?.check.map(|check| format!("This has passed: {check}")));
    Ok(parts.join("\n\n"))
}

fn conclude(team: &Team, lead: &Agent, mut state: State, reviewer: AgentId, moment: i64) -> Result<(), Halt> {
    let failure = team.store.write(|tx| {
        let judgement = judgement_of(tx, reviewer)?.unwrap_or(Judgement::Missing { why: "it did not finish".into() });
        let rounds = std::mem::take(&mut state.rounds);
        let failure = match &judgement {
            Judgement::Approved { .. } => {
                state.settled = moment;
                if tx.last_entry(lead.id)? == moment {
                    run_check::outlast_the_review(tx, lead)?;
                }
                None
            }
            Judgement::Rejected { feedback } if rounds < MAX_ROUNDS => {
                let text = format!("You are not done. A reviewer has judged your work against what the person asked:\n{feedback}\nMend it, or say why that is wrong or cannot be done.");
                tx.post(lead.id, &News::SentBack { text })?;
                state.rejections.push(feedback.clone());
                state.rounds = rounds + 1;
                None
            }
            Judgement::Rejected { feedback } => {
                Some(format!("after {MAX_ROUNDS} rounds of mending, the reviewer still rejects the work: {}", shorten(feedback, 3000)))
            }
            Judgement::Missing { why } => Some(format!("the work is not approved, since the reviewer gave no verdict: {why}")),
        };
        tx.set_fact(lead.id, FACT, &state).map(|()| failure)
    })?;
    failure.map_or(Ok(()), |why| Err(Halt::failed(why)))
}
