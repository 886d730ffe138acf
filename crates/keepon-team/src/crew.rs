//! What the loop is surrounded with in a host: the prompt, the tools, the worktree and the end of a turn.

use std::cell::Cell;
use std::rc::Rc;

use keepon_agent::{Invocation, Limits, Live, Surroundings, Terms};
use keepon_hooks::Event;
use keepon_model::ToolSpec;
use keepon_store::{Agent, Halt, Kind, Millis, News, Phase, millis};
use keepon_tools::{HookRun, Site, Toolbox};

use crate::prompt::Prompter;
use crate::worktrees::Worktrees;
use crate::{restate, turn_end, verdict};

const TEAM_PATIENCE: Millis = 6 * 3600 * 1000;

/// Who is there, which decides what ends a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// `run`: it ends when nothing can move.
    Headless,
    /// `serve`: it fires the project's schedules, and waits for more work.
    Standing,
    /// A person watches, so a failure stops one agent and not the host.
    Interactive,
}

/// Is shown replies as they arrive.
pub type Watcher = Box<dyn Fn(&Agent, Live<'_>)>;

/// What the host and the team's tools share.
pub(crate) struct Team {
    pub site: Rc<Site>,
    pub session: String,
    pub attendance: Attendance,
    pub worktrees: Worktrees,
    /// As of the last round.
    pub claiming_stopped: Cell<bool>,
}

pub(crate) struct Crew {
    pub team: Rc<Team>,
    pub toolbox: Toolbox,
    pub prompter: Prompter,
    pub watcher: Watcher,
}

impl Team {
    pub fn limits(&self) -> Limits {
        Limits::new(&self.site.flags.borrow(), &self.site.settings.limits)
    }
}

#[async_trait::async_trait(?Send)]
impl Surroundings for Crew {
    async fn prepare(&self, agent: &Agent) -> Result<(), Halt> {
        if agent.kind != Kind::Subagent && self.team.site.has_hooks(Event::UserPromptSubmit) {
            Box::pin(self.vet_prompts(agent)).await?;
        }
        if agent.kind == Kind::Teammate && self.team.worktrees.in_use() {
            Box::pin(self.team.worktrees.prepare(agent)).await?;
        }
        Ok(())
    }

    fn compose(&self, agent: &Agent) -> Result<(String, Vec<ToolSpec>), Halt> {
        let tools = self.toolbox.specs(agent);
        Ok((self.prompter.compose(&self.team, agent, &tools)?, tools))
    }

    fn terms(&self, agent: &Agent) -> Result<Terms, Halt> {
        let site = &self.team.site;
        let patience = match site.settings.recovery.patience_s {
            Some(seconds) => millis(seconds),
            None if self.team.attendance == Attendance::Standing => Millis::MAX,
            None if site.store.has_teammates(&agent.session)? => TEAM_PATIENCE,
            None => 0,
        };
        let fallback = site.settings.fallback_model.as_deref().map(|name| site.model(Some(name)));
        Ok(Terms {
            model: site.model(agent.profile.model.as_deref()).map_err(Halt::failed)?,
            fallback: fallback.transpose().map_err(Halt::failed)?,
            limits: self.team.limits(),
            patience,
            expendable: matches!(agent.kind, Kind::Subagent | Kind::Firing),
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
        let site = &self.team.site;
        let mut parts = Vec::new();
        if agent.kind == Kind::Lead {
            let key = format!("compact {} {}", agent.id, site.store.last_entry(agent.id)?);
            let run = HookRun { event: Event::SessionStart, agent, key: &key, subject: &["compact"] };
            parts = site.run_hooks(run, |context| context.session_start("compact")).await?.context;
        }
        parts.insert(0, restate::restate(&self.team, agent)?);
        Ok(parts.join("\n\n").trim().into())
    }

    fn live(&self, agent: &Agent, live: Live<'_>) {
        (self.watcher)(agent, live);
    }
}

impl Crew {
    /// Puts each of the person's waiting prompts to the `UserPromptSubmit` hooks, once.
    async fn vet_prompts(&self, agent: &Agent) -> Result<(), Halt> {
        let (site, store) = (&self.team.site, &self.team.site.store);
        let vetted = store.fact(agent.id, "vetted")?.unwrap_or(0);
        for letter in store.unread(agent.id)?.into_iter().filter(|letter| letter.id > vetted) {
            let News::Prompt { text, .. } = &letter.news else { continue };
            let run =
                HookRun { event: Event::UserPromptSubmit, agent, key: &format!("letter {}", letter.id), subject: &[] };
            let outcome = site.run_hooks(run, |context| context.user_prompt_submit(text)).await?;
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
