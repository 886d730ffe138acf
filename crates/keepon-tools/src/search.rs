//! `glob` and `grep`.

use std::path::Path;
use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_commands::off_thread;
use keepon_files::Query;
use keepon_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::permission::Permissions;

/// Files that a rule keeps from the agent are left out of what it finds.
async fn search(
    permissions: &Permissions,
    call: Invocation<'_>,
    path: String,
    search: impl FnOnce(&Path, &Path, &dyn Fn(&Path) -> bool) -> Result<String, keepon_files::Error> + Send + 'static,
) -> Result<Answer, ToolError> {
    let place = permissions.commands.workplace(call.agent)?;
    let allowed =
        permissions.in_scene(permissions.commands.mode(&call.agent.session)?, &place, keepon_guard::read_filter);
    let run =
        move || search(&place.resolve(&path), &place.cwd, &allowed).map_err(|error| error.relative_to(&place.cwd));
    let found = off_thread(run).await;
    found.map(Answer::text).map_err(ToolError::refused)
}

pub struct Glob(pub Rc<Permissions>);

#[derive(Deserialize, JsonSchema)]
struct GlobArgs {
    pattern: String,
    #[serde(default)]
    path: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec::<GlobArgs>("glob", "List the files that match a pattern such as src/**/*.rs. Follows .gitignore.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let GlobArgs { pattern, path } = call.args()?;
        search(&self.0, call, path, move |root, cwd, allowed| keepon_files::glob(&pattern, root, cwd, allowed)).await
    }
}

pub struct Grep(pub Rc<Permissions>);

/// Those that are offered. The rest of a [`Query`] is understood too.
#[derive(Deserialize, JsonSchema)]
struct GrepArgs {
    pattern: String,
    #[serde(default)]
    path: String,
    /// Only files that match, such as *.py
    glob: Option<String>,
    /// Lines around each match
    #[serde(default)]
    context: usize,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    files_only: bool,
}

#[async_trait::async_trait(?Send)]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let description = "Find the lines that match a regular expression (ripgrep syntax). Follows .gitignore.";
        spec::<GrepArgs>("grep", description)
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let GrepArgs { pattern, path, glob, context, ignore_case, files_only } = call.args()?;
        let query = Query { pattern, glob, context, ignore_case, files_only, ..call.args()? };
        search(&self.0, call, path, move |root, cwd, allowed| keepon_files::grep(&query, root, cwd, allowed)).await
    }
}
