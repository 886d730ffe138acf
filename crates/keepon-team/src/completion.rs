//! `complete_task`: a task is done when its hooks agree, its checks pass and its work has landed.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_hooks::Event;
use keepon_jobs::Spec;
use keepon_model::ToolSpec;
use keepon_store::{Agent, CallId, Halt, JobKind, Kind, NewJob, News, Output, Phase, Task, Tx};
use keepon_text::shorten;
use keepon_tools::{Desk, HookRun};
use serde::Deserialize;
use serde_json::json;

use crate::crew::Team;
use crate::landing;
use crate::tools::Id;

pub(crate) const NAME: &str = "complete_task";
const MAX_REFUSALS: usize = 5;
/// `Task::landing` while the last refusal was not the task's own fault.
const TIP_FAILS: &str = "refused: `team.check` fails on the branch itself";
/// The fact that holds the arguments of that refused call.
const REFUSED_CALL: &str = "refused call";
const CHECK_OUTPUT_CHARS: usize = 12_000;

pub(crate) struct CompleteTask(pub Rc<Team>);

#[derive(Deserialize)]
struct Args {
    id: Id,
    result: Option<String>,
}

/// One call of `complete_task`.
pub(crate) struct Completion<'a> {
    pub team: &'a Team,
    pub call: Invocation<'a>,
    pub task: Task,
    result: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for CompleteTask {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"id": {"type": "string"}, "result": {"type": "string", "description": "What later tasks need to know"}});
        spec(NAME, "Finish a task that you hold. It runs the checks, and is refused if one fails.", properties, &["id"])
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        agent.kind != Kind::Subagent
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (site, Args { id, result }) = (&self.0.site, call.args()?);
        let completion =
            Completion { team: &self.0, call, task: call.store.completable(&id, Some(call.agent))?, result };
        let (task, agent) = (&completion.task, call.agent);
        let run = HookRun { event: Event::TaskCompleted, agent, key: &call.job_key(), subject: &[] };
        let hooks = site
            .run_hooks(run, |context| context.task_completed(&task.id, &task.subject, &task.description, &agent.name))
            .await?;
        if let Some(why) = hooks.stop.or(hooks.block) {
            return call
                .transact(|tx| completion.refuse(tx, &format!("A hook says that it is not done:\n{why}"), false));
        }
        let desk = site.desk(agent)?;
        if let Some(number) = desk.slot {
            return landing::land(&completion, number).await;
        }
        for (part, command) in completion.checks() {
            if let Some(failure) = completion.check(&desk, part, command).await? {
                return call.transact(|tx| completion.refuse(tx, &failure, false));
            }
        }
        call.transact(|tx| completion.accept(tx, ""))
    }
}

/// Where a broken branch is all that refused a task, an agent that stops trying must not fail it. Makes the call
/// again in its name, so that the task waits or lands. Returns whether that was the case.
pub(crate) fn carry_on_for(tx: &Tx, agent: &Agent, task: &Task) -> keepon_store::Result<bool> {
    let refused = tx.fact(agent.id, REFUSED_CALL)?.filter(|_| task.landing.as_deref() == Some(TIP_FAILS));
    let Some(input) = refused else { return Ok(false) };
    // Only once, even if a hook keeps the call from running.
    tx.set_landing(&task.id, None)?;
    tx.call_for(agent.id, NAME, input).map(|()| true)
}

/// Ends what a teammate did for a task that it has just completed or given up, in the call `last`.
pub(crate) fn let_go(tx: &Tx, agent: &Agent, task: &Task, last: CallId) -> keepon_store::Result<()> {
    if tx.slot_of(agent.id)?.is_some_and(|slot| slot.task.is_some()) {
        // They were meant for its worktree, and would run in the project folder.
        let is_for_the_folder = |name: &str| ["bash", "write_file", "edit_file", "subagent"].contains(&name);
        let later = tx.pending_calls(agent.id)?.into_iter().filter(|call| call.id != last);
        for call in later.take_while(|call| call.call.name != "claim_task") {
            if is_for_the_folder(&call.call.name) {
                tx.answer(call.id, &Output::error(format!("Not run: your work on task {} had ended.", task.id)))?;
            }
        }
        if !task.assigned {
            tx.post_quietly(agent.id, &News::notice("With no task, you work in the project folder again."))?;
        }
    }
    // Once an assigned task is over, the model has nothing to be asked.
    if task.assigned { tx.set_phase(agent.id, Phase::Ending) } else { Ok(()) }
}

