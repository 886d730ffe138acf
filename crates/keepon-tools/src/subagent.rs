//! `subagent`: the call makes an agent and parks. The host runs that agent like any other, and its end answers the call.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_skills::Role;
use keepon_store::{Agent, Kind, NewAgent, News, Profile, refuse};
use serde::Deserialize;
use serde_json::json;

use crate::Site;

const MAX_AT_ONCE: usize = 32;
/// What Claude Code calls a subagent with no role.
pub(crate) const NO_ROLE: &str = "general-purpose";

/// What a `.claude/agents` file makes of an agent.
pub fn role_profile(site: &Site, role: &Role) -> Profile {
    let own = |names: &[String]| -> Vec<String> {
        let each = |name: &String| match keepon_hooks::own_tool_names(name) {
            [] => vec![name.clone()],
            own => own.iter().map(|&name| name.into()).collect(),
        };
        names.iter().flat_map(each).collect()
    };
    Profile {
        role: role.name.clone(),
        instructions: role.prompt.clone(),
        // Such files name Claude's models, which this user may have no key for.
        model: role.model.clone().filter(|model| site.model(Some(model)).is_ok()),
        tools: role.tools.as_deref().map(own),
        without_tools: own(&role.disallowed_tools),
        read_only: role.permission_mode.as_deref() == Some("plan"),
        ..Profile::default()
    }
}

pub struct Subagent(pub Rc<Site>);

#[derive(Deserialize)]
struct Args {
    prompt: String,
    agent: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for Subagent {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "prompt": {"type": "string", "description": "The whole task: it sees nothing of your history"},
            "agent": {"type": "string", "description": "A role that your prompt lists"},
        });
        let description = "Hand a self-contained search or job to a helper with a fresh context, and get only its final \
                           text. Several calls in one reply run side by side.";
        spec("subagent", description, properties, &["prompt"])
    }

    /// It may do only what its caller may.
    fn reads_only(&self) -> bool {
        true
    }

    fn offered_to(&self, agent: &Agent) -> bool {
        agent.kind != Kind::Subagent
    }

    fn side_by_side(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let Args { prompt, agent: role } = call.args()?;
        let profile = self.profile(call.agent, role.as_deref().filter(|role| !role.is_empty() && *role != NO_ROLE))?;
        call.transact(|tx| {
            if tx.family(call.agent.id)?.len() > MAX_AT_ONCE {
                refuse!("{MAX_AT_ONCE} of your subagents run already. Call it again when they have finished.");
            }
            let name = format!("{}.sub-{}", call.agent.name, call.pending.id);
            let new = NewAgent {
                parent: Some((call.agent.id, call.pending.id)),
                ..NewAgent::new(&name, Kind::Subagent, profile)
            };
            tx.post(tx.create_agent(&call.agent.session, &new)?.id, &News::prompt(prompt))?;
            Ok(tx.park(call.pending.id, &format!("subagent {name}"))?)
        })
    }
}

impl Subagent {
    fn profile(&self, caller: &Agent, role: Option<&str>) -> Result<Profile, ToolError> {
        let library = &self.0.library;
        let mut profile = match role.map(|name| library.role(name).ok_or(name)) {
            None => Profile::default(),
            Some(Ok(role)) => role_profile(&self.0, role),
            Some(Err(name)) => {
                let known: Vec<_> = library.roles().iter().map(|role| role.name.as_str()).chain([NO_ROLE]).collect();
                refuse!("There is no role `{name}`. The roles are: {}.", known.join(", "))
            }
        };
        let own = &caller.profile;
        profile.model = profile.model.or_else(|| own.model.clone());
        profile.read_only |= own.read_only;
        profile.without_tools.extend(own.without_tools.iter().cloned());
        profile.tools = match (profile.tools, &own.tools) {
            (Some(tools), Some(allowed)) => Some(tools.into_iter().filter(|tool| allowed.contains(tool)).collect()),
            (tools, allowed) => tools.or_else(|| allowed.clone()),
        };
        Ok(profile)
    }
}
