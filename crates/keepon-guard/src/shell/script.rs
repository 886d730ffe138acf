//! The parts of a command line.

use std::path::{Path, PathBuf};

use super::arguments::after_flags;
use super::word::Word;
use crate::access::Access;

/// The folders that the shell may be in. `None` is one that cannot be known.
pub(crate) type Dirs = Vec<Option<PathBuf>>;

#[derive(Default)]
pub(crate) struct Script {
    pub parts: Vec<Part>,
    pub redirects: Vec<Redirect>,
    /// Why some of what it runs cannot be known.
    pub unknown: Option<&'static str>,
    /// It runs text in which a variable's value could hide a further command.
    pub spliced: bool,
    /// It has syntax that can change what a harmless command does, such as a function or arithmetic.
    pub intricate: bool,
}

/// One simple command. With no words, it only sets variables.
#[derive(Clone)]
pub(crate) struct Part {
    /// The assignments that could change what it does, as written.
    pub variables: Vec<String>,
    pub words: Vec<Word>,
    pub dirs: Dirs,
    /// The index of the part that runs this one.
    pub parent: Option<usize>,
    /// It does nothing but run its children, as `timeout` does.
    pub transparent: bool,
}

pub(crate) struct Redirect {
    pub access: Access,
    pub target: Word,
    pub dirs: Dirs,
}

impl Part {
    /// The program's name without its folder, or nothing if that cannot be known.
    pub(crate) fn name(&self) -> &str {
        let Some(first) = self.words.first() else { return "" };
        let name = first.best().rsplit('/').next().unwrap_or_default();
        let wild = first.glob && name.contains(['*', '?', '[']);
        if wild || (first.value.is_none() && name.contains(['$', '`', '{', '}', ')', '\\', ' '])) { "" } else { name }
    }

    pub(crate) fn args(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments from git's subcommand on.
    pub(crate) fn git_args(&self) -> &[Word] {
        let valued = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];
        after_flags(self.args(), &valued)
    }

    /// A program of the project may be called `ls` too.
    pub(crate) fn is_system_program(&self) -> bool {
        let first = self.words.first().filter(|first| first.literal);
        first.is_some_and(|first| matches!(first.text.strip_suffix(self.name()), Some("" | "/bin/" | "/usr/bin/")))
    }

    /// As it was written.
    pub(crate) fn line(&self) -> String {
        self.spell(|word| &word.source)
    }

    /// Without its quotes.
    pub(crate) fn plain_line(&self) -> String {
        self.spell(|word| &word.text)
    }

    fn spell(&self, form: fn(&Word) -> &str) -> String {
        self.variables.iter().map(String::as_str).chain(self.words.iter().map(form)).collect::<Vec<_>>().join(" ")
    }
}

/// Where a word may point, from each of the folders.
pub(crate) fn paths(value: Option<&str>, dirs: &Dirs) -> Dirs {
    match value.map(Path::new) {
        None => vec![None],
        Some(path) if path.is_absolute() => vec![Some(path.into())],
        Some(path) => dirs.iter().map(|dir| Some(dir.as_ref()?.join(path))).collect(),
    }
}