impl Completion<'_> {
    /// The task's own check, then the team's, each with its name.
    pub fn checks(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let (own, shared) = (self.task.check.as_deref(), self.team.site.settings.team.check.as_deref());
        [("check", own.filter(|_| own != shared)), ("team.check", shared)]
            .into_iter()
            .filter_map(|(part, command)| Some((part, command?)))
    }

    /// With the command in it, so that a check which is changed while the task waits gets a verdict of its own.
    pub fn check_key(&self, part: &str, command: &str) -> String {
        self.call.key_for(&format!("{part} {command}"))
    }

    /// Runs a check once for this call and `part`. Returns what the agent is told if it fails.
    pub async fn check(&self, desk: &Desk, part: &str, command: &str) -> Result<Option<String>, Halt> {
        let site = &self.team.site;
        // A task's check means the same wherever in the checkout keepon was started.
        let spec =
            Spec { sandbox: site.standing_sandbox(desk), cwd: desk.workspace.clone(), ..site.command(desk, command) };
        let new = NewJob { key: &self.check_key(part, command), kind: JobKind::Check, command, spec: &spec };
        let finished = site.jobs.verdict(self.call.agent, new).await?;
        Ok((!finished.passed())
            .then(|| format!("The check `{command}` failed:\n{}", finished.report(CHECK_OUTPUT_CHARS))))
    }

    pub fn accept(&self, tx: &Tx, landed: &str) -> Result<(), ToolError> {
        let (id, agent) = (&self.task.id, self.call.agent);
        let ready = tx.complete(id, Some(agent), self.result.as_deref(), self.checks().next().is_some())?;
        let ready =
            if ready.is_empty() { String::new() } else { format!(" Now ready: {}.", shorten(&ready.join(", "), 2000)) };
        tx.answer(self.call.pending.id, &Output::text(format!("Task {id} is completed.{landed}{ready}")))?;
        Ok(let_go(tx, agent, &self.task, self.call.pending.id)?)
    }

    /// Sends the agent back to work. Too many refusals fail the attempt, unless the fault is `not_its_own`.
    pub fn refuse(&self, tx: &Tx, why: &str, not_its_own: bool) -> Result<(), ToolError> {
        let (task, agent, call) = (&self.task, self.call.agent, self.call.pending.id);
        let spent = tx.count_refusal(&task.id)? >= MAX_REFUSALS && agent.kind == Kind::Teammate;
        if not_its_own && (spent || self.call.pending.is_the_hosts()) {
            return Ok(landing::wait(
                tx,
                self,
                "`team.check` fails on the branch itself, without this task. Mend the branch",
            )?);
        }
        tx.set_landing(&task.id, not_its_own.then_some(TIP_FAILS))?;
        tx.set_fact(agent.id, REFUSED_CALL, self.call.input)?;
        let next = match (spent, not_its_own) {
            (true, _) => "That was the last try: this attempt has failed.",
            (_, false) => "Mend it, then call complete_task again.",
            (_, true) => {
                "Mend it if you can, then call complete_task again. If you cannot, do not fail the task: end your \
                 turn, and it will wait until the branch is mended."
            }
        };
        tx.answer(call, &Output::error(format!("Task {} is not completed. {why}\n{next}", task.id)))?;
        if spent {
            let why = format!("complete_task was refused {MAX_REFUSALS} times. {}", shorten(why, 3000));
            tx.fail_attempt(&tx.task(&task.id)?, agent, &why, self.team.site.settings.team.max_attempts)?;
            let_go(tx, agent, task, call)?;
        }
        Ok(())
    }
}
