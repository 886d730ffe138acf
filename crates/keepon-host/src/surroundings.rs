//! What the loop is surrounded with in a host: the prompt, the tools, the clone and the end of a turn.

use std::rc::Rc;

use keepon_agent::{Invocation, Limits, Live, Surroundings, Terms};
use keepon_hooks::Event;
use keepon_model::ToolSpec;
use keepon_store::{Agent, Halt, Kind, Millis, News, Phase, millis};
use keepon_team::{Attendance, Team, enforce_task_cost, model_of, prepare_reviewer};
use keepon_tools::{HookRun, Models, Toolbox};

use crate::live::LiveOutput;
use crate::prompt::Prompter;
use crate::{restate, turn_end, turn_limit, verdict};

const TEAM_PATIENCE: Millis = 6 * 3600 * 1000;
/// The bytes of a diff that a reviewer is given unasked.
const LONGEST_DIFF: usize = 200_000;

pub(crate) struct HostSurroundings {
    pub team: Rc<Team>,
    pub toolbox: Toolbox,
    pub prompter: Prompter,
    pub describes_folder: bool,
    pub models: Rc<Models>,
    pub live: LiveOutput,
}

#[async_trait::async_trait(?Send)]
impl Surroundings for HostSurroundings {
    async fn prepare(&self, agent: &Agent) -> Result<(), Halt> {
        let store = &self.team.store;
        if self.describes_folder
            && matches!(agent.kind, Kind::Lead | Kind::Firing)
            && agent.phase == Phase::Idle
            && store.last_entry(agent.id)? == 0
        {
            Box::pin(self.prompter.look_around(&self.team.commands)).await;
        }
        if let Some(most) = self.prompter.library.role(&agent.profile.role).and_then(|role| role.max_turns) {
            turn_limit::enforce(store, agent, most)?;
        }
        enforce_task_cost(&self.team, agent)?;
        match agent.kind {
            Kind::Subagent | Kind::StandIn => return Ok(()),
            Kind::Reviewer => {
                // A byte for each token of the window is about a third of it.
                let most = (self.terms(agent)?.model.context_window as usize).min(LONGEST_DIFF);
                return Box::pin(prepare_reviewer(&self.team, agent, most)).await;
            }
            Kind::Lead | Kind::Teammate | Kind::Firing => {}
        }
        if let Some(queue) = self.team.queue() {
            queue.prepare(agent).await?;
        }
        if self.team.hooks.has(Event::UserPromptSubmit) {
            Box::pin(self.vet_prompts(agent)).await?;
        }
        Ok(())
    }

    fn compose(&self, agent: &Agent) -> Result<(String, Vec<ToolSpec>), Halt> {
        let tools = self.toolbox.specs(agent, &self.team.flags()?);
        Ok((self.prompter.compose(&self.team, agent, &tools)?, tools))
    }

    fn terms(&self, agent: &Agent) -> Result<Terms, Halt> {
        let (settings, flags) = (&self.team.settings, self.team.flags()?);
        let patience = match settings.recovery.patience_s {
            Some(seconds) => millis(seconds),
            None if self.team.attendance == Attendance::Standing => Millis::MAX,
            None if self.team.store.has_teammates(&agent.session)? => TEAM_PATIENCE,
            None => 0,
        };
        let fallback = settings.fallback_model.as_deref().map(|name| self.models.get(&flags, Some(name)));
        let given = (agent.kind == Kind::Subagent)
            .then(|| self.models.for_subagents())
            .flatten()
            .or(agent.profile.model.clone());
        let model = if given.is_some() { given } else { model_of(&self.team, agent)? };
        Ok(Terms {
            model: self.models.get(&flags, model.as_deref()).map_err(Halt::failed)?,
            fallback: fallback.transpose().map_err(Halt::failed)?,
            limits: Limits::new(&flags, &settings.limits),
            patience,
            expendable: agent.kind.runs_an_errand(),
        })
    }

    fn side_by_side(&self, tool: &str) -> bool {
        self.toolbox.side_by_side(tool)
    }

    async fn call(&self, call: Invocation<'_>) -> Result<(), Halt> {
        self.toolbox.call(call).await
    }

    async fn end_turn(&self, agent: &Agent) -> Result<(), Halt> {
        turn_end::end_turn(&self.team, agent).await
    }

    async fn restate(&self, agent: &Agent) -> Result<String, Halt> {
        let mut parts = Vec::new();
        if agent.kind == Kind::Lead {
            let key = format!("compact {} {}", agent.id, self.team.store.last_entry(agent.id)?);
            let run = HookRun { event: Event::SessionStart, agent, key: &key, subject: &["compact"] };
            parts = self.team.hooks.run(run, |context| context.session_start("compact")).await?.context;
        }
        parts.insert(0, restate::restate(&self.team, agent)?);
        Ok(parts.join("\n\n").trim().into())
    }

    fn live(&self, agent: &Agent, live: Live<'_>) {
        self.live.show(agent, live);
    }
}

impl HostSurroundings {
    /// Puts each of the person's waiting prompts to the `UserPromptSubmit` hooks, once.
    async fn vet_prompts(&self, agent: &Agent) -> Result<(), Halt> {
        let store = &self.team.store;
        let vetted = store.fact(agent.id, "vetted")?.unwrap_or(0);
        for letter in store.unread(agent.id)?.into_iter().filter(|letter| letter.id > vetted) {
            let News::Prompt { text, .. } = &letter.news else { continue };
            let run =
                HookRun { event: Event::UserPromptSubmit, agent, key: &format!("letter {}", letter.id), subject: &[] };
            let outcome = self.team.hooks.run(run, |context| context.user_prompt_submit(text)).await?;
            let refusal = outcome.stop.or(outcome.block).map(|why| format!("a hook refused the prompt: {why}"));
            store.write(|tx| {
                tx.set_fact(agent.id, "vetted", &letter.id)?;
                match &refusal {
                    Some(why) => tx.discard(letter.id).and_then(|()| tx.note(agent, why)),
                    None => outcome.context.iter().try_for_each(|text| tx.post_quietly(agent.id, &News::notice(text))),
                }
            })?;
            let is_alone = store.awaited(agent)?.is_none() && store.team_is_quiet(&agent.session)?;
            let was_the_job = agent.kind == Kind::Lead
                && agent.phase == Phase::Idle
                && (is_alone || store.last_entry(agent.id)? == 0);
            if let Some(why) = refusal.filter(|_| was_the_job && self.team.attendance == Attendance::Headless) {
                store.write(|tx| verdict::record_refusal(tx, agent, &why))?;
                return Err(Halt::failed(why));
            }
        }
        Ok(())
    }
}
