//! What a host does before its first round: take up what the last one left, and tell of what is there.

use keepon_hooks::Event;
use keepon_store::{Agent, ApprovalKind, Halt, News, Phase, Result, State, Status, Tx};
use keepon_team::{Attendance, Team};
use keepon_text::count;
use keepon_tools::HookRun;

use crate::{run_review, schedules};

/// How many hosts have got through this, so that one which follows a kill collects the same hooks.
const OPENINGS: &str = "openings";

pub(crate) async fn open(team: &Team) -> Result<(), Halt> {
    let store = &team.store;
    let lead = store.lead(&team.session)?;
    run_review::note_the_start(team, &lead).await?;
    let openings: u64 = store.fact(lead.id, OPENINGS)?.unwrap_or(0);
    let is_new = openings == 0;
    let source = if is_new { "startup" } else { "resume" };
    let run = HookRun {
        event: Event::SessionStart,
        agent: &lead,
        key: &format!("start {} {openings}", lead.id),
        subject: &[source],
    };
    let hooks = team.hooks.run(run, |context| context.session_start(source)).await?;
    Ok(store.write(|tx| {
        tx.set_fact(lead.id, OPENINGS, &(openings + 1))?;
        hooks.context.iter().try_for_each(|text| tx.post_quietly(lead.id, &News::notice(text)))?;
        if is_new {
            tell_of_open_tasks(tx, &lead)?;
        } else {
            wake_stalled(tx, &team.session)?;
            // New flags or rules may settle what was asked, so each such call is judged again.
            let open = tx.open_approvals(Some(&team.session))?;
            open.iter()
                .filter(|open| open.kind == ApprovalKind::Permission)
                .try_for_each(|open| tx.unpark(open.call))?;
        }
        tx.follow_clock_back()?;
        hint(team, tx, &lead)
    })?)
}

/// Wakes the agents that a failure left in the middle of a turn, in a host that went on.
pub(crate) fn wake_stalled(tx: &Tx, session: &str) -> Result<()> {
    for agent in tx.present_agents(session)? {
        if agent.state == State::Waiting && agent.phase != Phase::Idle && tx.pending_calls(agent.id)?.is_empty() {
            tx.wake(agent.id)?;
        }
    }
    Ok(())
}

fn tell_of_open_tasks(tx: &Tx, lead: &Agent) -> Result<()> {
    let counts = tx.task_counts()?;
    let open: usize = [Status::Pending, Status::InProgress].iter().filter_map(|status| counts.get(status)).sum();
    let text = format!(
        "The project's board has {}. If that bears on what you are asked, see list_tasks.",
        count(open, "open task")
    );
    if open > 0 { tx.post_quietly(lead.id, &News::notice(text)) } else { Ok(()) }
}

fn hint(team: &Team, tx: &Tx, lead: &Agent) -> Result<()> {
    for (path, command, imported) in [
        (".tasks", "task", "imported_tasks"),
        (".scheduled_tasks.json", "cron", "imported_schedules"),
        (".claude/scheduled_tasks.json", "cron", "imported_claude_schedules"),
    ] {
        let hinted = format!("hinted {path}");
        let is_unknown = |fact| Ok::<_, keepon_store::Error>(tx.project_fact::<bool>(fact)?.is_none());
        if team.commands.folders.project.checkout.join(path).exists() && is_unknown(imported)? && is_unknown(&hinted)? {
            tx.note(lead, format!("this project has {path}; `keepon {command} import {path}` brings it in"))?;
            tx.set_project_fact(&hinted, &true)?;
        }
    }
    let durable = tx.schedules(None)?.len();
    if team.attendance == Attendance::Headless && durable > 0 && !schedules::is_served(tx)? {
        tx.note(
            lead,
            format!(
                "the project has {}, which `run` does not fire; `keepon serve` does",
                count(durable, "durable schedule")
            ),
        )?;
    }
    Ok(())
}
