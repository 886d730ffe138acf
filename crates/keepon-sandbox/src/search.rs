//! Finds the paths that patterns name now.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::Pattern;
use crate::system_paths::{IGNORES_CASE, is_the_kernels};

/// Outside the workspace a pattern may span the disk, so only this many entries are looked at, the nearest first.
const MOST_ENTRIES_OUTSIDE: usize = 50_000;

pub(crate) fn find(patterns: &[Pattern], workspace: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut globs) = (Vec::new(), BTreeMap::<&Path, Vec<&str>>::new());
    for Pattern { path, glob } in patterns {
        match glob {
            Some(glob) => globs.entry(path).or_default().push(glob),
            None => found.extend(path.symlink_metadata().is_ok().then(|| path.clone())),
        }
    }
    for (top, globs) in globs {
        let search = Search::new(top, &globs).map_err(io::Error::other)?;
        match workspace {
            Some(workspace) if top.starts_with(workspace) => search.walk(top, usize::MAX, &mut found),
            Some(workspace) if workspace.starts_with(top) => {
                search.walk(workspace, usize::MAX, &mut found);
                search.walk(top, MOST_ENTRIES_OUTSIDE, &mut found);
            }
            _ => search.walk(top, MOST_ENTRIES_OUTSIDE, &mut found),
        }
    }
    Ok(found)
}

struct Search<'a> {
    top: &'a Path,
    globs: &'a [&'a str],
    set: GlobSet,
    deepest: usize,
}

impl<'a> Search<'a> {
    fn new(top: &'a Path, globs: &'a [&'a str]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            set.add(GlobBuilder::new(glob).literal_separator(true).case_insensitive(IGNORES_CASE).build()?);
        }
        let depth = |glob: &&str| if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
        Ok(Self { top, globs, set: set.build()?, deepest: globs.iter().map(depth).max().unwrap_or(0) })
    }

    fn walk(&self, start: &Path, mut entries_left: usize, found: &mut Vec<PathBuf>) {
        let mut folders = VecDeque::from([start.to_owned()]);
        while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(entries_left) {
                entries_left -= 1;
                let path = entry.path();
                let inside = path.strip_prefix(self.top).unwrap_or(&path);
                if self.set.is_match(inside) {
                    found.push(path);
                } else if inside.components().count() < self.deepest && self.enters(&entry) {
                    folders.push_back(path);
                }
            }
        }
    }

    /// What tools have installed or built is most of a tree, and is searched only for a glob that names it.
    fn enters(&self, entry: &DirEntry) -> bool {
        let (name, path) = (entry.file_name(), entry.path());
        let is_built = || {
            [".git", "node_modules", "site-packages", "__pycache__"].iter().any(|built| name == *built)
                || (name == "target" && path.join("CACHEDIR.TAG").exists())
        };
        let is_named = || self.globs.iter().any(|glob| glob.split('/').any(|part| name == part));
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_the_kernels(&path) && (!is_built() || is_named())
    }
}
