//! The draft: text that is edited by whole glyphs, with a history and folded pastes.
//!
//! ratatui-textarea moves by code points, which splits emoji, and cannot say how tall its wrapped text is.

use std::ops::Range;

use keepon_text::{count, printable};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::{TAB, breaks};

/// A paste with more lines or bytes than this stands in the draft as a label.
const MAX_SHOWN_LINES: usize = 12;
const MAX_SHOWN_BYTES: usize = 2000;

#[derive(Default)]
pub struct Editor {
    text: String,
    cursor: usize,
    /// Labels, and the text that each stands for.
    pastes: Vec<(String, String)>,
    killed: String,
    history: Vec<String>,
    /// The entry of the history that is shown, and the draft that it displaced.
    browsing: Option<(usize, String)>,
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_browsing(&self) -> bool {
        self.browsing.is_some()
    }

    pub fn shown(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    /// The draft with its pastes in place.
    pub fn draft(&self) -> String {
        self.pastes.iter().rev().fold(self.text.clone(), |text, (label, paste)| text.replace(label, paste))
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    pub fn paste(&mut self, text: &str) {
        let text = printable(&text.replace("\r\n", "\n").replace('\r', "\n"));
        let lines = text.lines().count();
        if lines <= MAX_SHOWN_LINES && text.len() <= MAX_SHOWN_BYTES {
            return self.insert(&text);
        }
        let label = format!("[Paste {}: {}]", self.pastes.len() + 1, count(lines, "line"));
        self.insert(&label);
        self.pastes.push((label, text));
    }

    /// Replaces the last `length` bytes before the cursor.
    pub fn complete(&mut self, length: usize, text: &str) {
        self.remove(self.cursor - length..self.cursor);
        self.insert(text);
    }

    /// Empties the draft into the history.
    pub fn finish(&mut self) {
        self.remember(self.draft());
        self.show("");
        self.browsing = None;
    }

    pub fn remember(&mut self, entry: String) {
        if !entry.trim().is_empty() && self.history.last() != Some(&entry) {
            self.history.push(entry);
        }
    }

    fn show(&mut self, text: &str) {
        (self.text, self.cursor, self.pastes) = Default::default();
        self.paste(text);
    }

    pub fn older(&mut self) {
        let shown = self.browsing.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let Some(index) = shown.checked_sub(1) else { return };
        let displaced = self.browsing.take().map_or_else(|| self.draft(), |(_, draft)| draft);
        self.show(&self.history[index].clone());
        self.browsing = Some((index, displaced));
    }

    pub fn newer(&mut self) {
        let Some((index, displaced)) = self.browsing.take() else { return };
        let entry = self.history.get(index + 1).cloned();
        self.show(entry.as_ref().unwrap_or(&displaced));
        self.browsing = entry.map(|_| (index + 1, displaced));
    }

    pub fn place(&self, to: Place) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let mut labels = self.pastes.iter().map(|(label, _)| label.as_str());
        let is_word = |(_, word): &(usize, &str)| word.chars().any(char::is_alphanumeric);
        match to {
            Place::Left => {
                let glyph = labels.find(|label| before.ends_with(label)).or(before.graphemes(true).next_back());
                self.cursor - glyph.map_or(0, str::len)
            }
            Place::Right => {
                let glyph = labels.find(|label| after.starts_with(label)).or(after.graphemes(true).next());
                self.cursor + glyph.map_or(0, str::len)
            }
            Place::WordLeft => before.split_word_bound_indices().rfind(is_word).map_or(0, |(at, _)| at),
            Place::WordRight => {
                let word = after.split_word_bound_indices().find(is_word);
                self.cursor + word.map_or(after.len(), |(at, word)| at + word.len())
            }
            Place::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Place::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
        }
    }

    pub fn go(&mut self, to: Place) {
        self.cursor = self.place(to);
    }

    /// Deletes from the cursor to `to`. More than one glyph can be had back with [`Self::yank`].
    pub fn delete(&mut self, to: Place) {
        let end = self.place(to);
        let removed = self.remove(end.min(self.cursor)..end.max(self.cursor));
        if !matches!(to, Place::Left | Place::Right) {
            self.killed = removed;
        }
    }

    pub fn yank(&mut self) {
        self.insert(&self.killed.clone());
    }

    fn remove(&mut self, range: Range<usize>) -> String {
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    /// The bytes of each row on the screen.
    fn ranges(&self, width: usize) -> Vec<Range<usize>> {
        let (mut rows, mut start) = (Vec::new(), 0);
        for line in self.text.split('\n') {
            let (offsets, glyphs): (Vec<_>, Vec<_>) =
                line.grapheme_indices(true).map(|(at, glyph)| (at, if glyph == "\t" { TAB } else { glyph })).unzip();
            let byte = |glyph: usize| start + offsets.get(glyph).copied().unwrap_or(line.len());
            rows.extend(breaks(&glyphs, width).into_iter().map(|row| byte(row.start)..byte(row.end)));
            start += line.len() + 1;
        }
        rows
    }

    fn locate(&self, rows: &[Range<usize>]) -> (usize, usize) {
        let row = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        (row, cells(&self.text[rows[row].start..self.cursor]))
    }

    /// The rows at this width, and the cursor's row and column.
    pub fn layout(&self, width: usize) -> (Vec<String>, (usize, usize)) {
        let rows = self.ranges(width);
        (rows.iter().map(|row| self.text[row.clone()].replace('\t', TAB)).collect(), self.locate(&rows))
    }

    /// Moves a row up or down, if there is one.
    pub fn go_row(&mut self, step: isize, width: usize) -> bool {
        let rows = self.ranges(width);
        let (row, column) = self.locate(&rows);
        let Some(target) = row.checked_add_signed(step).and_then(|row| rows.get(row)) else { return false };
        let mut used = 0;
        let past = self.text[target.clone()].grapheme_indices(true).find(|(_, glyph)| {
            used += cells(glyph);
            used > column
        });
        self.cursor = past.map_or(target.end, |(at, _)| target.start + at);
        true
    }
}

fn cells(text: &str) -> usize {
    text.replace('\t', TAB).width()
}

#[derive(Clone, Copy)]
pub enum Place {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
}
