//! Planning a write or an edit, and carrying it out as a step of its own.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bstr::ByteSlice;
use keepon_text::{clip, count};

use crate::error::MAX_FILE;
use crate::text::{BOM, relative};
use crate::{Cause, Error, Seen, atomic, disk, edit, excerpt, read};

const MAX_DIFF_INPUT: usize = 8 << 20;
const MAX_DIFF_CHARS: usize = 30_000;
const DIFF_TIME: Duration = Duration::from_millis(200);

/// Makes checking and writing one step among the agents of this process.
static WRITING: Mutex<()> = Mutex::new(());

/// A file's next content, not yet written.
#[derive(Debug)]
pub struct Change {
    /// The fingerprint that the file will have, and how much of it the agent then knows.
    pub seen: Seen,
    verb: &'static str,
    detail: String,
    /// A unified diff for people.
    pub diff: String,
    path: PathBuf,
    before: Option<String>,
    content: Vec<u8>,
}

impl Change {
    fn new(path: &Path, old: Option<Existing>, content: Vec<u8>, verb: &'static str, detail: String) -> Self {
        Self {
            seen: Seen::Whole(disk::hash(&content)),
            verb,
            detail,
            diff: diff(path, old.as_ref().map_or(&[], |old| &old.content), &content),
            path: path.to_owned(),
            before: old.map(|old| old.fingerprint),
            content,
        }
    }

    /// The result for a model that works in `cwd`.
    pub fn summary(&self, cwd: &Path) -> String {
        format!("{} {} {}", self.verb, relative(&self.path, cwd).display(), self.detail)
    }

    pub fn with_remark(self, remark: &str) -> Self {
        Self { detail: format!("{} {remark}", self.detail), ..self }
    }

    /// Writes the file, unless it has changed since the plan was made.
    pub fn apply(self) -> Result<(), Error> {
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let written = match disk::fingerprint(&self.path) {
            Ok(now) if now != self.before => Err(Cause::Changed),
            Ok(_) => atomic::write(&self.path, &self.content).map_err(Cause::Io),
            Err(error) => Err(Cause::Io(error)),
        };
        written.map_err(|cause| Error::new(&self.path, cause))
    }
}

/// Plans to give the file this content. `seen` is what the agent last saw of it.
pub fn plan_write(path: &Path, content: &str, seen: Option<&Seen>) -> Result<Change, Error> {
    let plan = || {
        let old = existing(path)?;
        old.as_ref().map_or(Ok(()), |old| require_known(old, seen))?;
        let new = in_style_of(old.as_ref().map_or(&[], |old| &old.content), content);
        if new.len() > MAX_FILE {
            return Err(Cause::TooLarge);
        }
        let verb = if old.is_some() { "Replaced" } else { "Created" };
        let kept = if new == content.as_bytes() { "" } else { " The file's CRLF endings or BOM were kept." };
        Ok(Change::new(path, old, new, verb, format!("with {}.{kept}", count(content.lines().count(), "line"))))
    };
    plan().map_err(|cause| Error::new(path, cause))
}

/// Plans to replace `old_text`. The file need not have been seen, since `old_text` has to match.
pub fn plan_edit(
    path: &Path,
    old_text: &str,
    new_text: &str,
    replace_all: bool,
    seen: Option<&Seen>,
) -> Result<Change, Error> {
    let plan = || {
        let old = existing(path)?.ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        if let Err(wide @ Cause::Utf16) = read::require_text(&old.content) {
            return Err(wide);
        }
        let edited = edit::replace(&old.content, old_text, new_text, replace_all)?;
        if !new_text.is_ascii() && !old.content.is_utf8() {
            return Err(Cause::NotUtf8);
        }
        let has_changed = seen.is_some_and(|seen| seen.fingerprint() != old.fingerprint);
        let (lines, shown) = excerpt::around(&edited.content, edited.line..edited.line + new_text.lines().count());
        let place = match edited.count {
            1 => format!("at line {}.", edited.line),
            count => format!("in {count} places, from line {}.", edited.line),
        };
        let warning = if has_changed { " The file had changed since you last saw it." } else { "" };
        let mut change = Change::new(path, Some(old), edited.content, "Edited", format!("{place}{warning}{lines}"));
        if has_changed || !matches!(seen, Some(Seen::Whole(_))) {
            change.seen = Seen::lines(change.seen.fingerprint().into(), shown, Some(change.content.lines().count()));
        }
        Ok(change)
    };
    plan().map_err(|cause| Error::new(path, cause))
}

struct Existing {
    content: Vec<u8>,
    fingerprint: String,
}

/// The file as it is, if it may be changed. One deleted since it was seen may be made anew: that loses nothing.
fn existing(path: &Path) -> Result<Option<Existing>, Cause> {
    let Some(content) = disk::load(path)? else { return Ok(None) };
    let fingerprint = disk::hash(&content);
    // The mode bits are looked at too, because root may write to anything.
    if path.metadata()?.permissions().readonly() || rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err() {
        return Err(Cause::ReadOnly);
    }
    Ok(Some(Existing { content, fingerprint }))
}

/// A file is replaced whole only by an agent that knows all that is lost.
fn require_known(old: &Existing, seen: Option<&Seen>) -> Result<(), Cause> {
    match seen {
        _ if old.content.is_empty() => Ok(()),
        _ if !old.content.is_utf8() => Err(Cause::NotUtf8),
        None => Err(Cause::Unseen),
        Some(seen) if seen.fingerprint() != old.fingerprint => Err(Cause::Changed),
        Some(seen) => seen.first_unseen().map_or(Ok(()), |line| Err(Cause::SeenInPart { line })),
    }
}

/// A model is shown neither a BOM nor CRLF endings, so leaving them out is no request to remove them.
fn in_style_of(old: &[u8], content: &str) -> Vec<u8> {
    let content = content.as_bytes();
    let crlf = old.find_iter("\r\n").count() * 2 > old.find_iter("\n").count() && !content.contains(&b'\r');
    let mut new = if crlf { content.replace("\n", "\r\n") } else { content.to_vec() };
    if old.starts_with(BOM) && !new.starts_with(BOM) && !new.is_empty() {
        new.splice(..0, BOM.iter().copied());
    }
    new
}

fn diff(path: &Path, old: &[u8], new: &[u8]) -> String {
    let name = path.to_string_lossy();
    if old.len().max(new.len()) > MAX_DIFF_INPUT {
        return format!("--- {name}\n+++ {name}\n(too large to compare)\n");
    }
    let (old, new) = (old.to_str_lossy(), new.to_str_lossy());
    let diff = similar::TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*old, &*new);
    clip(&diff.unified_diff().header(&name, &name).to_string(), MAX_DIFF_CHARS)
}
