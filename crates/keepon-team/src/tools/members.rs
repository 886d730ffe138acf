//! `spawn_teammate`, `list_teammates` and `request_shutdown`.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, NoArgs, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_settings::{Member, check_agent_name};
use keepon_store::{Agent, Kind, NewAgent, Result, Source, millis, refuse};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{is_member, leads};
use crate::briefing::{BRIEF, teammate_lines};
use crate::roster;
use crate::team::Team;

pub(super) struct SpawnTeammate(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct SpawnArgs {
    name: String,
    role: Option<String>,
    /// A job to start on now, in your folder; its answer comes as a <message>
    prompt: Option<String>,
    #[serde(default)]
    capabilities: Vec<String>,
    model: Option<String>,
    /// It can only read until you approve its plan
    #[serde(default)]
    plan_approval: bool,
}

#[async_trait::async_trait(?Send)]
impl Tool for SpawnTeammate {
    fn spec(&self) -> ToolSpec {
        spec::<SpawnArgs>(
            "spawn_teammate",
            "Start a teammate with a context of its own. When idle, it takes ready tasks by itself.",
        )
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        leads(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (team, SpawnArgs { name, role, prompt, capabilities, model, plan_approval }) = (&self.0, call.args()?);
        check_agent_name(&name).map_err(ToolError::Refused)?;
        let member = Member {
            name,
            role,
            prompt: None,
            capabilities,
            model: model.filter(|model| !model.is_empty()),
            plan_approval,
        };
        let profile = roster::profile(team, &member, Source::Spawned)?;
        team.open_queue().await?;
        call.commit(|tx| {
            let (teammate, most) = (tx.create_agent(&team.session, &NewAgent::new(&member.name, Kind::Teammate, profile))?, team.settings.team.max_agents);
            if tx.team_size(&team.session)? > most {
                refuse!("The team has {most} teammates, which is the most (`team.max_agents`). Use one of them, or shut one down.");
            }
            let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) else {
                return Ok(format!("{} has joined, and takes ready tasks that fit it.", teammate.name));
            };
            tx.set_fact(teammate.id, BRIEF, &prompt)?;
            tx.send_spawn_prompt(call.agent, &teammate, &prompt)?;
            Ok(format!("{} has started. Its answer will arrive as a <message>; end your turn to wait for it.", teammate.name))
        })
    }
}

pub(super) struct ListTeammates;

#[async_trait::async_trait(?Send)]
impl Tool for ListTeammates {
    fn spec(&self) -> ToolSpec {
        spec::<NoArgs>("list_teammates", "Who is on the team, and what each does.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        is_member(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let lines = teammate_lines(call.store, &call.agent.session)?;
        Ok(Answer::text(if lines.is_empty() {
            "There is only the lead.".into()
        } else {
            format!("Beside the lead:\n{}", lines.join("\n"))
        }))
    }
}

pub(super) struct RequestShutdown(pub Rc<Team>);

#[derive(Deserialize, JsonSchema)]
struct ShutdownArgs {
    name: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for RequestShutdown {
    fn spec(&self) -> ToolSpec {
        let description = "Stop a teammate that is on the wrong track; its task goes back to the board. Idle ones cost nothing and need no stopping.";
        spec::<ShutdownArgs>("request_shutdown", description)
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        leads(agent)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let ShutdownArgs { name } = call.args()?;
        call.commit(|tx| {
            let agent = tx.agent_named(&call.agent.session, &name)?;
            if agent.kind != Kind::Teammate || agent.dismissed {
                refuse!("{name} is not a teammate, or has been shut down already.");
            }
            tx.request_dismissal(agent.id, tx.now + millis(self.0.settings.team.shutdown_grace_s))?;
            Ok(format!("{name} will stop after its current call. A <shutdown_ack> follows."))
        })
    }
}
