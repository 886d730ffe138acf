//! The folders that instructions, skills, commands and roles are read from.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default)]
pub struct Sources {
    pub home: PathBuf,
    /// Claude Code's personal folder.
    pub claude: PathBuf,
    /// The folder of an organisation's files.
    pub managed: Option<PathBuf>,
    pub project: PathBuf,
    /// Where the run starts.
    pub start: PathBuf,
    pub plugins: Vec<Plugin>,
}

/// Each part is a file or a folder. Its items are named `plugin:item`.
#[derive(Debug, Clone, Default)]
pub struct Plugin {
    pub name: String,
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    /// Such as `CLAUDE_PLUGIN_ROOT`, which its texts may name.
    pub variables: Vec<(String, String)>,
}

impl Sources {
    /// With the usual personal folder, no plugins, and a start at the top of the project.
    pub fn new(home: &Path, project: &Path) -> Self {
        let (claude, start) = (home.join(".claude"), project.into());
        Self { home: home.into(), claude, managed: None, project: project.into(), start, plugins: Vec::new() }
    }

    /// From the start up to the top of the project.
    pub(crate) fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let below =
            self.start.ancestors().take_while(|folder| folder.starts_with(&self.project) && *folder != self.project);
        below.chain([self.project.as_path()])
    }
}

impl Plugin {
    pub(crate) fn fill(&self, text: &str) -> String {
        self.variables.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    }
}
