//! What a compaction restates from the records, so that no summary can lose it.

use keepon_store::{Agent, ApprovalKind, JobStatus, Kind, Result, message_id};
use keepon_team::{BRIEF, Team, describe, is_member, teammate_lines};

pub(crate) fn restate(team: &Team, agent: &Agent) -> Result<String> {
    let (db, session) = (&team.store, &agent.session);
    let tasks = db.held_tasks(agent.id)?.iter().map(|task| describe(team, agent, task)).collect::<Result<_>>()?;
    let jobs = db.live_jobs_of(agent)?.into_iter().filter(|job| job.status == JobStatus::Running);
    let asked = db.requests_of(agent.id)?.into_iter().filter(|request| request.deadline.is_some());
    let mut owed = Vec::new();
    for request in db.requests_to(agent.id)?.into_iter().filter(|request| request.tracked) {
        owed.push(format!("{} from {}", message_id(request.id), db.agent(request.asker)?.name));
    }
    let schedules = db.schedules(Some(session))?.into_iter().filter(|schedule| schedule.agent == Some(agent.id));
    let plans = db
        .open_approvals(Some(session))?
        .into_iter()
        .filter(|open| agent.kind == Kind::Lead && open.kind == ApprovalKind::Plan);
    let sections: [(&str, Vec<String>); 9] = [
        ("You were started with", db.fact(agent.id, BRIEF)?.into_iter().collect()),
        ("You hold", tasks),
        ("Your todo list", keepon_tools::todo_list(db, agent.id)?),
        ("Your running jobs", jobs.filter_map(|job| Some(format!("{}: {}", job.name?, job.command))).collect()),
        (
            "You await answers to",
            asked.map(|request| format!("{} from {}", message_id(request.id), request.askee)).collect(),
        ),
        ("You have not answered", owed),
        (
            "Your schedules",
            schedules
                .map(|schedule| format!("{}, {}: {}", schedule.id, schedule.in_words(), schedule.prompt))
                .collect(),
        ),
        (
            "Plans that await your review",
            plans.map(|plan| format!("{} from {}: {}", plan.id, plan.agent, plan.summary)).collect(),
        ),
        ("The teammates", if is_member(agent) { teammate_lines(db, session)? } else { Vec::new() }),
    ];
    let filled = sections.iter().filter(|(_, lines)| !lines.is_empty());
    Ok(filled.map(|(title, lines)| format!("{title}:\n{}", lines.join("\n"))).collect::<Vec<_>>().join("\n\n"))
}
