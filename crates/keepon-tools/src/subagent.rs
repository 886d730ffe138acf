//! `subagent`: the call makes an agent and parks. The host runs that agent like any other, and its end answers the call.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_store::{Agent, Kind, NewAgent, News, Profile, refuse};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::roles::{NO_ROLE, Roles};

const MAX_AT_ONCE: usize = 32;

pub struct Subagent(pub Rc<Roles>);

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The whole task: it sees nothing of your history
    prompt: String,
    /// A role that your prompt lists
    agent: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Tool for Subagent {
    fn spec(&self) -> ToolSpec {
        let description = "Hand a self-contained search or job to a helper with a fresh context, and get only its final \
                           text. Several calls in one reply run side by side.";
        spec::<Args>("subagent", description)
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
        let profile = self.profile(call, role.as_deref().filter(|role| !role.is_empty() && *role != NO_ROLE))?;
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
    fn profile(&self, call: Invocation<'_>, role: Option<&str>) -> Result<Profile, ToolError> {
        let (library, caller) = (&self.0.library, call.agent);
        let mut profile = match role.map(|name| library.role(name).ok_or(name)) {
            None => Profile::default(),
            Some(Ok(role)) => self.0.profile(&call.store.flags(&caller.session)?, role),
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
