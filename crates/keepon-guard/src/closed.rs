//! The rules as a sandbox takes them: what asks or is denied for a tool is closed to a script.

use std::path::PathBuf;

use keepon_sandbox::Closed;

use crate::access::Access;
use crate::files::{Files, SETTINGS};
use crate::{Scene, Verdict, command};

#[derive(Debug, Default)]
pub struct ClosedPaths {
    pub read_only: Closed,
    pub hidden: Closed,
    /// The project's folders, where a rule such as `Read(/home)` names a folder above them but does not mean them.
    pub spared: Vec<PathBuf>,
}

/// `command` is one that has been admitted, so the files for which it had to ask are open to it.
pub fn closed_paths(scene: &Scene, command: Option<&str>) -> ClosedPaths {
    let (files, mut closed) = (Files::new(scene), ClosedPaths::default());
    for (access, place) in files.shut_places() {
        let list = if access == Access::Read { &mut closed.hidden } else { &mut closed.read_only };
        list.patterns.extend(place.patterns());
        closed.spared.extend(place.spared_inside());
    }
    let mut tops =
        Vec::from_iter(scene.writable.iter().map(PathBuf::as_path).chain([scene.workspace, scene.cwd, scene.home]));
    tops.dedup();
    // Commits need the rest of a git folder, and a clone's settings and hooks are its agent's own.
    let others = tops.iter().filter(|top| **top != scene.workspace);
    let gits = others.flat_map(|top| [".git/config", ".git/hooks"].map(|name| top.join(name)));
    let settings =
        tops.iter().flat_map(|top| SETTINGS.iter().filter(|name| **name != ".git").map(|name| top.join(name)));
    let settings = settings.chain(gits).chain(scene.protected.iter().cloned());
    let may_be_opened = files.allows_any();
    closed
        .read_only
        .patterns
        .extend(settings.filter(|path| !may_be_opened || files.protect(path) != Verdict::Allow).map(Into::into));
    for list in [&mut closed.read_only, &mut closed.hidden] {
        list.patterns.sort();
        list.patterns.dedup();
    }
    if let Some(command) = command {
        (closed.hidden.approved, closed.read_only.approved) = command::asked_about(scene, files, command);
    }
    closed
}
