//! `complete_task`: a task is done when its hooks agree, its checks pass and its work has landed.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_commands::{Check, Record};
use keepon_hooks::Event;
use keepon_model::ToolSpec;
use keepon_store::{Agent, Task, refuse};
use keepon_tools::HookRun;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Id, is_member};
use crate::task_end::{COMPLETE_TASK, Completion, MEND_IT};
use crate::team::Team;

pub(super) struct CompleteTask(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct Args {
    id: Id,
    /// What later tasks need to know
    result: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for CompleteTask {
    fn spec(&self) -> ToolSpec {
        spec::<Args>(COMPLETE_TASK, "Finish a task that you hold. It runs the checks, and is refused if one fails.")
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (team, agent, Args { id, result }) = (&self.0, call.agent, call.args()?);
        let task = call.store.completable(&id, Some(agent))?;
        let open = call.store.slot_of(agent.id)?.and_then(|slot| slot.task).filter(|_| team.queue().is_some());
        if let Some(open) = open.filter(|open| *open != task.id) {
            refuse!("Your clone holds task {open}. Complete that one first.");
        }
        let run = HookRun { event: Event::TaskCompleted, agent, key: &call.job_key(), subject: &[] };
        let hooks = team
            .hooks
            .run(run, |context| context.task_completed(&task.id, &task.subject, &task.description, &agent.name))
            .await?;
        if let Some(why) = hooks.stop.or(hooks.block) {
            return self.refuse(call, &task, &format!("A hook says that it is not done:\n{why}"));
        }
        let Some(queue) = team.queue() else { return self.check_in_place(call, result.as_deref()).await };
        call.transact(|tx| {
            tx.join_queue(&tx.completable(&id, Some(agent))?.id, agent, queue.branch(), result.as_deref())?;
            Ok(tx.park(call.pending.id, &format!("task {} to land", task.id))?)
        })
    }
}

impl CompleteTask {
    /// With no clone, the checks run in the project folder, and nothing is committed.
    async fn check_in_place(&self, call: Invocation<'_>, result: Option<&str>) -> Result<Answer, ToolError> {
        let (team, agent, Args { id, .. }) = (&self.0, call.agent, call.args()?);
        // A task's check means the same wherever in the project keepon was started.
        let (place, mode) = (&team.commands.folders.in_project().at_top(), team.commands.mode(&agent.session)?);
        let task = loop {
            let task = call.store.completable(&id, Some(agent))?;
            let (own, shared) = (task.check.as_deref(), team.settings.team.check.as_deref());
            for (part, command) in [("check", own.filter(|_| own != shared)), ("team.check", shared)] {
                let Some(command) = command else { continue };
                // With the command in it, so that a check which is edited meanwhile gets a verdict of its own.
                let record = Record::Job { owner: agent.into(), key: &call.key_for(&format!("{part} {command}")) };
                let outcome = team.commands.check(Check { command, place, mode, is_setup: false }, record).await?;
                if !outcome.passed() {
                    return self.refuse(call, &task, &format!("The check `{command}` failed:\n{}", outcome.report));
                }
            }
            if call.store.task(&id)?.check == task.check {
                break task;
            }
        };
        call.transact(|tx| {
            let ready =
                tx.complete(&id, Some(agent), result, task.check.is_some() || team.settings.team.check.is_some())?;
            Ok(Completion { tx, agent, task: &task, call: Some(call.pending.id) }.accept("", &ready)?)
        })
    }

    fn refuse(&self, call: Invocation<'_>, task: &Task, why: &str) -> Result<Answer, ToolError> {
        call.transact(|tx| {
            tx.leave_queue(&task.id)?;
            let completion = Completion { tx, agent: call.agent, task, call: Some(call.pending.id) };
            Ok(completion.refuse(why, MEND_IT, completion.count_refusal()?, self.0.settings.team.max_attempts)?)
        })
    }
}
