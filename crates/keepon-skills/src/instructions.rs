//! `CLAUDE.md`, `AGENTS.md`, rules, and the files that they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::document::Document;
use crate::error::warning;
use crate::limits::MAX_FILE;
use crate::{Flaw, Sources, markdown};

const MAX_HOPS: usize = 4;

/// One file's text for the model. `path` has its links resolved, so it tells files apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instruction {
    pub path: PathBuf,
    pub text: String,
}

/// The organisation's and the personal instructions, then those of each folder from the top of the file system down to the start; and warnings.
pub fn instructions(sources: &Sources, config_dir: &Path) -> (Vec<Instruction>, Vec<String>) {
    let Sources { home, claude, project: project_root, start: cwd, .. } = sources;
    let mut reader = Reader { home: Some(home), ..Reader::default() };
    let anywhere = Path::new("/");
    let find = |folder: &Path, name| disk::named(&disk::entries(folder), name);
    // As in a project, another tool's `AGENTS.md` most likely says again what `CLAUDE.md` does.
    let shared = find(claude, "CLAUDE.md")
        .or_else(|| find(claude, "AGENTS.md"))
        .or_else(|| find(&home.join(".codex"), "AGENTS.md"));
    let managed = sources.managed.as_ref().and_then(|folder| find(folder, "CLAUDE.md"));
    for path in managed.into_iter().chain(shared).chain(find(config_dir, "AGENTS.md")) {
        reader.add(&path, anywhere, 0, disk::read);
    }
    reader.add_rules(claude, anywhere);
    let project = real(project_root);
    for folder in downwards(&real(cwd)) {
        reader.add_folder(folder, &project);
    }
    (reader.found, reader.warnings)
}

/// The instructions of the folders between `workspace` and `file` that [`instructions`] did not give; and warnings.
pub fn nested_instructions(workspace: &Path, cwd: &Path, file: &Path) -> (Vec<Instruction>, Vec<String>) {
    let (workspace, cwd, parent) = (real(workspace), real(cwd), real(file.parent().unwrap_or(file)));
    let read = |end: &Path, wanted: &dyn Fn(&Path) -> bool| {
        let mut reader = Reader::default();
        for folder in downwards(end).filter(|folder| folder.starts_with(&workspace) && wanted(folder)) {
            reader.add_folder(folder, &workspace);
        }
        reader
    };
    let mut nested = read(&parent, &|folder| !cwd.starts_with(folder));
    if !nested.found.is_empty() {
        let given = read(&cwd, &|_| true).seen;
        nested.found.retain(|instruction| !given.contains(&instruction.path));
    }
    (nested.found, nested.warnings)
}

/// The project's `REVIEW.md` with its imports; and warnings.
pub fn review_rules(project_root: &Path) -> (Vec<Instruction>, Vec<String>) {
    let (mut reader, project) = (Reader::default(), real(project_root));
    if let Some(path) = disk::named(&disk::entries(&project), "REVIEW.md") {
        reader.add(&path, &project, 0, disk::read);
    }
    (reader.found, reader.warnings)
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn downwards(end: &Path) -> impl Iterator<Item = &Path> {
    end.ancestors().collect::<Vec<_>>().into_iter().rev()
}

#[derive(Default)]
struct Reader<'a> {
    home: Option<&'a Path>,
    found: Vec<Instruction>,
    warnings: Vec<String>,
    seen: HashSet<PathBuf>,
    bytes: usize,
}

impl Reader<'_> {
    /// Adds a folder's files. `AGENTS.md` counts only where there is no `CLAUDE.md`.
    fn add_folder(&mut self, folder: &Path, project: &Path) {
        let (inside, claude) = (folder.starts_with(project), folder.join(".claude"));
        // Folders above the project, such as /tmp, can be too large to list at each start.
        let listing = inside.then(|| [disk::entries(folder), disk::entries(&claude)]);
        let personal = self.home.is_some_and(|home| home == folder);
        let find = |name| -> Vec<PathBuf> {
            let candidates = match &listing {
                Some(listing) => listing.each_ref().map(|entries| disk::named(entries, name)),
                None => [folder, &claude].map(|folder| Some(folder.join(name)).filter(|path| path.exists())),
            };
            candidates.into_iter().take(if personal { 1 } else { 2 }).flatten().collect()
        };
        let shared = Some(find("CLAUDE.md")).filter(|files| !files.is_empty()).unwrap_or_else(|| find("AGENTS.md"));
        let bound = if inside { project } else { folder };
        for path in shared.into_iter().chain(find("CLAUDE.local.md")) {
            self.add(&path, bound, 0, disk::read);
        }
        self.add_rules(&claude, bound);
    }

    fn add_rules(&mut self, claude: &Path, bound: &Path) {
        for path in disk::markdown_under(&claude.join("rules")) {
            self.add(&path, bound, 0, read_rule);
        }
    }

    /// Adds a file and then its imports. None may lie outside `bound`, or a cloned repository could have any of the
    /// user's files sent to the provider.
    fn add(&mut self, path: &Path, bound: &Path, hops: usize, read: fn(&Path) -> Result<String, Flaw>) {
        let real = real(path);
        if self.seen.contains(&real) {
            return;
        }
        if !real.starts_with(bound) {
            return self.warn(path, format!("it lies outside {}; copy it in to use it", bound.display()));
        }
        if hops > MAX_HOPS {
            return self.warn(path, format!("it is more than {MAX_HOPS} imports deep"));
        }
        self.seen.insert(real.clone());
        let text = match read(&real) {
            Ok(text) if self.bytes + text.len() <= MAX_FILE => markdown::without_comments(&text).trim().to_owned(),
            Ok(_) => return self.warn(path, format!("the instructions would pass {} KiB in all", MAX_FILE >> 10)),
            Err(flaw) => return self.warn(path, flaw),
        };
        let imports = markdown::imports(&text);
        self.bytes += text.len();
        self.found.extend((!text.is_empty()).then(|| Instruction { path: real.clone(), text }));
        for import in imports {
            self.import(&real, &import, bound, hops + 1);
        }
    }

    fn import(&mut self, from: &Path, import: &str, bound: &Path, hops: usize) {
        let path = match (import.strip_prefix("~/"), self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            (Some(_), None) => return self.warn(Path::new(import), "it lies outside the project"),
            (None, _) => from.parent().unwrap_or(from).join(import),
        };
        // Most words that begin with `@` and name no file are people or packages.
        if path.is_file() {
            self.add(&path, bound, hops, disk::read);
        } else if disk::is_markdown(&path) {
            self.warn(&path, format!("{} imports it, but there is no such file", from.display()));
        }
    }

    fn warn(&mut self, path: &Path, reason: impl std::fmt::Display) {
        let warning = warning(path, reason);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// A rule's text, which says so if it holds only for some files.
fn read_rule(path: &Path) -> Result<String, Flaw> {
    let document = Document::load(path)?;
    Ok(match document.list("paths")? {
        Some(paths) if !paths.is_empty() => format!("For files that match {}:\n\n{}", paths.join(", "), document.body),
        _ => document.body,
    })
}
