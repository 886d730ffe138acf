//! The two kinds of pattern in rules: text with `*`, and paths as in `.gitignore`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobSet};
use keepon_sandbox::Pattern;
use keepon_sandbox::system_paths::IGNORES_CASE;

use crate::disk::{Disk, tidy};

/// The folders that a path pattern may start from.
pub(crate) struct Places<'a> {
    pub workspace: &'a Path,
    pub project: &'a Path,
    pub cwd: &'a Path,
    pub disk: &'a dyn Disk,
}

/// `*` is any text, and `\*` is a star.
#[derive(Clone, Debug)]
pub(crate) struct Wildcard {
    /// What stands between the stars; never empty.
    pieces: Vec<String>,
}

impl Wildcard {
    pub(crate) fn new(pattern: &str) -> Self {
        let mut pieces = Vec::new();
        let mut piece = String::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\\' => piece.push(chars.next_if_eq(&'*').unwrap_or(c)),
                '*' => pieces.push(std::mem::take(&mut piece)),
                _ => piece.push(c),
            }
        }
        pieces.push(piece);
        Self { pieces }
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.pieces.len() == 1
    }

    /// The text before the first star.
    pub(crate) fn head(&self) -> &str {
        &self.pieces[0]
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let Some(mut rest) = text.strip_prefix(self.head()) else { return false };
        let Some((last, middle)) = self.pieces[1..].split_last() else { return rest.is_empty() };
        for piece in middle {
            let Some((_, after)) = rest.split_once(piece.as_str()) else { return false };
            rest = after;
        }
        rest.ends_with(last.as_str())
    }

    /// `git push *` also matches a bare `git push`.
    pub(crate) fn matches_command(&self, line: &str) -> bool {
        self.matches(line) || (!self.is_exact() && self.matches(&format!("{line} ")))
    }
}

#[derive(Clone, Debug)]
enum Anchor {
    Absolute,
    /// The root, but only for paths outside the project.
    Outside,
    /// The folder that goes with the rule's file.
    Source(PathBuf),
    Project,
}

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    anchor: Anchor,
    /// The leading names with no wildcard. They may be links.
    fixed: PathBuf,
    rest: Option<Arc<LazyGlob>>,
    /// It belongs to a deny or ask rule, so doubt counts as a match.
    shuts: bool,
}

/// Compiled on first use, to keep the start quick.
#[derive(Debug)]
struct LazyGlob(Glob, OnceLock<Option<GlobSet>>);

impl PathPattern {
    /// Every reading of `spec`.
    pub(crate) fn parse(spec: &str, base: &Path, home: &Path, shuts: bool) -> Result<Vec<Self>, String> {
        if spec.starts_with(['!', '$']) || spec.len() > 4096 {
            return Err("a path cannot begin with ! or $, or be longer than 4096 bytes; ~/ is the home folder".into());
        }
        let new = |anchor, start: &Path, glob: &str| Self::new(anchor, start, glob, shuts);
        let (root, here) = (Path::new("/"), Path::new(""));
        if let Some(glob) = spec.strip_prefix("//") {
            return Ok(vec![new(Anchor::Absolute, root, glob)?]);
        }
        if let Some(glob) = spec.strip_prefix("~/").or((spec == "~").then_some("")) {
            return Ok(vec![new(Anchor::Absolute, home, glob)?]);
        }
        if let Some(glob) = spec.strip_prefix('/') {
            let mut readings = vec![new(Anchor::Source(base.into()), here, glob)?];
            // Whoever denies `/etc/**` very likely means the one at the root.
            readings.extend(shuts.then(|| new(Anchor::Outside, root, glob)).transpose()?);
            return Ok(readings);
        }
        let name = if shuts { spec.strip_prefix("./").or(spec.strip_suffix("/**")).unwrap_or(spec) } else { spec };
        let name = name.trim_end_matches('/');
        let any_depth = !name.contains('/') && !matches!(name, "" | "." | "..");
        let mut readings = vec![new(Anchor::Project, here, spec)?];
        readings.extend(any_depth.then(|| new(Anchor::Project, here, &format!("**/{name}"))).transpose()?);
        Ok(readings)
    }

    fn new(anchor: Anchor, start: &Path, glob: &str, shuts: bool) -> Result<Self, String> {
        let names: Vec<_> = glob.split('/').filter(|name| !name.is_empty()).collect();
        let (fixed, rest) = names.split_at(names.iter().take_while(|name| unescape(name).is_some()).count());
        let fixed = start.join(fixed.iter().filter_map(|name| unescape(name)).collect::<PathBuf>());
        // Shutting all that is in a folder shuts the folder.
        if rest.is_empty() || (shuts && rest == ["**"]) {
            return Ok(Self { anchor, fixed, rest: None, shuts });
        }
        let glob = GlobBuilder::new(&rest.join("/"))
            .literal_separator(true)
            .case_insensitive(shuts && IGNORES_CASE)
            .build()
            .map_err(|error| format!("{}; put a \\ before a character that stands for itself", error.kind()))?;
        Ok(Self { anchor, fixed, rest: Some(Arc::new(LazyGlob(glob, OnceLock::new()))), shuts })
    }

