//! Which MCP servers the files name, and which of those are switched off.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::layer::{Layer, Origin};
use crate::server_pattern::{Pattern, is_same};
use crate::{Env, Error, Plugin, ProjectFiles, claude};

const PROJECT_SERVERS: &str = ".mcp.json";
/// What messages have in place of a file's name.
const EDITOR: &str = "the editor's settings";

/// A file, and its servers by name.
type List = (PathBuf, Map<String, Value>);

#[derive(Default)]
pub(crate) struct Servers {
    personal: List,
    project: List,
    folder: List,
    /// The person's own for this project.
    local: List,
    pub of_the_editor: Map<String, Value>,
    /// If an organisation has such a file, no other server is used.
    managed: Option<List>,
    /// Those that the person has switched off for this project.
    off: Vec<String>,
    notes: Vec<String>,
}

impl Servers {
    /// A list of servers shuts nothing, so the run can go on without a broken one.
    pub fn read(
        env: &Env,
        files: ProjectFiles,
        managed: Option<&Path>,
        layers: &[Layer],
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut warn = |error: Error| warnings.push(format!("{error}; its MCP servers are left out"));
        let mut list =
            |file: PathBuf| (file.clone(), claude::project_servers(&file).map_err(&mut warn).unwrap_or_default());
        let mut servers = Self {
            project: list(files.find(PROJECT_SERVERS)),
            folder: if files.start == files.checkout {
                List::default()
            } else {
                list(files.start.join(PROJECT_SERVERS))
            },
            managed: managed.map(|folder| folder.join("managed-mcp.json")).filter(|file| file.exists()).map(list),
            ..Self::default()
        };
        if let Ok(file) = env.claude_state() {
            let state = claude::personal_servers(&file, files).map_err(warn).unwrap_or_default();
            (servers.personal, servers.local, servers.off) =
                ((file.clone(), state.all), (file, state.local), state.off);
        }
        for (file, list) in [&mut servers.project, &mut servers.folder] {
            list.retain(|name, _| {
                let by = layers.iter().find(|layer| layer.curbs.servers_off.contains(name));
                servers
                    .notes
                    .extend(by.map(|by| left_out(name, file, &format!("{} switches it off", by.file.display()))));
                by.is_none()
            });
        }
        servers
    }

    /// Those that need trust.
    pub fn of(&mut self, origin: Origin) -> (&Path, &mut Map<String, Value>) {
        let (file, list) = if origin == Origin::Folder { &mut self.folder } else { &mut self.project };
        (file, list)
    }

    /// A later one wins.
    pub fn in_use(
        self,
        plugins: &[Plugin],
        layers: &[Layer],
        unused: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Vec<(PathBuf, Value)> {
        unused.extend(self.notes);
        let of_plugins = plugins.iter().flat_map(|plugin| plugin.servers.iter().cloned());
        let mut lists: Vec<_> = of_plugins.chain([self.personal, self.project, self.folder, self.local]).collect();
        lists.push((EDITOR.into(), self.of_the_editor));
        let only = self.managed.as_ref().map(|(file, _)| file.clone());
        lists.extend(self.managed);
        for (file, list) in &mut lists {
            let is_managed = only.as_ref() == Some(file);
            list.retain(|name, server| {
                let forbids = |layer: &&Layer| {
                    let names = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name, server));
                    names(&layer.curbs.servers_denied)
                        || (!is_managed && layer.curbs.servers_allowed.as_ref().is_some_and(|allowed| !names(allowed)))
                };
                let by = layers.iter().find(forbids).map(|layer| &layer.file).or(only.as_ref().filter(|_| !is_managed));
                let is_off = self.off.iter().any(|off| is_same(off, name));
                let why = by.map(|by| format!("{} does not allow it", by.display()));
                let why = why.or(is_off.then(|| "it is switched off in Claude Code".into()));
                // `doctor` does not know an editor's servers, so it could not tell of them.
                let lines = if file == Path::new(EDITOR) { &mut *warnings } else { &mut *unused };
                lines.extend(why.as_ref().map(|why| left_out(name, file, why)));
                why.is_none()
            });
        }
        lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(file, list)| (file, list.into())).collect()
    }
}

fn left_out(name: &str, file: &Path, why: &str) -> String {
    format!("the MCP server {name} in {}: {why}", file.display())
}
