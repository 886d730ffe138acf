//! Judges paths, both as they are written and as their links resolve.

use std::path::{Path, PathBuf};

use keepon_sandbox::system_paths::is_an_environment;
use keepon_settings::{Mode, RuleKind};

use crate::access::Access;
use crate::disk::tidy;
use crate::pattern::{Located, escape_path};
use crate::rule::{Rule, Target};
use crate::{Disk, RealDisk, Scene, Verdict};

/// In any folder: git's own files, and what can make keepon run a program or widen its access.
pub(crate) const SETTINGS: [&str; 7] = [
    ".git",
    ".gitconfig",
    ".mcp.json",
    ".team/config.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
];

struct FileRule<'a> {
    rule: &'a Rule,
    access: Access,
    /// `None` is every path.
    places: Option<Vec<Located>>,
}

impl FileRule<'_> {
    fn matches(&self, path: &Path) -> bool {
        self.places.as_ref().is_none_or(|places| places.iter().any(|place| place.matches(path)))
    }
}

pub(crate) struct Files<'a> {
    scene: &'a Scene<'a>,
    rules: Vec<FileRule<'a>>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(scene: &'a Scene<'a>) -> Self {
        let mut rules = Vec::new();
        for rule in scene.rules.all() {
            let (access, patterns) = match &rule.target {
                // Reading needs no allow rule.
                Target::Read(patterns) if rule.shuts() => (Access::Read, patterns),
                Target::Edit(patterns) => (Access::Edit, patterns),
                _ => {
                    // A bare `Write` that is denied takes away one tool, and leaves editing.
                    let edits = rule.names_tool(if rule.kind == RuleKind::Deny { "edit" } else { "write" });
                    let named = [(Access::Read, rule.shuts() && rule.names_tool("read")), (Access::Edit, edits)];
                    rules.extend(named.iter().filter(|it| it.1).map(|&(access, _)| FileRule {
                        rule,
                        access,
                        places: None,
                    }));
                    continue;
                }
            };
            let places = Some(patterns.iter().map(|pattern| pattern.locate(&scene.places())).collect());
            rules.push(FileRule { rule, access, places });
        }
        Self { scene, rules }
    }

    pub(crate) fn shuts_any(&self) -> bool {
        !self.scene.private.is_empty() || self.rules.iter().any(|it| it.rule.shuts())
    }

    pub(crate) fn allows_any(&self) -> bool {
        self.allowing().next().is_some()
    }

    /// Where deny and ask rules apply. One on a whole tool names no place.
    pub(crate) fn shut_places(&self) -> impl Iterator<Item = (Access, &Located)> {
        let shutting = self.rules.iter().filter(|it| it.rule.shuts());
        shutting.flat_map(|it| it.places.iter().flatten().map(|place| (it.access, place)))
    }

    /// What deny and ask rules say. Either the link or its target is enough.
    pub(crate) fn shut(&self, access: Access, path: &Path) -> Verdict {
        let [written, real] = self.forms(path);
        if is_an_environment(&real) {
            return Verdict::Deny {
                why: "Refused: a process's environment may hold keys. Run `env` to see your own.".into(),
            };
        }
        if is_private(self.scene.private, &opened(self.scene), &real) {
            let way = "Go on without it, or ask the user to add it to `permissions.readable`.";
            return Verdict::Deny { why: format!("Refused: `permissions.strict` closes {}. {way}", real.display()) };
        }
        let applies =
            |it: &&FileRule| it.access == access || (it.access == Access::Read && it.rule.kind == RuleKind::Deny);
        let naming = self.rules.iter().filter(applies).filter(|it| it.matches(&written) || it.matches(&real));
        let verb = if access == Access::Read { "reading" } else { "editing" };
        Verdict::of_rules(naming.map(|it| it.rule), &format!("{verb} {}", written.display()))
    }

    /// An edit in ask or auto mode, with no sandbox behind it.
    pub(crate) fn edit(&self, path: &Path) -> Verdict {
        let Scene { mode, workspace, writable, disk, .. } = *self.scene;
        let [written, real] = self.forms(path);
        let mut own = writable.iter().map(PathBuf::as_path).chain([workspace]);
        let inside = own.any(|dir| real.starts_with(disk.resolve(dir)));
        let allowed = |path| self.allowing().any(|it| it.matches(path));
        self.protect(path).and(match (inside, mode) {
            _ if allowed(&written) && allowed(&real) => Verdict::Allow,
            (true, Mode::Auto) => Verdict::Allow,
            (true, _) => self.ask(path, format!("editing {} needs approval in {mode} mode", written.display())),
            (false, _) => self.ask(path, format!("{} is outside the workspace", real.display())),
        })
    }

    /// Settings and hooks are opened only by a rule that names the very file.
    pub(crate) fn protect(&self, path: &Path) -> Verdict {
        let [written, real] = self.forms(path);
        let named =
            || self.allowing().flat_map(|it| it.places.iter().flatten()).any(|place| place.names_exactly(&real));
        if (is_settings(&written) || is_settings(&real) || self.is_protected(&real)) && !named() {
            self.ask(path, format!("{} is part of keepon's or git's own settings", real.display()))
        } else {
            Verdict::Allow
        }
    }

    fn is_protected(&self, real: &Path) -> bool {
        let Scene { protected, workspace, disk, .. } = *self.scene;
        let workspace = disk.resolve(workspace);
        // Clones are inside the state folder if the XDG folders are one and the same.
        let is_work = |dir: &Path| workspace.starts_with(dir) && real.starts_with(&workspace);
        let linked = SETTINGS.iter().map(|name| workspace.join(name));
        protected
            .iter()
            .cloned()
            .chain(linked)
            .map(|dir| disk.resolve(&dir))
            .any(|dir| real.starts_with(&dir) && !is_work(&dir))
    }

    fn allowing(&self) -> impl Iterator<Item = &FileRule<'a>> {
        self.rules.iter().filter(|it| !it.rule.shuts())
    }

    fn forms(&self, path: &Path) -> [PathBuf; 2] {
        [tidy(path), self.scene.disk.resolve(path)]
    }

    fn ask(&self, path: &Path, why: String) -> Verdict {
        let roots = self.forms(self.scene.workspace);
        let rule = |path: PathBuf| {
            let inside = roots.iter().find_map(|root| path.strip_prefix(root).ok());
            format!("Edit(/{})", escape_path(inside.unwrap_or(&path)))
        };
        Verdict::all(self.forms(path).map(|form| Verdict::ask(why.clone(), rule(form))))
    }
}

