//! How tasks and teammates are described to a model.

use keepon_store::{Agent, Db, Kind, Result, Reverted, Task};
use keepon_text::shorten;

use crate::team::Team;

/// The fact that holds the prompt which a teammate was spawned with, or which a schedule fired.
pub const BRIEF: &str = "brief";
const MOST_LISTED: usize = 100;

/// A teammate's name, with its role and capabilities.
pub fn introduce(Agent { name, profile, .. }: &Agent) -> String {
    let role = (!profile.role.is_empty()).then(|| shorten(&profile.role, 120));
    let can = (!profile.capabilities.is_empty()).then(|| format!("capabilities: {}", profile.capabilities.join(", ")));
    match role.into_iter().chain(can).collect::<Vec<_>>().as_slice() {
        [] => name.clone(),
        about => format!("{name} ({})", about.join("; ")),
    }
}

pub fn teammate_lines(db: &Db, session: &str) -> Result<Vec<String>> {
    let mut teammates = db.present_agents(session)?;
    teammates.retain(|agent| agent.kind == Kind::Teammate);
    let line = |agent: &Agent| {
        let awaited = agent.waiting_for.as_ref().map(|what| format!(" for {what}")).unwrap_or_default();
        let task = db.held_task(agent.id)?.map(|task| format!(", holds {}", task.id)).unwrap_or_default();
        Ok(format!("{}: {}{awaited}{task}", introduce(agent), agent.state))
    };
    let more =
        teammates.len().checked_sub(MOST_LISTED).filter(|&more| more > 0).map(|more| Ok(format!("and {more} more")));
    let here: Result<Vec<_>> = teammates.iter().take(MOST_LISTED).map(line).chain(more).collect();
    Ok([here?, lines_of_other_machines(db)?].concat())
}

fn lines_of_other_machines(db: &Db) -> Result<Vec<String>> {
    let hosts = db.hosts_elsewhere()?;
    let agents = hosts.iter().flat_map(|host| host.agents.iter().map(move |agent| (&host.machine, agent)));
    let lines = agents.filter(|(_, agent)| !agent.kind.runs_an_errand()).map(|(machine, agent)| {
        let task = agent.task.as_ref().map(|task| format!(", holds {task}")).unwrap_or_default();
        format!("{}@{machine}: {}{task}", agent.name, agent.state)
    });
    Ok(lines.take(MOST_LISTED).collect())
}

pub(crate) fn one_line(text: &str) -> String {
    shorten(text, 400).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// All that the holder of a task needs to know.
pub fn describe(team: &Team, agent: &Agent, task: &Task) -> Result<String> {
    let db = &team.store;
    let mut parts = vec![format!("Task {}: {}", task.id, task.subject), task.description.clone()];
    let share = (24_000 / task.blocked_by.len().max(1)).max(200);
    for id in task.blocked_by.iter().take(100) {
        let done = db.task(id)?;
        parts.push(format!(
            "It builds on {id} ({}): {}",
            done.subject,
            shorten(done.result.as_deref().unwrap_or("done"), share)
        ));
    }
    parts.extend(task.notes.iter().rev().take(10).rev().map(|note| format!("Note: {}", shorten(note, 3000))));
    if let Some(review) = db.review(&task.id)? {
        parts.extend(review.reverted.map(|Reverted { commit, diff }| match diff {
            Some(diff) => format!("This is what had landed, and was reverted:\n{diff}"),
            None => format!("`git show {commit:.12}` shows what had landed, and was reverted."),
        }));
    }
    let checks = task.check.iter().chain(&team.settings.team.check);
    parts.extend(checks.map(|check| format!("This must pass: {check}")));
    match (db.slot_of(agent.id)?.filter(|_| team.queue().is_some()), &task.branch) {
        (Some(slot), branch) => {
            let kept = if branch.is_some() { " It may hold earlier work on this task: look first." } else { "" };
            parts.push(format!(
                "You work in a git clone of your own, {}: your commands and relative paths go there.{kept} The checks run \
                 in a clean checkout, which has no file that git ignores but the project's dependencies.",
                team.commands.folders.slot(slot.number).display()
            ));
            let is_reviewed = team.flags()?.review || team.settings.team.review.is_on();
            let reviewed =
                "A reviewer reads your diff and your result first, so say there why a test had to change or go.";
            parts.extend(is_reviewed.then(|| reviewed.into()));
            let protect = &team.settings.team.protect;
            parts.extend(
                (!protect.is_empty())
                    .then(|| format!("A change to these waits for the person: {}", protect.join(", "))),
            );
            let shared =
                "The MCP tools (mcp__…) still act on the project folder, not on your clone: change no file with them.";
            parts.extend(team.has_mcp_tools.then(|| shared.into()));
        }
        (None, Some(branch)) => parts.push(format!("The work of earlier attempts is on the git branch {branch}.")),
        (None, None) => {}
    }
    if agent.profile.plan_approval && !task.plan_approved {
        parts.push("Read what you need, then call submit_plan. You can change nothing until it is approved.".into());
    }
    parts.push("When it is done, call complete_task.".into());
    parts.retain(|part| !part.trim().is_empty());
    Ok(parts.join("\n\n"))
}
