//! Roles for subagents and teammates.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Flaw;
use crate::document::Document;
use crate::markdown::{first_paragraph, one_line};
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
    pub max_turns: Option<usize>,
    /// The skills that it starts with.
    pub skills: Vec<String>,
    /// As in a settings file, or null.
    pub hooks: Value,
    pub path: PathBuf,
    pub is_the_projects: bool,
    /// Its plugin's place among the sources.
    pub plugin: Option<usize>,
    /// The keys of Claude Code's that it has and that do nothing here.
    pub(crate) unused: Vec<&'static str>,
}

impl Role {
    pub(crate) fn load(path: &Path) -> Result<Self, Flaw> {
        let document = Document::load(path)?;
        let (name, description) = (document.text("name")?, document.text("description")?);
        if name.is_none() && description.is_none() {
            return Err(Flaw::NoFrontMatter);
        }
        let count = |text: String| text.parse().ok().filter(|&count| count > 0);
        let max_turns = document
            .text("maxTurns")?
            .map(|text| count(text).ok_or(Flaw::Field { key: "maxTurns", expected: "a whole number above 0" }));
        Ok(Self {
            name: one_line(&name.unwrap_or(path.file_stem().unwrap_or_default().to_string_lossy().into()), MAX_NAME),
            description: one_line(description.as_deref().unwrap_or(first_paragraph(&document.body)), MAX_DESCRIPTION),
            max_turns: max_turns.transpose()?,
            skills: document.list("skills")?.unwrap_or_default(),
            hooks: document.get("hooks").cloned().unwrap_or_default(),
            path: path.to_owned(),
            is_the_projects: false,
            plugin: None,
            unused: document.present(&["mcpServers", "memory", "isolation", "effort", "background", "initialPrompt"]),
            tools: document.list("tools")?.filter(|tools| !tools.iter().any(|tool| tool == "*")),
            disallowed_tools: document.list("disallowedTools")?.unwrap_or_default(),
            model: document.text("model")?.filter(|model| !model.eq_ignore_ascii_case("inherit")),
            permission_mode: document.text("permissionMode")?,
            prompt: document.body,
        })
    }
}
