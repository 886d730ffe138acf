//! `glob` and `grep`.

use std::path::Path;
use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_commands::off_thread;
use keepon_files::Query;
use keepon_model::ToolSpec;
use serde::Deserialize;
use serde_json::json;

use crate::permission::Permissions;

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    path: String,
}

type Search = fn(&Query, &Path, &Path, &dyn Fn(&Path) -> bool) -> Result<String, keepon_files::Error>;

/// Files that a rule keeps from the agent are left out of what it finds.
async fn search(permissions: &Permissions, call: Invocation<'_>, search: Search) -> Result<Answer, ToolError> {
    let (query, Start { path }, place) =
        (call.args::<Query>()?, call.args()?, permissions.commands.workplace(call.agent)?);
    let allowed =
        permissions.in_scene(permissions.commands.mode(&call.agent.session)?, &place, keepon_guard::read_filter);
    let run = move || {
        search(&query, &place.resolve(&path), &place.cwd, &allowed).map_err(|error| error.relative_to(&place.cwd))
    };
    let found = off_thread(run).await;
    found.map(Answer::text).map_err(ToolError::refused)
}

pub struct Glob(pub Rc<Permissions>);

#[async_trait::async_trait(?Send)]
impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"pattern": {"type": "string"}, "path": {"type": "string"}});
        spec(
            "glob",
            "List the files that match a pattern such as src/**/*.rs. Follows .gitignore.",
            properties,
            &["pattern"],
        )
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        search(&self.0, call, |args, root, cwd, allowed| keepon_files::glob(&args.pattern, root, cwd, allowed)).await
    }
}

pub struct Grep(pub Rc<Permissions>);

#[async_trait::async_trait(?Send)]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string"},
            "path": {"type": "string"},
            "glob": {"type": "string", "description": "Only files that match, such as *.py"},
            "context": {"type": "integer", "description": "Lines around each match"},
            "ignore_case": {"type": "boolean"},
            "files_only": {"type": "boolean"},
        });
        let description = "Find the lines that match a regular expression (ripgrep syntax). Follows .gitignore.";
        spec("grep", description, properties, &["pattern"])
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        search(&self.0, call, keepon_files::grep).await
    }
}
