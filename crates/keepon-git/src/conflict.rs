//! Tells whether conflicts have been mended, whatever the agent did with git meanwhile.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::command::{Git, lossy, records};
use crate::disk::{delete, digest, write};
use crate::error::Result;

/// Beside git's own notes on the merge, since `git add` makes it forget which files were in conflict.
const NOTES: &str = ".git/keepon-conflicts";

/// A file as a merge left it.
#[derive(Serialize, Deserialize)]
struct Conflict {
    path: String,
    digest: String,
    marker_size: usize,
    /// The marker-like lines that the two sides had of their own.
    allowed: Markers,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
struct Markers {
    /// Lines of `<` and of `>`.
    edges: usize,
    /// Lines of `=`, which also underline headings.
    separators: usize,
}

impl Markers {
    fn count(text: &[u8], size: usize) -> Markers {
        let mut found = Markers::default();
        if text.contains(&0) {
            return found;
        }
        for line in text.split(|&byte| byte == b'\n') {
            let Some((run, rest)) = line.trim_ascii_end().split_at_checked(size) else { continue };
            let made_of = |mark: u8| run.iter().all(|&byte| byte == mark);
            found.edges += usize::from((made_of(b'<') || made_of(b'>')) && matches!(rest, [] | [b' ', ..]));
            found.separators += usize::from(made_of(b'=') && rest.is_empty());
        }
        found
    }

    /// A side of a conflict that has no such file has no markers.
    fn in_object(git: &Git, object: &str, size: usize) -> Markers {
        git.run(&["cat-file", "blob", object]).map(|text| Markers::count(&text, size)).unwrap_or_default()
    }
}

impl Conflict {
    fn note(git: &Git, path: &str) -> Result<Conflict> {
        let marker_size = marker_size(git, path)?;
        let [ours, theirs] = [2, 3].map(|side| Markers::in_object(git, &format!(":{side}:{path}"), marker_size));
        let allowed = Markers { edges: ours.edges.max(theirs.edges), separators: ours.separators + theirs.separators };
        Ok(Conflict { path: path.to_owned(), digest: digest(&content(git, path)), marker_size, allowed })
    }

    fn has_markers(&self, git: &Git) -> bool {
        let found = Markers::count(&content(git, &self.path), self.marker_size);
        found.edges > self.allowed.edges || found.separators > self.allowed.separators
    }

    /// A binary file, or one that one side deleted, has no markers: it is in conflict until the agent acts on it.
    fn is_untouched(&self, git: &Git, unmerged: &[String]) -> bool {
        unmerged.contains(&self.path) && digest(&content(git, &self.path)) == self.digest
    }
}

fn content(git: &Git, path: &str) -> Vec<u8> {
    let file = git.dir.join(path);
    // Deleting a file is one way to mend it, and a link may lead anywhere.
    if file.is_symlink() { Vec::new() } else { fs::read(file).unwrap_or_default() }
}

fn marker_size(git: &Git, path: &str) -> Result<usize> {
    let output = git.run(&["check-attr", "-z", "conflict-marker-size", "--", path])?;
    Ok(records(&output).last().and_then(|size| lossy(size).parse().ok()).filter(|&size| size > 0).unwrap_or(7))
}

/// An agent may have spoilt the notes, and then the markers alone tell.
fn noted(git: &Git) -> Vec<Conflict> {
    serde_json::from_slice(&fs::read(git.dir.join(NOTES)).unwrap_or_default()).unwrap_or_default()
}

/// Notes the `unmerged` files that are new, and lists the conflicts that are not mended.
pub(crate) fn unmended(git: &Git, unmerged: &[String]) -> Result<Vec<String>> {
    let mut conflicts = noted(git);
    for path in unmerged {
        if !conflicts.iter().any(|known| known.path == *path) {
            conflicts.push(Conflict::note(git, path)?);
        }
    }
    if !unmerged.is_empty() {
        write(&git.dir.join(NOTES), serde_json::to_vec(&conflicts)?)?;
    }
    conflicts.retain(|conflict| conflict.has_markers(git) || conflict.is_untouched(git, unmerged));
    Ok(conflicts.into_iter().map(|conflict| conflict.path).collect())
}

pub(crate) fn forget(git: &Git) -> Result<()> {
    delete(&git.dir.join(NOTES))
}

/// Takes over the notes that keepon 0.1 kept elsewhere, in the same form.
pub(crate) fn adopt(dir: &std::path::Path, notes: &serde_json::Value) -> Result<()> {
    write(&dir.join(NOTES), notes.to_string())
}

/// Whether a commit now would hide a conflict, since there are no markers to find it by later.
pub(crate) fn would_be_hidden(git: &Git, unmerged: &[String]) -> bool {
    noted(git).iter().any(|file| file.is_untouched(git, unmerged) && !file.has_markers(git))
}

/// The files that have more markers in `head` than they had in `base`.
pub(crate) fn committed(git: &Git, base: &str, head: &str) -> Result<Vec<String>> {
    let changes = git.run(&["diff-tree", "-r", "-z", "-M", "--text", "-G^(<{7}|>{7})", base, head])?;
    let (mut changes, mut files) = (records(&changes).map(lossy), Vec::new());
    while let Some(change) = changes.next() {
        let [_, _, old, new, kind] = change.split(' ').collect::<Vec<_>>()[..] else { break };
        let Some(path) = changes.nth(usize::from(kind.starts_with('R'))) else { break };
        let size = marker_size(git, &path)?;
        if Markers::in_object(git, new, size).edges > Markers::in_object(git, old, size).edges {
            files.push(path);
        }
    }
    Ok(files)
}
