//! Tells whether conflicts have been mended, whatever the agent did with git meanwhile.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{Git, lossy, records};
use crate::record::digest;
use crate::slot::Slot;

/// A file as a merge left it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Conflict {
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

/// Notes the `unmerged` files that are new, and lists the conflicts that are not mended.
pub(crate) fn unmended(slot: &mut Slot, unmerged: &[String]) -> Result<Vec<String>> {
    for path in unmerged {
        if !slot.record.conflicts.iter().any(|known| known.path == *path) {
            slot.record.conflicts.push(Conflict::note(&slot.git, path)?);
        }
    }
    if !unmerged.is_empty() {
        slot.record.store(&slot.held.repo.git_dir)?;
    }
    let open = |conflict: &&Conflict| conflict.has_markers(&slot.git) || conflict.is_untouched(&slot.git, unmerged);
    Ok(slot.record.conflicts.iter().filter(open).map(|conflict| conflict.path.clone()).collect())
}

/// Whether a commit now would hide a conflict, since there are no markers to find it by later.
pub(crate) fn would_be_hidden(slot: &Slot, unmerged: &[String]) -> bool {
    slot.record.conflicts.iter().any(|file| file.is_untouched(&slot.git, unmerged) && !file.has_markers(&slot.git))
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
