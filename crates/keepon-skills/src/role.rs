//! Roles for subagents and teammates.

use std::path::Path;

use crate::Flaw;
use crate::document::Document;
use crate::markdown::one_line;
use crate::skill::{MAX_DESCRIPTION, MAX_NAME};

/// An agent file. Tools, model and mode are as its author wrote them, in Claude Code's terms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Role {
    pub name: String,
    pub description: String,
    pub prompt: String,
    /// `None` means every tool.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// `None` means the model of whoever starts the agent.
    pub model: Option<String>,
    pub permission_mode: Option<String>,
}

impl Role {
    pub(crate) fn load(path: &Path) -> Result<Self, Flaw> {
        let document = Document::load(path)?;
        let required = |key| document.text(key)?.ok_or(Flaw::Field { key, expected: "given" });
        Ok(Self {
            name: one_line(&required("name")?, MAX_NAME),
            description: one_line(&required("description")?, MAX_DESCRIPTION),
            tools: document.list("tools")?.filter(|tools| !tools.iter().any(|tool| tool == "*")),
            disallowed_tools: document.list("disallowedTools")?.unwrap_or_default(),
            model: document.text("model")?.filter(|model| !model.eq_ignore_ascii_case("inherit")),
            permission_mode: document.text("permissionMode")?,
            prompt: document.body,
        })
    }
}
