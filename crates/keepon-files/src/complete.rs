//! Completing a path as a person types it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::text::relative;
use crate::walk::walker;

/// Entries looked at in one walk, so that a key press stays quick in any tree.
const MAX_ENTRIES: usize = 10_000;

/// The `most` best paths for what was typed, relative to `root`. Folders end in `/`.
pub fn complete_path(root: &Path, typed: &str, most: usize) -> Vec<String> {
    let typed = typed.trim_start_matches("./");
    let named = typed.rfind('/').map(|slash| root.join(&typed[..=slash])).filter(|folder| folder.is_dir());
    let start = named.as_deref().unwrap_or(root);
    let typed = typed.to_lowercase();
    // The folder's own entries come by a walk of their own, lest one large subfolder use up the bound.
    let walks = [Some(1), None].map(|depth| walker(start).max_depth(depth).build());
    let entries = walks.into_iter().flat_map(|walk| walk.take(MAX_ENTRIES)).flatten();
    let ranked: BTreeSet<_> = entries
        .filter(|entry| entry.depth() > 0)
        .filter_map(|entry| {
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            let path = format!("{}{slash}", relative(entry.path(), root).to_str()?);
            Some((rank(&path.to_lowercase(), &typed)?, entry.depth(), path))
        })
        .collect();
    ranked.into_iter().take(most).map(|(_, _, path)| path).collect()
}

/// Lower is better: a start of the path, a start of the name, a part, or just the letters in order.
fn rank(path: &str, typed: &str) -> Option<usize> {
    let name = path.trim_end_matches('/').rsplit('/').next()?;
    let mut letters = path.chars();
    let in_order = typed.chars().all(|wanted| letters.any(|letter| letter == wanted));
    [path.starts_with(typed), name.starts_with(typed), path.contains(typed), in_order].iter().position(|&fits| fits)
}
