//! A reviewer's life: it is appointed for one diff, gets its checkout and its request, and ends with a judgement.

use keepon_git::step::Work;
use keepon_queue::flags_and_holds;
use keepon_review::Findings;
use keepon_store::{Agent, AgentId, Db, Halt, Judgement, Kind, NewAgent, News, Profile, Result, Tx};
use keepon_text::shorten;
use serde::{Deserialize, Serialize};

use crate::briefing::BRIEF;
use crate::team::Team;

const PENDING: &str = "pending_review";
const JUDGEMENT: &str = "judgement";
const REMINDERS: &str = "reminders";
const MAX_REMINDERS: u32 = 2;
const MOST_FILES: usize = 500;
/// No tool that acts outside its checkout.
const TOOLS: [&str; 10] = [
    "bash",
    "job_output",
    "kill_job",
    "read_file",
    "write_file",
    "edit_file",
    "glob",
    "grep",
    "load_skill",
    "web_fetch",
];

/// What a reviewer is to judge.
pub struct Commission<'a> {
    /// `None` for the outcome of a whole run.
    pub task: Option<&'a str>,
    /// What was asked for, and what its author says.
    pub brief: String,
    /// Without it, the reviewer can only read the project folder.
    pub diff: Option<(Work, &'a Findings)>,
    pub rejections: &'a [String],
}

/// What a reviewer has yet to be given. Stored in this JSON shape.
#[derive(Serialize, Deserialize)]
struct PendingReview {
    task: Option<String>,
    work: Option<Work>,
    has_checkout: bool,
    is_sent: bool,
}

pub fn appoint(team: &Team, tx: &Tx, commission: &Commission) -> Result<AgentId> {
    let (settings, Commission { task, diff, .. }) = (&team.settings.team, commission);
    let role = settings.review.role().and_then(|name| team.roles.library.role(name));
    let own = role.map(|role| team.flags().map(|flags| team.roles.profile(&flags, role))).transpose()?;
    let own = own.unwrap_or_else(|| Profile { role: "reviewer".into(), ..Profile::default() });
    let is_allowed = |tool: &String| own.tools.as_ref().is_none_or(|tools| tools.contains(tool));
    let has_checkout = diff.is_some() && settings.worktrees;
    let profile = Profile {
        tools: Some(TOOLS.map(String::from).into_iter().filter(is_allowed).collect()),
        model: settings.review_model.clone().or(own.model.clone()),
        read_only: own.read_only || !has_checkout,
        ..own
    };
    let name = free_name(tx, &team.session, task.unwrap_or("outcome"))?;
    let reviewer = tx.create_agent(&team.session, &NewAgent::new(&name, Kind::Reviewer, profile))?.id;
    let work = diff.as_ref().map(|(work, _)| work.clone());
    tx.set_fact(reviewer, PENDING, &PendingReview { task: task.map(Into::into), work, has_checkout, is_sent: false })?;
    tx.set_fact(reviewer, BRIEF, &brief(commission, has_checkout))?;
    task.map_or(Ok(()), |task| tx.begin_stint(task, reviewer))?;
    tx.wake(reviewer).map(|()| reviewer)
}

/// No teammate's name has a dot.
fn free_name(db: &Db, session: &str, subject: &str) -> Result<String> {
    let (mut name, mut number) = (format!("review.{subject}"), 1);
    while db.find_agent(session, &name)?.is_some() {
        number += 1;
        name = format!("review.{subject}.{number}");
    }
    Ok(name)
}

/// All of the request but the diff. A compaction restates it.
fn brief(Commission { brief, diff, rejections, .. }: &Commission, has_checkout: bool) -> String {
    let mut parts = vec![brief.clone()];
    let earlier = rejections.iter().rev().take(5).rev();
    parts.extend(earlier.map(|said| {
        format!("An earlier version was rejected. See that this is mended or answered:\n{}", shorten(said, 4000))
    }));
    parts.push(match has_checkout {
        true => {
            "Your working folder is a checkout of the work. Run what you need there; nothing that you change is kept."
                .into()
        }
        false => "Your working folder is the person's own, with the work in it. You can only read there.".into(),
    });
    if let Some((Work { base, head }, findings)) = diff {
        let flags = flags_and_holds(findings);
        parts.extend(
            (!flags.is_empty())
                .then(|| format!("keepon has flagged these. Each may have a good reason; find out:{flags}")),
        );
        let files: String = findings.files.iter().take(MOST_FILES).map(|file| format!("\n- {file}")).collect();
        let more = if findings.files.len() > MOST_FILES { "\n- and more, which `--stat` lists" } else { "" };
        let (size, head) = (findings.size_in_words(), &head.id);
        parts.push(format!(
            "The code before it is {base:.12}, and the diff is `git diff {base:.12} {head:.12}`: {size}{files}{more}"
        ));
    }
    parts.join("\n\n")
}