    pub(crate) fn locate(&self, places: &Places) -> Located {
        let bases = match &self.anchor {
            Anchor::Absolute | Anchor::Outside => vec![Path::new("/")],
            Anchor::Source(base) if base != places.project => vec![base.as_path()],
            Anchor::Source(_) if self.shuts => vec![places.workspace, places.project],
            Anchor::Source(_) => vec![places.workspace],
            Anchor::Project if self.shuts => vec![places.workspace, places.project, places.cwd],
            Anchor::Project => vec![places.workspace, places.cwd],
        };
        let mut dirs = Vec::new();
        for base in bases {
            dirs.extend([tidy(&base.join(&self.fixed)), tidy(&places.disk.resolve(base).join(&self.fixed))]);
            // A link in a project must not carry an allow rule out of it.
            if self.shuts || matches!(self.anchor, Anchor::Absolute) {
                dirs.push(places.disk.resolve(&base.join(&self.fixed)));
            }
        }
        // What a teammate writes in its clone lands at the same place in the project.
        if self.shuts && matches!(self.anchor, Anchor::Absolute) && places.workspace != places.project {
            let project = places.disk.resolve(places.project);
            let inside: Vec<PathBuf> = dirs.iter().flat_map(|dir| dir.strip_prefix(&project)).map(Into::into).collect();
            for workspace in [places.workspace.into(), places.disk.resolve(places.workspace)] {
                dirs.extend(inside.iter().map(|rest| tidy(&workspace.join(rest))));
            }
        }
        dirs.sort();
        dirs.dedup();
        let spared =
            if matches!(self.anchor, Anchor::Outside) { vec![places.workspace, places.project] } else { vec![] };
        let spared = spared.into_iter().flat_map(|dir| [dir.into(), places.disk.resolve(dir)]);
        // A rule that spells out the project's own path does mean the project.
        let spared = spared.filter(|dir| !dirs.iter().any(|named| named.starts_with(dir))).collect();
        Located { dirs, spared, rest: self.rest.clone(), shuts: self.shuts }
    }
}

/// A pattern with its folders worked out for one places.
pub(crate) struct Located {
    dirs: Vec<PathBuf>,
    spared: Vec<PathBuf>,
    rest: Option<Arc<LazyGlob>>,
    shuts: bool,
}

impl Located {
    /// A match of a folder holds for all that is in it.
    pub(crate) fn matches(&self, path: &Path) -> bool {
        let mut inside = self.dirs.iter().filter_map(|dir| path.strip_prefix(dir).ok());
        !self.spared.iter().any(|dir| path.starts_with(dir)) && inside.any(|rest| self.matches_rest(rest))
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = Pattern> {
        let glob = self.rest.as_ref().map(|rest| rest.0.glob());
        self.dirs.iter().map(move |dir| Pattern { path: dir.clone(), glob: glob.map(Into::into) })
    }

    /// The folders that it would hold, were they not spared.
    pub(crate) fn spared_inside(&self) -> impl Iterator<Item = PathBuf> {
        let holds = |spared: &&PathBuf| {
            self.dirs.iter().flat_map(|dir| spared.strip_prefix(dir)).any(|rest| self.matches_rest(rest))
        };
        self.spared.iter().filter(holds).cloned()
    }

    pub(crate) fn names_exactly(&self, path: &Path) -> bool {
        self.rest.is_none() && self.dirs.iter().any(|dir| dir == path)
    }

    fn matches_rest(&self, path: &Path) -> bool {
        let Some(LazyGlob(glob, compiled)) = self.rest.as_deref() else { return true };
        let Some(set) = compiled.get_or_init(|| GlobSet::new([glob]).ok()) else { return self.shuts };
        path.ancestors().any(|part| !part.as_os_str().is_empty() && set.is_match(part))
    }
}

/// The name itself, if it has no wildcard.
fn unescape(name: &str) -> Option<String> {
    let mut plain = String::new();
    let mut chars = name.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain.push(chars.next()?),
            '*' | '?' | '[' | '{' => return None,
            _ => plain.push(c),
        }
    }
    Some(plain)
}

/// The pattern that matches this path alone.
pub(crate) fn escape_path(path: &Path) -> String {
    let escape = |c| matches!(c, '\\' | '*' | '?' | '[' | '{').then_some('\\').into_iter().chain([c]);
    path.to_string_lossy().chars().flat_map(escape).collect()
}
