//! Which files a search looks at.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use ignore::WalkBuilder;
use keepon_text::clip;

use crate::Cause;
use crate::text::relative;

const MAX_GLOB: usize = 2000;
const MAX_READINGS: usize = 32;

/// A walk in name order that follows `.gitignore`, takes in hidden files and leaves out `.git`.
pub fn walker(root: &Path) -> WalkBuilder {
    // Requiring git is also what keeps an ignore file above the repository, such as `*` in a home folder, out of it.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(in_repository).current_dir(root).sort_by_file_name(Ord::cmp);
    walker.filter_entry(|entry| entry.file_name() != ".git");
    walker
}

/// A glob pattern. One with no `/` matches at any depth, and a leading `!` turns it round.
pub struct Filter<'a> {
    set: GlobSet,
    negated: bool,
    bases: Vec<&'a Path>,
    /// Where the pattern's first parts lead, if they name a file or folder outright.
    pub named: Option<PathBuf>,
}

impl<'a> Filter<'a> {
    pub fn new(pattern: &str, root: &'a Path, cwd: &'a Path) -> Result<Self, Cause> {
        if pattern.len() > MAX_GLOB {
            return Err(Cause::Glob(format!("it is longer than {MAX_GLOB} bytes")));
        }
        let (negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let folder = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
        let mut glob = match Path::new(pattern).strip_prefix(folder) {
            Ok(inside) => inside.to_string_lossy().into_owned(),
            Err(_) if pattern.trim_end_matches('/').contains('/') => pattern.trim_start_matches("./").to_owned(),
            Err(_) => format!("**/{pattern}"),
        };
        if glob.starts_with('/') || glob.split('/').any(|part| part == "..") {
            return Err(Cause::Glob("it points outside the folder searched, so name that folder as `path`".to_owned()));
        }
        if glob.ends_with('/') {
            glob.push_str("**");
        }
        let set = compile(&glob).map_err(|error| Cause::Glob(clip(&error.to_string(), 500)))?;
        let plain: PathBuf = glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
        let is_elsewhere_too = folder != cwd && cwd.join(&plain).exists();
        let named =
            Some(folder.join(plain)).filter(|named| root.is_dir() && named.exists() && !negated && !is_elsewhere_too);
        // Models often repeat `path` at the start of the pattern, so it may be relative to either.
        let bases = if folder.starts_with(cwd) { vec![folder, cwd] } else { vec![folder] };
        Ok(Self { set, negated, bases, named })
    }

    pub fn takes(&self, path: &Path) -> bool {
        self.bases.iter().any(|base| self.set.is_match(relative(path, base))) != self.negated
    }
}

/// Brackets are a range of characters, or part of a name such as `[locale]`. Each part of the path may be either.
fn compile(glob: &str) -> Result<GlobSet, globset::Error> {
    let mut readings = vec![Vec::new()];
    for part in glob.split('/') {
        let mut forms = vec![part.to_owned()];
        if part.contains('[') && part.contains(']') && !part.contains('\\') && readings.len() < MAX_READINGS {
            forms.push(part.replace('[', r"\[").replace(']', r"\]"));
        }
        let longer = |start: &Vec<String>| {
            Vec::from_iter(forms.iter().map(|form| [&start[..], std::slice::from_ref(form)].concat()))
        };
        readings = readings.iter().flat_map(longer).collect();
    }
    let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
    let usable: Vec<_> = readings.iter().filter_map(|parts| build(&parts.join("/")).ok()).collect();
    GlobSet::new(if usable.is_empty() { vec![build(glob)?] } else { usable })
}
