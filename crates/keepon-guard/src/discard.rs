//! Commands that would throw away uncommitted changes which the session did not make.

use std::path::{Path, PathBuf};

use crate::Scene;
use crate::shell::{Dirs, Part, Word, among, has_flag, operands, paths};

const THEIRS: &str = "would discard uncommitted changes that this session did not make";
const UNKNOWN: &str = "can discard uncommitted changes, and it is not known whose they are";

/// Why the part is risky in this way, if it is.
pub(crate) fn discards(scene: &Scene, part: &Part) -> Option<&'static str> {
    match part.name() {
        _ if scene.own_repository => None,
        "rm" | "unlink" | "shred" => {
            let theirs = scene.theirs.filter(|theirs| !theirs.is_empty())?;
            let expand = |word: &Word| -> Vec<PathBuf> {
                let matched = part.dirs.iter().flatten().filter(|_| word.glob);
                let matched = matched.flat_map(|dir| scene.disk.expand(dir, word.best()));
                matched.chain(paths(word.value.as_deref(), &part.dirs).into_iter().flatten()).collect()
            };
            let mut removed = operands(part.args()).flat_map(expand).map(|path| resolve_folder(scene, &path));
            removed.any(|path| theirs.contains(&path)).then_some(THEIRS)
        }
        "git" => git(scene, part),
        _ => None,
    }
}

fn git(scene: &Scene, part: &Part) -> Option<&'static str> {
    let (command, args) = part.git_args().split_first()?;
    let forced = has_flag(args, "f", &["force", "discard-changes"]);
    let named = Vec::from_iter(operands(args));
    let takes_all = match command.best() {
        "checkout" if !forced && args.iter().any(|arg| among("-b -B --orphan", &arg.text)) => return None,
        "checkout" => forced && !args.iter().any(|arg| arg.text == "--"),
        "restore" if !has_flag(args, "S", &["staged"]) || has_flag(args, "W", &["worktree"]) => false,
        "rm" if forced && !has_flag(args, "", &["cached"]) => false,
        "checkout-index" if forced => named.is_empty(),
        "switch" if forced => true,
        "read-tree" if has_flag(args, "u", &[]) && has_flag(args, "", &["reset"]) => true,
        _ => return None,
    };
    let takes_all = takes_all || named.is_empty() || args.iter().any(|arg| arg.text.starts_with("--pathspec"));
    let (Some(theirs), Some(dirs)) = (scene.theirs, folders(scene, part)) else { return Some(UNKNOWN) };
    let takes =
        |file: &PathBuf| takes_all || named.iter().any(|word| dirs.iter().any(|dir| names(scene, word, dir, file)));
    theirs.iter().any(takes).then_some(THEIRS)
}

/// Where git runs, if that is known. Outside the project and the temporary folders, nobody has looked at the changes.
fn folders(scene: &Scene, part: &Part) -> Option<Vec<PathBuf>> {
    let options = &part.args()[..part.args().len() - part.git_args().len()];
    let mut dirs: Dirs = part.dirs.clone();
    for pair in options.windows(2).filter(|pair| pair[0].text == "-C") {
        dirs = paths(pair[1].value.as_deref(), &dirs);
    }
    let is_moved = options.iter().any(|option| option.text.starts_with("--work-tree"));
    let workspace = scene.disk.resolve(scene.workspace);
    let known = |dir: &PathBuf| !is_moved && (dir.starts_with(&workspace) || scene.disk.is_temporary(dir));
    dirs.into_iter().map(|dir| Some(scene.disk.resolve(&dir?)).filter(known)).collect()
}

/// Whether a pathspec may name the file. One that has magic, or cannot be known, may name any.
fn names(scene: &Scene, pathspec: &Word, dir: &Path, file: &Path) -> bool {
    let Some(text) = pathspec.value.as_deref().filter(|text| !text.starts_with(':')) else { return true };
    if file.starts_with(resolve_folder(scene, &dir.join(text))) {
        return true;
    }
    // To git, `*` matches a slash too.
    let whole = Path::new(&globset::escape(&dir.to_string_lossy())).join(text);
    let glob = || {
        globset::Glob::new(&crate::disk::tidy(&whole).to_string_lossy()).and_then(|glob| globset::GlobSet::new([glob]))
    };
    text.contains(['*', '?', '[']) && glob().ok().is_none_or(|glob| file.ancestors().any(|part| glob.is_match(part)))
}

/// A link is itself what is removed or restored.
fn resolve_folder(scene: &Scene, path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => scene.disk.resolve(folder).join(name),
        _ => scene.disk.resolve(path),
    }
}
