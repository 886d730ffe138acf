//! Replacing text in bytes, whatever the line endings, and touching nothing else.

use std::ops::Range;

use bstr::ByteSlice;

use crate::error::MAX_FILE;
use crate::text::line_at;
use crate::{Cause, hint};

const MAX_LINES_NAMED: usize = 20;

pub struct Edited {
    pub content: Vec<u8>,
    pub count: usize,
    /// Where the first match begins.
    pub line: usize,
}

pub fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Edited, Cause> {
    if old.is_empty() {
        return Err(Cause::EmptyOldText);
    }
    // Whoever spells out a carriage return that is there means the endings as written.
    if old.contains('\r') && file.contains_str(old) {
        let (first, count) = matches(file, old, new, all)?;
        return Ok(Edited { content: file.replace(old, new), count, line: line_at(file, first) });
    }
    let (text, old, new) = (file.replace("\r\n", "\n"), old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let (first, count) = matches(&text, &old, &new, all)?;
    let (head, tail) = shared_ends(old.as_bytes(), new.as_bytes());
    let inserted = &new.as_bytes()[head..new.len() - tail];
    let endings = Endings::of(file);
    let (mut content, mut copied) = (Vec::with_capacity(file.len()), 0);
    for start in text.find_iter(&old) {
        let removed = start + head..start + old.len() - tail;
        content.extend_from_slice(&file[copied..endings.in_file(removed.start)]);
        endings.write(inserted, &removed, &mut content);
        copied = endings.in_file(removed.end);
    }
    content.extend_from_slice(&file[copied..]);
    if content.len() > MAX_FILE {
        return Err(Cause::TooLarge);
    }
    Ok(Edited { content, count, line: line_at(&text, first) })
}

/// The first match and the number of matches, if the edit can go ahead.
fn matches(text: &[u8], old: &str, new: &str, all: bool) -> Result<(usize, usize), Cause> {
    if old == new {
        return Err(Cause::SameText);
    }
    let first = text.find(old).ok_or_else(|| Cause::NoMatch(hint::near_text(text, old)))?;
    let count = text.find_iter(old).count();
    // A second match may overlap the first, as two like lines do in three.
    if !all && let Some(next) = text[first + 1..].find(old) {
        let starts = match count {
            1 => vec![first, first + 1 + next],
            _ => text.find_iter(old).take(MAX_LINES_NAMED).collect(),
        };
        let lines: Vec<_> = starts.iter().map(|&start| line_at(text, start).to_string()).collect();
        let more = if count > lines.len() { ", …" } else { "" };
        return Err(Cause::Ambiguous { count: count.max(2), lines: lines.join(", ") + more });
    }
    if count.saturating_mul(new.len()) > MAX_FILE {
        return Err(Cause::TooLarge);
    }
    Ok((first, count))
}

/// How many bytes both have in common at the start, and then at the end. That context keeps its own endings.
fn shared_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    (head, tail)
}

/// A file's line breaks, as offsets into its text with LF endings. Both lists are empty if it has no CRLF.
#[derive(Default)]
struct Endings {
    all: Vec<usize>,
    crlf: Vec<usize>,
}

impl Endings {
    fn of(file: &[u8]) -> Self {
        let mut endings = Self::default();
        if file.contains_str("\r\n") {
            for at in file.find_iter("\n") {
                let is_crlf = file[..at].ends_with(b"\r");
                let offset = at - endings.crlf.len() - usize::from(is_crlf);
                endings.all.push(offset);
                endings.crlf.extend(is_crlf.then_some(offset));
            }
        }
        endings
    }

    fn in_file(&self, offset: usize) -> usize {
        offset + self.crlf.partition_point(|&at| at < offset)
    }

    /// Writes `inserted` with the endings of the lines it replaces, in turn; further lines end as the last did.
    fn write(&self, inserted: &[u8], removed: &Range<usize>, out: &mut Vec<u8>) {
        let line_of = |offset| self.all.partition_point(|&at| at < offset);
        let first = line_of(removed.start);
        let last = line_of(removed.end).min(self.all.len().saturating_sub(1));
        for (index, line) in inserted.split(|&byte| byte == b'\n').enumerate() {
            if index > 0 {
                let ending = self.all.get(last.min(first + index - 1));
                let is_crlf = ending.is_some_and(|at| self.crlf.binary_search(at).is_ok());
                out.extend_from_slice(if is_crlf { b"\r\n" } else { b"\n" });
            }
            out.extend_from_slice(line);
        }
    }
}