/// Runs before each of a reviewer's decisions. A diff of more than `most` bytes is left for it to read file by file.
pub async fn prepare_reviewer(team: &Team, agent: &Agent, most: usize) -> Result<(), Halt> {
    let store = &team.store;
    let Some(pending) = store.fact::<PendingReview>(agent.id, PENDING)?.filter(|_| !agent.dismissed) else {
        return Ok(());
    };
    let source = match &pending.work {
        Some(work) => Some((work, team.queue_for_review().await?)),
        None => None,
    };
    if let Some((work, queue)) = source.as_ref().filter(|_| pending.has_checkout) {
        let made = match queue {
            Some(queue) => queue.review_material().check_out(agent, &work.head.id).await?,
            None => Err("the repository cannot be used any more".into()),
        };
        if let Err(why) = made {
            return Ok(store.write(|tx| end_review(tx, agent, &format!("no checkout could be made for it: {why}")))?);
        }
    }
    if pending.is_sent {
        return Ok(());
    }
    let diff = match source {
        Some((work, Some(queue))) => match queue.review_material().patch(work.clone(), most).await? {
            Ok(Some(patch)) => patch,
            Ok(None) => {
                "The diff is too large to be given here. Read it file by file: add `-- PATH` to that command.".into()
            }
            Err(why) => format!("The diff cannot be given here ({why}). Read it with that command."),
        },
        _ => "There is no diff to give. Look at the files, and at `git status` and `git diff` if this is a repository."
            .into(),
    };
    Ok(store.write(|tx| {
        let text = format!("{}\n\n{diff}", tx.fact::<String>(agent.id, BRIEF)?.unwrap_or_default());
        tx.post(agent.id, &News::ReviewRequest { task: pending.task.clone().unwrap_or_default(), text })?;
        tx.set_fact(agent.id, PENDING, &PendingReview { is_sent: true, ..pending })
    })?)
}

/// The first one counts. Returns whether this was it.
pub(crate) fn record_judgement(tx: &Tx, reviewer: &Agent, judgement: &Judgement) -> Result<bool> {
    let is_first = tx.fact::<Judgement>(reviewer.id, JUDGEMENT)?.is_none();
    if is_first {
        tx.set_fact(reviewer.id, JUDGEMENT, judgement)?;
        tx.note(reviewer, shorten(&judgement.in_words(), 2000))?;
    }
    Ok(is_first)
}

/// Its model has ended a turn, with the words `said`. `is_paused`: news is there, or is sure to come.
pub fn reviewer_finished(tx: &Tx, reviewer: &Agent, said: &str, is_paused: bool) -> Result<()> {
    let reminders: u32 = tx.fact(reviewer.id, REMINDERS)?.unwrap_or(0);
    match tx.fact::<Judgement>(reviewer.id, JUDGEMENT)? {
        Some(_) => retire(tx, reviewer),
        None if is_paused => Ok(()),
        None if reminders >= MAX_REMINDERS => {
            end_review(tx, reviewer, &format!("it did not call submit_review, and said: {}", shorten(said, 1000)))
        }
        None => {
            tx.set_fact(reviewer.id, REMINDERS, &(reminders + 1))?;
            let text = "Words are no verdict. Call submit_review.".into();
            tx.post(reviewer.id, &News::SentBack { text }).map(drop)
        }
    }
}

/// Ends a reviewer. Unless it has judged already, it approves nothing.
pub fn end_review(tx: &Tx, reviewer: &Agent, why: &str) -> Result<()> {
    record_judgement(tx, reviewer, &Judgement::Missing { why: shorten(why, 2000) })?;
    retire(tx, reviewer)
}

fn retire(tx: &Tx, reviewer: &Agent) -> Result<()> {
    tx.quieten(reviewer.id)?;
    tx.dismiss(reviewer.id, "Not run: the review had ended.")
}

/// `None` until the reviewer has ended.
pub fn judgement_of(db: &Db, reviewer: AgentId) -> Result<Option<Judgement>> {
    if !db.agent(reviewer)?.dismissed {
        return Ok(None);
    }
    Ok(Some(db.fact(reviewer, JUDGEMENT)?.unwrap_or(Judgement::Missing { why: "it was interrupted".into() })))
}
