//! The roles that subagents and teammates can be given.

use std::rc::Rc;

use keepon_skills::{Library, Role};
use keepon_store::{Flags, Profile};

use crate::models::Models;

/// What Claude Code calls a subagent with no role.
pub(crate) const NO_ROLE: &str = "general-purpose";

pub struct Roles {
    pub library: Rc<Library>,
    pub models: Rc<Models>,
}

impl Roles {
    /// What a `.claude/agents` file makes of an agent.
    pub fn profile(&self, flags: &Flags, role: &Role) -> Profile {
        let own = |names: &[String]| names.iter().flat_map(|name| keepon_names::own_tool_names(name)).collect();
        let skill = |name: &String| {
            self.library.expand(name, "").unwrap_or_else(|_| format!("(Your skill `{name}` is not installed.)"))
        };
        Profile {
            role: role.name.clone(),
            instructions: [role.prompt.clone()]
                .into_iter()
                .chain(role.skills.iter().map(skill))
                .collect::<Vec<_>>()
                .join("\n\n"),
            // Such files name Claude's models, which this user may have no key for.
            model: role.model.clone().filter(|model| self.models.get(flags, Some(model)).is_ok()),
            tools: role.tools.as_deref().map(own),
            without_tools: own(&role.disallowed_tools),
            read_only: role.permission_mode.as_deref() == Some("plan"),
            ..Profile::default()
        }
    }
}
