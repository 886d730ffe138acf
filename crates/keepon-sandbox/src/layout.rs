//! A sandbox as it applies to the disk now: real paths, which each system then enforces in its own way.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::{Closed, Sandbox, search};

/// As in Linux, which refuses a path that needs more.
const MAX_LINKS: u32 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cover {
    /// As it is outside, in spite of a cover above it.
    Open,
    ReadOnly,
    Hidden,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub writable: Vec<PathBuf>,
    /// A folder comes before what is in it, and the nearest cover above a path is the one that holds.
    pub covers: BTreeMap<PathBuf, Cover>,
    /// The folders and links on the way to a covered path that a command could otherwise move.
    pub pinned: BTreeSet<PathBuf>,
}

impl Layout {
    pub fn of(sandbox: &Sandbox, cwd: &Path) -> io::Result<Self> {
        let mut layout = Self { writable: outermost(&sandbox.writable, cwd), ..Self::default() };
        let workspace = sandbox.writable.first().map(PathBuf::as_path);
        let mut ways = BTreeSet::new();
        let mut read_only = closed(&sandbox.read_only, workspace, &mut ways)?;
        let hidden = closed(&sandbox.hidden, workspace, &mut ways)?;
        read_only.retain(|path| layout.writable.iter().any(|open| path.starts_with(open) || open.starts_with(path)));
        let real = |paths: &[PathBuf]| Vec::from_iter(paths.iter().flat_map(|path| path.canonicalize()));
        let (readable, spared) = match hidden.is_empty() && read_only.is_empty() {
            true => Default::default(),
            false => (real(&sandbox.readable), real(&sandbox.spared)),
        };

        for path in BTreeSet::from_iter([&read_only, &hidden, &readable, &spared].into_iter().flatten()) {
            // Whether one of `closed` holds the path, with none of `openers` between them.
            let holds = |closed: &[PathBuf], openers: &[&Vec<PathBuf>]| {
                let mut openers = openers.iter().copied().flatten().filter(|opener| path.starts_with(opener));
                let nearest = openers.by_ref().max();
                closed.iter().any(|it| path.starts_with(it) && nearest.is_none_or(|opener| it.starts_with(opener)))
            };
            let cover = match (holds(&hidden, &[&readable, &spared]), holds(&read_only, &[&spared])) {
                (true, _) => Cover::Hidden,
                (false, true) => Cover::ReadOnly,
                (false, false) => Cover::Open,
            };
            if cover != layout.cover_of(path) {
                layout.covers.insert(path.clone(), cover);
            }
        }
        ways.retain(|path| path.parent().is_some_and(|parent| layout.is_writable(parent)));
        ways.retain(|path| !layout.covers.contains_key(path));
        Ok(Self { pinned: ways, ..layout })
    }

    pub fn cover_of(&self, path: &Path) -> Cover {
        path.ancestors().find_map(|above| self.covers.get(above)).copied().unwrap_or(Cover::Open)
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|open| path.starts_with(open)) && self.cover_of(path) == Cover::Open
    }
}

/// One that lies in another adds nothing, and a command could have swapped it for a link to anywhere.
fn outermost(paths: &[PathBuf], cwd: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths.iter().map(|path| cwd.join(path)));
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    // Linux is given them resolved, but /tmp on macOS is a link.
    let resolve = |path: PathBuf| if path.is_symlink() { path.canonicalize().ok() } else { Some(path) };
    paths.into_iter().filter_map(resolve).collect()
}

/// The real paths. `ways` gets all that leads to them.
fn closed(closed: &Closed, workspace: Option<&Path>, ways: &mut BTreeSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in search::find(&closed.patterns, workspace)? {
        let (mut real, mut way) = (PathBuf::new(), Vec::new());
        follow(&mut real, &path, &mut way, &mut { MAX_LINKS });
        let is_approved = closed.approved.iter().any(|approved| approved.starts_with(&real));
        if !is_approved && !closed.except.iter().any(|folder| real.starts_with(folder)) {
            ways.extend(way);
            // A link to /dev/null must not close that.
            paths.extend((real.exists() && real != Path::new("/dev/null")).then_some(real));
        }
    }
    Ok(paths)
}

fn follow(real: &mut PathBuf, path: &Path, way: &mut Vec<PathBuf>, links_left: &mut u32) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                way.push(real.clone());
                if let (Ok(target), 1..) = (real.read_link(), *links_left) {
                    *links_left -= 1;
                    real.pop();
                    follow(real, &target, way, links_left);
                }
            }
        }
    }
}
