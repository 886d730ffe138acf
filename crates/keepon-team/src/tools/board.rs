//! `create_tasks`, `list_tasks`, `get_task`, `claim_task` and `update_task`.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, Claimant, Db, Kind, NewTask, Result, Status, Task, TaskEdit, Tx, refuse};
use keepon_text::shorten;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Id, IdArgs, is_member, leads};
use crate::briefing::describe;
use crate::leasing::awaits_lease;
use crate::takeover::take_over;
use crate::task_end::end_work;
use crate::team::Team;

const MOST_LISTED: u32 = 200;

fn ids(ids: Vec<Id>) -> Vec<String> {
    ids.into_iter().map(|id| id.0).collect()
}

pub(super) struct CreateTasks(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct CreateArgs {
    tasks: Vec<Fields>,
}

#[derive(Deserialize, JsonSchema)]
struct Fields {
    id: Option<Id>,
    #[schemars(required)]
    subject: Option<String>,
    description: Option<String>,
    #[serde(rename = "blockedBy", alias = "blocked_by", alias = "dependencies")]
    blocked_by: Option<Vec<Id>>,
    needs: Option<Vec<String>>,
    check: Option<String>,
    priority: Option<i64>,
}

#[async_trait::async_trait(?Send)]
impl Tool for CreateTasks {
    fn spec(&self) -> ToolSpec {
        let description = "Add tasks to the board, all or none. id: a short name, which blockedBy can use in the same call. \
                           subject: its commit's title. needs: capabilities that its teammate must have. check: a shell \
                           command that must pass. A higher priority goes first.";
        spec::<CreateArgs>("create_tasks", description)
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let new = |fields: Fields| NewTask {
            id: fields.id.map(|id| id.0).filter(|id| !id.is_empty()),
            subject: fields.subject.unwrap_or_default(),
            description: fields.description.unwrap_or_default(),
            blocked_by: ids(fields.blocked_by.unwrap_or_default()),
            needs: fields.needs.unwrap_or_default(),
            check: fields.check,
            priority: fields.priority.unwrap_or(0),
            ..NewTask::default()
        };
        let batch: Vec<_> = call.args::<CreateArgs>()?.tasks.into_iter().map(new).collect();
        // Serde also reads a task from an array, where the guard would not have seen its check.
        if batch.is_empty() || !call.input["tasks"].as_array().into_iter().flatten().all(Value::is_object) {
            refuse!("`tasks` must hold at least one task, and each as an object.");
        }
        if leads(call.agent) {
            self.0.warn_of_uncommitted(call.agent).await?;
        }
        call.commit(|tx| {
            Ok(format!("Created: {}", shorten(&tx.add_tasks(batch, Some(call.agent))?.join(", "), 20_000)))
        })
    }
}

fn line(db: &Db, task: &Task) -> Result<String> {
    let state = match (task.status, &task.owner) {
        (Status::Pending, _) if task.ready => "ready".into(),
        (Status::Pending, _) => {
            let blockers: Vec<_> = db.blockers(task)?.into_iter().take(10).map(|blocker| blocker.id).collect();
            format!("blocked by {}", blockers.join(", "))
        }
        (status, Some(owner)) => format!("{status}, {owner}"),
        (status, None) => status.to_string(),
    };
    Ok(format!("{} [{state}] {}", task.id, shorten(&task.subject, 200)))
}

pub(super) struct ListTasks;

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    /// ready, pending, in_progress, completed, failed or cancelled
    status: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for ListTasks {
    fn spec(&self) -> ToolSpec {
        spec::<ListArgs>("list_tasks", "List the board's tasks.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let db = call.store;
        let mut tasks = Vec::new();
        match call.args::<ListArgs>()?.status.as_deref() {
            Some("ready") => tasks = db.ready_tasks(MOST_LISTED)?,
            Some(status) if !status.is_empty() => {
                tasks = db.tasks_with(status.parse().map_err(ToolError::Refused)?, MOST_LISTED)?
            }
            _ => {
                for status in
                    [Status::InProgress, Status::Failed, Status::Pending, Status::Completed, Status::Cancelled]
                {
                    tasks.extend(db.tasks_with(status, MOST_LISTED - tasks.len() as u32)?);
                }
            }
        }
        let counts: Vec<_> = db.task_counts()?.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let lines = tasks.iter().map(|task| line(db, task)).collect::<Result<Vec<_>>>()?;
        Ok(Answer::text(format!("The board has {}. Listed: {}.\n{}", counts.join(", "), lines.len(), lines.join("\n"))))
    }
}

pub(super) struct GetTask;

#[async_trait::async_trait(?Send)]
impl Tool for GetTask {
    fn spec(&self) -> ToolSpec {
        spec::<IdArgs>("get_task", "One task in full.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let task = call.store.task(&call.args::<IdArgs>()?.id)?;
        Ok(Answer::text(shorten(&json!(task).to_string(), 60_000)))
    }
}

pub(super) struct ClaimTask(pub Rc<Team>);

#[async_trait::async_trait(?Send)]
impl Tool for ClaimTask {
    fn spec(&self) -> ToolSpec {
        spec::<IdArgs>("claim_task", "Take a ready task, to do it yourself.")
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (team, agent, IdArgs { id }) = (&self.0, call.agent, call.args()?);
        let task = call.store.task(&id)?;
        if task.holder == Some(agent.id) {
            return Ok(Answer::text(format!("You hold it already.\n\n{}", describe(team, agent, &task)?)));
        }
        if let Some(other) = task.session.as_ref().filter(|other| **other != team.session) {
            take_over(team, other, Some(&id)).await?;
        }
        let waits = call.store.write(|tx| match awaits_lease(team, tx, &tx.task(&id)?)? {
            true => tx.wish_for(call.pending.id, &id).map(|()| true),
            false => Ok(false),
        })?;
        if waits {
            return Ok(Answer::Stored);
        }
        call.commit(|tx| {
            if let Some(held) =
                tx.held_task(agent.id)?.filter(|_| agent.kind == Kind::Teammate || team.queue().is_some())
            {
                refuse!("You hold task {} already. Complete that one first.", held.id);
            }
            if let Some(why) = team.why_benched(agent) {
                refuse!("No clone can be made for you, so you can take no task: {why}");
            }
            let task = tx.claim(&id, Claimant::Agent(agent))?;
            team.equip(tx, agent, &task)?;
            Ok(format!("It is yours.\n\n{}", describe(team, agent, &task)?))
        })
    }
}

pub(super) struct UpdateTask(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct UpdateArgs {
    id: Id,
    subject: Option<String>,
    description: Option<String>,
    #[serde(rename = "blockedBy", alias = "blocked_by", alias = "dependencies")]
    blocked_by: Option<Vec<Id>>,
    needs: Option<Vec<String>>,
    check: Option<String>,
    priority: Option<i64>,
    #[schemars(with = "Option<String>", extend("enum" = ["pending", "failed", "cancelled"]))]
    status: Option<Status>,
    note: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for UpdateTask {
    fn spec(&self) -> ToolSpec {
        let description = "Edit a task, add a note for whoever works on it next, or set its status: pending hands it back or retries it.";
        spec::<UpdateArgs>("update_task", description)
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let UpdateArgs { id, subject, description, blocked_by, needs, check, priority, status, note } = call.args()?;
        let edit = TaskEdit {
            subject,
            description,
            blocked_by: blocked_by.map(ids),
            needs,
            check,
            priority,
            note: note.clone().filter(|_| status.is_none()),
        };
        call.commit(|tx| {
            let task = tx.task(&id)?;
            if call.agent.kind == Kind::Teammate {
                restrict_teammate(call.agent, &task, &edit, status)?;
            }
            let replaces_check = edit.check.as_ref().zip(task.check.as_ref()).is_some_and(|(new, old)| new != old);
            if replaces_check && task.holder == Some(call.agent.id) {
                refuse!(
                    "You hold this task, so its check is not yours to change. If it is wrong, tell the person why."
                );
            }
            if edit != TaskEdit::default() {
                tx.edit_task(&id, edit, Some(call.agent))?;
            }
            if let Some(status) = status {
                self.set_status(tx, call, &tx.task(&id)?, status, note.as_deref())?;
            }
            Ok(format!("Updated: {}", line(tx, &tx.task(&id)?)?))
        })
    }
}

/// A teammate must not be the judge of its own work, nor end another's.
fn restrict_teammate(agent: &Agent, task: &Task, edit: &TaskEdit, status: Option<Status>) -> Result<()> {
    if edit.check.as_ref().is_some_and(|check| Some(check) != task.check.as_ref()) {
        refuse!("Only the lead or a person changes a task's check. If it is wrong, tell the lead why.");
    }
    if status.is_some() && task.holder != Some(agent.id) {
        refuse!("You can set the status only of the task that you hold. Tell the lead instead.");
    }
    if status == Some(Status::Cancelled) {
        refuse!("Only the lead or a person cancels a task. Set it to failed, with a note that says why.");
    }
    Ok(())
}

impl UpdateTask {
    fn set_status(&self, tx: &Tx, call: Invocation, task: &Task, status: Status, note: Option<&str>) -> Result<()> {
        let agent = call.agent;
        let is_attempt = task.holder == Some(agent.id) && agent.kind == Kind::Teammate;
        let handed_back = format!("{} set it pending. {}", agent.name, note.unwrap_or_default());
        match (status, task.status) {
            (Status::Completed, _) => refuse!("Use complete_task, which runs the checks."),
            (Status::InProgress, _) => refuse!("Use claim_task to take a task."),
            // Its last attempt, so that a cause which makes every teammate give up stops the claiming.
            (Status::Failed, _) if is_attempt => drop(tx.fail_attempt(task, agent, note.unwrap_or("it gave up"), 0)?),
            (Status::Failed | Status::Cancelled, _) => tx.give_up(&task.id, status, Some(agent), note)?,
            // It would be assigned again at once, so this has to count, or it could go on for ever.
            (Status::Pending, Status::InProgress) if is_attempt && tx.blockers(task)?.is_empty() => {
                tx.fail_attempt(task, agent, &handed_back, self.0.settings.team.max_attempts)?;
            }
            (Status::Pending, Status::InProgress) => tx.release_task(task, Some(agent), &handed_back)?,
            (Status::Pending, _) => tx.retry(&task.id, Some(agent), note)?,
        }
        if task.holder == Some(agent.id) { end_work(tx, agent, task, Some(call.pending.id)) } else { Ok(()) }
    }
}
