//! Which files a search looks at.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use ignore::WalkBuilder;

use crate::Cause;
use crate::text::clip;

const MAX_GLOB: usize = 2000;

/// A walk in name order that follows `.gitignore`, takes in hidden files and leaves out `.git`.
pub fn walker(root: &Path) -> WalkBuilder {
    // Requiring git is also what keeps an ignore file above the repository, such as `*` in a home folder, out of it.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(in_repository).current_dir(root).sort_by_file_name(Ord::cmp);
    walker.filter_entry(|entry| entry.file_name() != ".git");
    walker
}

/// A path as the model is shown it.
pub fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path)
}

/// A glob pattern. One with no `/` matches at any depth, and a leading `!` turns it round.
pub struct Filter<'a> {
    set: GlobSet,
    negated: bool,
    bases: Vec<&'a Path>,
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
        let set = GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build();
        let set =
            set.and_then(|glob| GlobSet::new([glob])).map_err(|error| Cause::Glob(clip(&error.to_string(), 500)))?;
        // Models often repeat `path` at the start of the pattern, so it may be relative to either.
        let bases = if folder.starts_with(cwd) { vec![folder, cwd] } else { vec![folder] };
        Ok(Self { set, negated, bases })
    }

    pub fn takes(&self, path: &Path) -> bool {
        self.bases.iter().any(|base| self.set.is_match(relative(path, base))) != self.negated
    }
}
