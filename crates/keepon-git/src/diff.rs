//! Reads diffs, the same whatever the person's settings are.

use std::collections::HashMap;

use keepon_review::{Change, Findings, LARGEST_FILE, Line, Policy, Sign};

use crate::command::{Git, lossy};
use crate::error::Result;
use crate::step::Work;

/// A file past the threshold counts as binary, so its lines are never read.
pub(crate) const DIFF: [&str; 9] = [
    "-c",
    "core.bigFileThreshold=10000000",
    "-c",
    "diff.suppressBlankEmpty=false",
    "diff-tree",
    "-r",
    "-M",
    "--no-ext-diff",
    "--no-textconv",
];
const HEADER: &str = "diff --git ";

pub(crate) fn patch(git: &Git, from: &str, to: &str) -> Result<String> {
    Ok(lossy(&git.run(&[&DIFF[..], &["-p", from, to]].concat())?))
}

pub(crate) fn examine(git: &Git, work: &Work, policy: &Policy) -> Result<Findings> {
    // With so much context, each file comes whole.
    let options = ["--raw", "-z", "-p", "-U10000000", &work.base, &work.head.id];
    let output = lossy(&git.run(&[&DIFF[..], &options].concat())?);
    let (listing, patch) = output.split_once("\0\0").unwrap_or((&output, ""));
    let (mut changes, blobs): (Vec<_>, Vec<_>) = listed(listing).into_iter().unzip();
    let mut unread = Vec::new();
    for (place, (lines, is_binary)) in sections(patch).into_iter().enumerate().take(changes.len()) {
        changes[place].lines = lines;
        unread.extend(is_binary.then_some(place));
    }
    let sizes = sizes(git, unread.iter().flat_map(|&place| blobs[place]))?;
    for place in unread {
        let [was_huge, is_huge] = blobs[place].map(|blob| sizes.get(blob).is_some_and(|&size| size > LARGEST_FILE));
        (changes[place].binary, changes[place].is_huge) = (Some(blobs[place][1]), is_huge && !was_huge);
    }
    Ok(keepon_review::examine(&changes, policy))
}

/// The files of `--raw -z`, each with the ids of its old and its new content.
fn listed(listing: &str) -> Vec<(Change<'_>, [&str; 2])> {
    let (mut records, mut all) = (listing.split('\0'), Vec::new());
    while let Some([_, mode, old, new, status]) =
        records.next().map(|record| record.split(' ').collect::<Vec<_>>()).as_deref()
    {
        let first = records.next().map(String::from);
        let (old_path, new_path) = match status.chars().next() {
            Some('A') => (None, first),
            Some('D') => (first, None),
            Some('R') => (first, records.next().map(String::from)),
            _ => (first.clone(), first),
        };
        all.push((Change { old_path, new_path, mode, ..Change::default() }, [*old, *new]));
    }
    all
}

/// Each file's lines, and whether it is binary.
fn sections(patch: &str) -> Vec<(Vec<Line<'_>>, bool)> {
    let (mut all, mut header, mut in_hunk) = (Vec::<(Vec<_>, _)>::new(), "", false);
    for line in patch.split('\n') {
        if line.starts_with(HEADER) {
            // A file that becomes a link has two sections.
            if std::mem::replace(&mut header, line) != line {
                all.push((Vec::new(), false));
            }
            in_hunk = false;
        }
        let Some((lines, is_binary)) = all.last_mut() else { continue };
        match line.split_at_checked(1).filter(|_| in_hunk) {
            Some((" ", text)) => lines.push(Line { sign: Sign::Kept, text }),
            Some(("+", text)) => lines.push(Line { sign: Sign::Added, text }),
            Some(("-", text)) => lines.push(Line { sign: Sign::Removed, text }),
            _ => {
                (in_hunk, *is_binary) =
                    (in_hunk || line.starts_with("@@"), *is_binary || line.starts_with("Binary files "))
            }
        }
    }
    all
}

/// Of those objects that are there.
pub(crate) fn sizes<'a>(git: &Git, objects: impl Iterator<Item = &'a str>) -> Result<HashMap<String, u64>> {
    let input: String = objects.map(|object| format!("{object}\n")).collect();
    if input.is_empty() {
        return Ok(HashMap::new());
    }
    let output =
        lossy(&git.feed(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], input.as_bytes(), None)?);
    let sized = |line: &str| line.split_once(' ').and_then(|(name, size)| Some((name.into(), size.parse().ok()?)));
    Ok(output.lines().filter_map(sized).collect())
}
