//! Guesses at what was meant, for a name or a text that is not there.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use keepon_text::clip;

use crate::text::line_at;

const MAX_NAMES: usize = 5000;
const MAX_LINES_COMPARED: usize = 50_000;
const MAX_LINES_SHOWN: usize = 30;
const MAX_CHARS_SHOWN: usize = 300;

/// For a missing path: the nearest name in the deepest folder that exists.
pub fn near_name(path: &Path) -> Option<PathBuf> {
    let nearest = || {
        let (missing, folder) = path.ancestors().zip(path.ancestors().skip(1)).find(|(_, folder)| folder.is_dir())?;
        let wanted = clip(&missing.file_name()?.to_string_lossy().to_lowercase(), MAX_CHARS_SHOWN);
        let score = |name: &str| match Path::new(name).file_stem() == Path::new(&wanted).file_stem() {
            true => 0.9 + f64::from(name == wanted),
            false => strsim::normalized_damerau_levenshtein(name, &wanted),
        };
        let entries = folder.read_dir().ok()?.take(MAX_NAMES).flatten().filter(|entry| entry.path() != missing);
        entries
            .map(|entry| (score(&entry.file_name().to_string_lossy().to_lowercase()), entry.path()))
            .filter(|(score, _)| *score >= 0.65)
            .max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| b.1.cmp(&a.1)))
    };
    nearest().map(|(_, near)| near)
}

/// Advice on an `old` text that `text` does not hold.
pub fn near_text(text: &[u8], old: &str) -> String {
    if old.contains('\u{fffd}') && !text.is_utf8() {
        return "The file has bytes that are not UTF-8, shown as \u{fffd}. Choose an old_text without them.".to_owned();
    }
    let (intro, line) = if let Some(line) = match_without_whitespace(text, old) {
        ("It differs only in whitespace (tabs, spaces, blank lines) from this", line)
    } else if let Some(line) = nearest_line(text, old) {
        ("The nearest place is this", line)
    } else {
        return "Nothing like it is in the file. Read the file again and copy the text exactly.".to_owned();
    };
    let count = old.trim().lines().count().clamp(1, MAX_LINES_SHOWN);
    let shown = text.lines().zip(1_usize..).skip(line - 1).take(count);
    let shown: String =
        shown.map(|(line, number)| format!("\n{number:>6}\t{}", clip(&line.to_str_lossy(), MAX_CHARS_SHOWN))).collect();
    format!("{intro}; copy it exactly, without the line numbers:{shown}")
}

fn match_without_whitespace(text: &[u8], old: &str) -> Option<usize> {
    let squeeze = |bytes: &[u8]| bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    let old = Some(squeeze(old.as_bytes())).filter(|old| !old.is_empty())?;
    let found = squeeze(text).find(old)?;
    let (offset, _) = text.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace()).nth(found)?;
    Some(line_at(text, offset))
}

/// Where `old` would begin, judged by its longest line, which is the most telling.
fn nearest_line(text: &[u8], old: &str) -> Option<usize> {
    let (above, anchor) = old.trim().lines().map(str::trim).enumerate().max_by_key(|(_, line)| line.len())?;
    let anchor = Some(clip(anchor, MAX_CHARS_SHOWN)).filter(|anchor| !anchor.is_empty())?;
    let line = text.find(&anchor).map(|offset| line_at(text, offset)).or_else(|| {
        let score = |line: &[u8]| strsim::sorensen_dice(&clip(&line.trim().to_str_lossy(), MAX_CHARS_SHOWN), &anchor);
        let scores = text.lines().take(MAX_LINES_COMPARED).map(score).zip(1..).filter(|(score, _)| *score >= 0.5);
        scores.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, line)| line)
    })?;
    Some(line.saturating_sub(above).max(1))
}
