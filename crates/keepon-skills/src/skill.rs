//! Skills and commands: prompts that are loaded on demand.

use std::path::{Path, PathBuf};

use crate::Flaw;
use crate::document::Document;
use crate::markdown::{first_paragraph, one_line};

pub const MAX_NAME: usize = 128;
pub const MAX_DESCRIPTION: usize = 1536;

/// A skill or a command. Its body stays on disk until it is asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub model_invocable: bool,
    pub user_invocable: bool,
    pub argument_hint: Option<String>,
    pub path: PathBuf,
    /// The name of a skill's folder or a command's file, which finds it too.
    pub(crate) alias: String,
    /// Its plugin's place among the sources.
    pub(crate) plugin: Option<usize>,
    /// The keys of Claude Code's that it has and that do nothing here.
    pub(crate) unused: Vec<&'static str>,
}

impl Skill {
    /// Reads a `SKILL.md`.
    pub(crate) fn load(path: &Path) -> Result<Self, Flaw> {
        let document = Document::load(path)?;
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        Self::new(&document, path, document.text("name")?.as_deref().unwrap_or(&folder), &folder)
    }

    /// Reads a command, which is named by its place under `root`: `git/push.md` is `git:push`.
    pub(crate) fn load_command(root: &Path, path: &Path) -> Result<Self, Flaw> {
        let name = path.strip_prefix(root).unwrap_or(path).with_extension("").to_string_lossy().replace('/', ":");
        Self::new(&Document::load(path)?, path, &name, &path.file_stem().unwrap_or_default().to_string_lossy())
    }

    fn new(document: &Document, path: &Path, name: &str, alias: &str) -> Result<Self, Flaw> {
        let what = document.text("description")?.unwrap_or_else(|| first_paragraph(&document.body).to_owned());
        let when = document.text("when_to_use")?.unwrap_or_default();
        Ok(Self {
            name: one_line(name, MAX_NAME),
            description: one_line(&format!("{what} {when}"), MAX_DESCRIPTION),
            model_invocable: document.flag("disable-model-invocation")? != Some(true),
            user_invocable: document.flag("user-invocable")? != Some(false),
            // A hint is only a nicety: one in an odd shape does not cost the skill.
            argument_hint: document.text("argument-hint").ok().flatten().map(|hint| one_line(&hint, MAX_NAME)),
            path: path.to_owned(),
            alias: alias.to_owned(),
            plugin: None,
            unused: document.present(&[
                "allowed-tools",
                "disallowed-tools",
                "hooks",
                "model",
                "effort",
                "context",
                "agent",
                "paths",
            ]),
        })
    }
}
