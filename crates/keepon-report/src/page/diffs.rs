//! The landed tasks' diffs, within one budget for the page.

use std::collections::HashMap;

use keepon_text::visible;

use crate::landed::Landed;
use crate::records::Records;

/// In bytes, for all diffs together and for one.
const BUDGET: usize = 3 << 20;
const LONGEST: usize = 200 << 10;
/// A diff of more lines would be cut to a sliver, so it is not read.
const MOST_LINES: usize = 50_000;
/// What git says of a file besides its name and its lines.
const NOISE: [&str; 5] = ["index ", "--- ", "+++ ", "similarity index", "rename "];

#[derive(Default)]
pub(super) struct Diff {
    pub runs: Vec<Run>,
    pub is_cut: bool,
}

/// Lines that are drawn alike. There are far fewer of these than of lines, which keeps the page quick.
pub(super) struct Run {
    pub class: &'static str,
    pub text: String,
}

/// By task. Where git cannot give a diff, it counts as cut.
pub(super) fn read(records: &Records, tasks: &[Landed]) -> HashMap<String, Diff> {
    let with_commit = || tasks.iter().filter_map(|task| Some((task, task.commit.as_deref()?)));
    let commits: Vec<_> =
        with_commit().filter(|(task, _)| task.added + task.removed <= MOST_LINES).map(|pair| pair.1).collect();
    let repository = records.repository().filter(|_| !commits.is_empty());
    let patches = repository.and_then(|repository| repository.patches(&commits).ok()).unwrap_or_default();
    let most = share(patches.values().map(String::len).collect());
    let diff =
        |commit| patches.get(commit).map_or(Diff { runs: Vec::new(), is_cut: true }, |patch| Diff::of(patch, most));
    with_commit().map(|(task, commit)| (task.id.clone(), diff(commit))).collect()
}

/// How long a diff may be, if the short ones leave what they do not need to the long ones.
fn share(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut left = BUDGET;
    for (place, size) in sizes.iter().enumerate() {
        let even = left / (sizes.len() - place);
        if *size > even {
            return even.min(LONGEST);
        }
        left -= size;
    }
    LONGEST
}

impl Diff {
    pub(super) fn of(patch: &str, most: usize) -> Self {
        let (mut diff, mut in_hunk) = (Self { runs: Vec::new(), is_cut: patch.len() > most }, false);
        for line in patch[..patch.floor_char_boundary(most)].lines() {
            let file = line.strip_prefix("diff --git ");
            in_hunk = file.is_none() && (in_hunk || line.starts_with("@@"));
            let (class, text) = match (file, line.chars().next()) {
                (Some(names), _) => ("file", file_title(names)),
                _ if !in_hunk && NOISE.iter().any(|start| line.starts_with(start)) => continue,
                (_, Some('+')) if in_hunk => ("added", line.into()),
                (_, Some('-')) if in_hunk => ("removed", line.into()),
                (_, Some(' ')) => ("kept", line.into()),
                _ => ("aside", line.into()),
            };
            match diff.runs.last_mut().filter(|run| run.class == class) {
                Some(run) => run.text += &format!("\n{}", visible(&text)),
                None => diff.runs.push(Run { class, text: visible(&text) }),
            }
        }
        diff
    }
}

/// `a/NAME b/NAME` is shown as the name, and anything else as it is.
fn file_title(names: &str) -> String {
    let halves = names.split_at_checked(names.len() / 2);
    let same = halves.and_then(|(old, new)| old.strip_prefix("a/").filter(|old| new.strip_prefix(" b/") == Some(old)));
    same.map_or_else(|| names.replacen("a/", "", 1).replacen(" b/", " → ", 1), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_told_from_headers_and_hide_nothing() {
        let patch =
            "diff --git a/x y b/x y\nindex 1..2\n--- a/x y\n+++ b/x y\n@@ -1 +1,2 @@\n--- a\n+++ b\r\n+\x1b[8mc\n";
        let runs: Vec<_> =
            Diff::of(patch, 999).runs.into_iter().map(|run| format!("{}: {}", run.class, run.text)).collect();
        assert_eq!(runs, ["file: x y", "aside: @@ -1 +1,2 @@", "removed: --- a", "added: +++ b\n+\\u{1b}[8mc"]);
    }

    #[test]
    fn short_diffs_leave_their_room_to_long_ones() {
        assert_eq!(share([vec![100; 280], vec![BUDGET; 20]].concat()), (BUDGET - 28_000) / 20);
    }
}
