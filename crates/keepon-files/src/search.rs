//! Going through the files of a search, and saying what it passed over.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use keepon_text::some_of;

use crate::Error;
use crate::text::relative;
use crate::walk::{Filter, walker};

/// Bytes of results, and of the counts that follow results which were cut.
const MAX_LISTING: usize = 12_000;
const MAX_COUNTS: usize = 2_000;
const MOST_NAMED: usize = 6;
/// How deep a search that found nothing looks for what is ignored, to name it.
const IGNORED_DEPTH: usize = 3;

/// Lists the files under `root` that match `pattern` and are `allowed`.
pub fn glob(pattern: &str, root: &Path, cwd: &Path, allowed: &dyn Fn(&Path) -> bool) -> Result<String, Error> {
    let (mut search, mut folders) = (Search::new(root, cwd), BTreeMap::new());
    search.visit(Some(pattern), allowed, |search, path, _| {
        search.push(&relative(path, cwd).to_string_lossy());
        *folders.entry(format!("{}/", relative(path.parent().unwrap_or(path), cwd).display())).or_insert(0) += 1;
    })?;
    Ok(search.finish("No files match", "Files in each folder", &Vec::from_iter(folders)))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passed {
    Link,
    Unreadable,
    NotUtf8,
    BinaryMatch,
    Ignored,
}

impl Passed {
    fn words(self) -> &'static str {
        match self {
            Self::Link => "Links are not followed, unless you give one as `path`",
            Self::Unreadable => "Could not be read",
            Self::NotUtf8 => "Not UTF-8, so only an ASCII pattern can match",
            Self::BinaryMatch => "Binary files that match, not shown",
            Self::Ignored => "What is ignored is not searched, unless you give it as `path`",
        }
    }
}

pub struct Search<'a> {
    root: &'a Path,
    cwd: &'a Path,
    listing: String,
    pub is_cut: bool,
    passed: BTreeMap<Passed, Vec<String>>,
    /// Files that a rule closes. Not even their names are given.
    closed: usize,
}

impl<'a> Search<'a> {
    pub fn new(root: &'a Path, cwd: &'a Path) -> Self {
        Self { root, cwd, listing: String::new(), is_cut: false, passed: BTreeMap::new(), closed: 0 }
    }

    /// Calls `each` with every file to look at, and whether it is a link that was not asked for by name.
    pub fn visit(
        &mut self,
        glob: Option<&str>,
        allowed: &dyn Fn(&Path) -> bool,
        mut each: impl FnMut(&mut Self, &Path, bool),
    ) -> Result<(), Error> {
        let root = self.root;
        let fail = |cause| Error::new(root, cause);
        root.metadata().map_err(|error| fail(error.into()))?;
        let filter = glob.map(|glob| Filter::new(glob, root, self.cwd)).transpose().map_err(fail)?;
        let start = filter.as_ref().and_then(|filter| filter.named.as_deref()).unwrap_or(root);
        // A rule may name a file by the way through a link, or by where that leads.
        let real = start.canonicalize().ok().filter(|real| real != start);
        let is_open = |path: &Path| {
            let inside = path.strip_prefix(start).unwrap_or(path);
            allowed(path) && real.as_ref().is_none_or(|real| allowed(real.join(inside).components().as_path()))
        };
        for entry in walker(start).build() {
            let entry = match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| !kind.is_dir()) => entry,
                Err(ignore::Error::WithPath { path, err }) if err.is_io() => {
                    self.pass(Passed::Unreadable, &path);
                    continue;
                }
                _ => continue,
            };
            let (path, is_link) = (entry.path(), entry.path_is_symlink() && entry.depth() > 0);
            let is_wanted = filter.as_ref().is_none_or(|filter| filter.takes(path));
            if is_link && path.is_dir() && is_open(path) {
                self.pass(Passed::Link, path);
            } else if is_wanted && is_open(path) {
                each(self, path, is_link);
            } else if is_wanted {
                self.closed += 1;
            }
        }
        if self.listing.is_empty() {
            ignored_under(start).iter().filter(|path| is_open(path)).for_each(|path| self.pass(Passed::Ignored, path));
        }
        Ok(())
    }

    pub fn pass(&mut self, why: Passed, path: &Path) {
        self.passed.entry(why).or_default().push(relative(path, self.cwd).display().to_string());
    }

    pub fn push(&mut self, line: &str) {
        self.is_cut |= self.listing.len() + line.len() >= MAX_LISTING;
        if !self.is_cut {
            self.listing.extend([line, "\n"]);
        }
    }

    /// `counts` say where the results are, should they have been cut.
    pub fn finish(self, nothing: &str, heading: &str, counts: &[(String, usize)]) -> String {
        let mut text = self.listing;
        if self.is_cut {
            let total: usize = counts.iter().map(|(_, count)| count).sum();
            // Those that the listing did not reach come first, as there may be no room for all.
            let (listed, rest): (Vec<_>, Vec<_>) =
                counts.iter().take(MAX_COUNTS).partition(|(name, _)| text.contains(name));
            let mut used = 0;
            let entries = rest.into_iter().chain(listed).map(|(name, count)| format!("{name}: {count}"));
            let mut entries: Vec<_> = entries
                .take_while(|entry| {
                    used += entry.len() + 2;
                    used <= MAX_COUNTS
                })
                .collect();
            entries
                .extend((entries.len() < counts.len()).then(|| format!("and {} more", counts.len() - entries.len())));
            text += &format!(
                "(Cut: there are {total} in all. Narrow the pattern or the path. {heading}: {})\n",
                entries.join(", ")
            );
        } else if text.is_empty() && self.passed.is_empty() && self.closed == 0 {
            text = format!("{nothing}.\n");
        } else if text.is_empty() {
            text = "Nothing to list from the part that was searched.\n".to_owned();
        }
        for (why, names) in &self.passed {
            text += &format!("({}: {})\n", why.words(), some_of(names, MOST_NAMED));
        }
        if self.closed > 0 {
            text += &format!(
                "({} not searched, because of a permission rule.)\n",
                keepon_text::count_as(self.closed, "file was", "files were")
            );
        }
        text
    }
}

/// What a walk leaves out near its top, the shallowest first.
fn ignored_under(root: &Path) -> Vec<PathBuf> {
    let entries: Vec<_> = walker(root).max_depth(Some(IGNORED_DEPTH)).build().flatten().collect();
    let walked: HashSet<_> = entries.iter().map(|entry| entry.path()).collect();
    let is_entered = |entry: &&ignore::DirEntry| {
        entry.depth() < IGNORED_DEPTH && entry.file_type().is_some_and(|kind| kind.is_dir())
    };
    let all = entries.iter().filter(is_entered).flat_map(|entry| entry.path().read_dir()).flatten().flatten();
    let mut ignored: Vec<_> =
        all.map(|entry| entry.path()).filter(|path| !path.ends_with(".git") && !walked.contains(&**path)).collect();
    ignored.sort_by_cached_key(|path| (path.components().count(), path.clone()));
    ignored
}