fn is_settings(path: &Path) -> bool {
    // Some file systems ignore case.
    let path = PathBuf::from(path.as_os_str().to_ascii_lowercase());
    path.ancestors().any(|part| SETTINGS.iter().any(|name| part.ends_with(name)))
}

/// A clone may lie in keepon's own state.
fn opened(scene: &Scene) -> Vec<PathBuf> {
    let workspace = (!scene.private.is_empty()).then(|| scene.disk.resolve(scene.workspace));
    scene.readable.iter().cloned().chain(workspace).collect()
}

/// To open a folder does not open a private one inside it.
fn is_private(private: &[PathBuf], opened: &[PathBuf], real: &Path) -> bool {
    let is_opened = |closed: &PathBuf| opened.iter().any(|open| real.starts_with(open) && open.starts_with(closed));
    private.iter().any(|closed| real.starts_with(closed) && !is_opened(closed))
}

/// For search tools: true for a file that may be shown, false for one that a `Read` deny or ask rule names, or
/// that is private.
pub fn read_filter(scene: &Scene) -> impl Fn(&Path) -> bool + Send + Sync + 'static + use<> {
    let rules = Files::new(scene).rules.into_iter().filter(|it| it.access == Access::Read);
    let places: Option<Vec<Vec<Located>>> = rules.map(|it| it.places).collect();
    let (cwd, private, opened) = (scene.cwd.to_owned(), scene.private.to_owned(), opened(scene));
    move |path| {
        let Some(places) = &places else { return false };
        let path = cwd.join(path);
        let named = |path: &Path| places.iter().flatten().any(|place| place.matches(path));
        let is_shut = |real: PathBuf| named(&tidy(&path)) || named(&real) || is_private(&private, &opened, &real);
        !is_an_environment(&path) && ((places.is_empty() && private.is_empty()) || !is_shut(RealDisk.resolve(&path)))
    }
}
