//! What a diff does to one file.

use sha2::{Digest, Sha256};

use crate::findings::FileChange;

/// In bytes. A larger file is held, and its lines are not read.
pub const LARGEST_FILE: u64 = 10_000_000;

#[derive(Clone, Debug, Default)]
pub struct Change<'a> {
    /// `None` for a new file.
    pub old_path: Option<String>,
    /// `None` for a deleted one.
    pub new_path: Option<String>,
    /// As git writes it, such as `100755`.
    pub mode: &'a str,
    /// All of both versions, unless the content is the same or is not read.
    pub lines: Vec<Line<'a>>,
    /// The id of the new content, where it is binary or too large to be read.
    pub binary: Option<&'a str>,
    /// The change takes it past [`LARGEST_FILE`].
    pub is_huge: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub sign: Sign,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Kept,
    Added,
    Removed,
}

impl<'a> Change<'a> {
    pub(crate) fn path(&self) -> &str {
        self.new_path.as_ref().or(self.old_path.as_ref()).map_or("", String::as_str)
    }

    /// Both of a file that was moved.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.new_path.iter().chain(self.moved_from()).map(String::as_str)
    }

    fn moved_from(&self) -> Option<&String> {
        self.old_path.as_ref().filter(|_| self.old_path != self.new_path)
    }

    pub(crate) fn only(&self, sign: Sign) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(move |line| line.sign == sign).map(|line| line.text)
    }

    /// The old version without what was added, or the new one without what was removed.
    pub(crate) fn without(&self, sign: Sign) -> Vec<&'a str> {
        self.lines.iter().filter(|line| line.sign != sign).map(|line| line.text).collect()
    }

    pub(crate) fn summary(&self) -> FileChange {
        FileChange {
            path: self.path().into(),
            from: self.moved_from().filter(|_| self.new_path.is_some()).cloned(),
            added: self.only(Sign::Added).count(),
            removed: self.only(Sign::Removed).count(),
        }
    }
}

/// The same for the same edits beside the same lines, wherever in their files those now are.
pub(crate) fn digest(changes: &[Change]) -> String {
    let mut hash = Sha256::new();
    for change in changes {
        hash.update(format!("\0{:?}\n", (&change.old_path, &change.new_path, change.mode, change.binary)));
        for (place, line) in change.lines.iter().enumerate() {
            let around = &change.lines[place.saturating_sub(1)..change.lines.len().min(place + 2)];
            if around.iter().any(|line| line.sign != Sign::Kept) {
                hash.update([line.sign as u8 + 1]);
                hash.update(line.text);
                hash.update("\n");
            }
        }
    }
    hex::encode(hash.finalize())
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
