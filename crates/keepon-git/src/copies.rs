//! The files of the project folder that a checkout gets by name: those of `team.copy`, and the scripts of hooks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::command::{Git, paths};
use crate::disk::{copy, files_below};
use crate::error::Result;
use crate::repository::Repository;

const HOOK_SCRIPTS: &str = ".claude/hooks";

/// The ignored files that the globs name.
pub(crate) fn originals(person: &Repository, globs: &[String]) -> Result<Vec<PathBuf>> {
    let globs = globs.iter().map(|glob| glob.trim_matches('/')).filter(|glob| !glob.is_empty());
    let patterns: Vec<_> = globs.flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]).collect();
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let mut args = vec!["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    args.extend(patterns.iter().map(String::as_str));
    Ok(paths(&Git::at(person.folder()).run(&args)?))
}

/// Claude Code's own folder for them is often ignored, and one script may load another.
pub(crate) fn hook_scripts(person: &Repository) -> impl Iterator<Item = PathBuf> + use<> {
    files_below(person.folder(), HOOK_SCRIPTS).filter(|name| name.to_str().is_some())
}

/// Copies a file that the checkout lacks. With `refresh`, also one that was changed on either side.
pub(crate) fn bring(person: &Repository, dir: &Path, name: &Path, refresh: bool) -> Result<()> {
    let (from, to) = (person.folder().join(name), dir.join(name));
    let facts = |file: &Path| file.symlink_metadata().ok().map(|found| (found.len(), found.modified().ok()));
    if facts(&to).is_some_and(|old| !refresh || Some(old) == facts(&from)) {
        return Ok(());
    }
    copy(&from, &to, person.folder())?;
    if let Some((_, Some(time))) = facts(&from).filter(|_| !to.is_symlink()) {
        // Without its time, it is only copied once more.
        let _ = fs::File::open(&to).and_then(|file| file.set_modified(time));
    }
    Ok(())
}
