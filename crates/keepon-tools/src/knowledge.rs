//! `load_skill` and `remember`.

use std::path::PathBuf;
use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_model::ToolSpec;
use keepon_skills::Library;
use keepon_store::refuse;
use schemars::JsonSchema;
use serde::Deserialize;

pub struct LoadSkill(pub Rc<Library>);

#[derive(Deserialize, JsonSchema)]
struct SkillArgs {
    name: String,
    #[schemars(skip)]
    #[serde(default)]
    args: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for LoadSkill {
    fn spec(&self) -> ToolSpec {
        let description = "Load the instructions of a skill that your prompt lists, before work that it fits.";
        spec::<SkillArgs>("load_skill", description)
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let SkillArgs { name, args } = call.args()?;
        if self.0.skill(&name).is_some_and(|skill| !skill.model_invocable) {
            refuse!("Only a person can invoke the skill `{name}`. Go on without it.");
        }
        self.0.expand(&name, &args).map(Answer::text).map_err(ToolError::refused)
    }
}

/// With the folder that the notes are in.
pub struct Remember(pub PathBuf);

#[derive(Deserialize, JsonSchema)]
struct NoteArgs {
    name: String,
    /// One line, shown to later sessions
    description: String,
    content: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for Remember {
    fn spec(&self) -> ToolSpec {
        let description = "Keep a note for later sessions in this project: a lasting fact that the code does not show. \
                           The same name replaces it.";
        spec::<NoteArgs>("remember", description)
    }

    /// Writing the same note again after a kill changes nothing.
    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let NoteArgs { name, description, content } = call.args()?;
        let path = keepon_skills::remember(&self.0, &name, &description, &content).map_err(ToolError::refused)?;
        Ok(Answer::text(format!("Kept in {}.", path.display())))
    }
}
