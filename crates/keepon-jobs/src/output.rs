//! Reads a job's output, while it runs or afterwards.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use keepon_text::printable;

use crate::capture::STREAMS;

/// Output as a model or a person should see it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Output {
    pub text: String,
    /// Some of the middle is left out.
    pub cut: bool,
}

/// All of the output, or its head and tail around a marker that says where the rest is, in `max_chars` together.
/// The marker is never shortened.
pub fn output(dir: &Path, max_chars: usize) -> Output {
    let stored = Stored::open(dir, &STREAMS);
    let (total, window) = (stored.total(), window(max_chars));
    let head = stored.first(window);
    let whole = head.len() as u64 == total;
    let head = clean(&head);
    if whole && head.chars().count() <= max_chars {
        return Output { text: head, cut: false };
    }
    let tail = clean(&stored.last(window));
    let place = stored.place(dir);
    let marker = |bytes: u64| format!("\n[... {bytes} bytes left out; {place} ...]\n");
    let room = max_chars.saturating_sub(marker(total).chars().count());
    let (head, tail) = (first_chars(&head, room / 2), last_chars(&tail, room - room / 2));
    let left_out = total.saturating_sub((head.len() + tail.len()) as u64);
    Output { text: format!("{head}{}{tail}", marker(left_out)), cut: true }
}

/// The last `max_chars` characters of the output.
pub fn tail(dir: &Path, max_chars: usize) -> String {
    last_chars(&clean(&Stored::open(dir, &STREAMS).last(window(max_chars))), max_chars).into()
}

/// Writes the raw bytes that the disk holds, with a line for any that it does not.
pub fn copy_output(dir: &Path, out: &mut impl Write) -> io::Result<()> {
    let mut position = 0;
    for piece in Stored::open(dir, &STREAMS).pieces {
        if piece.range.start > position {
            write!(out, "\n[... {} bytes were not kept ...]\n", piece.range.start - position)?;
        }
        piece.copy(position..u64::MAX, out)?;
        position = position.max(piece.range.end);
    }
    Ok(())
}

/// The first `max_bytes` of standard output and of standard error, control characters and all.
pub fn streams(dir: &Path, max_bytes: usize) -> (String, String) {
    let read = |name| String::from_utf8_lossy(&Stored::open(dir, &[name]).first(max_bytes as u64)).into_owned();
    STREAMS.map(read).into()
}

fn clean(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes))
}

/// How many bytes to read for so many characters, allowing for wide ones and for terminal codes.
fn window(max_chars: usize) -> u64 {
    (max_chars as u64).saturating_mul(8).max(64 << 10)
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

fn last_chars(text: &str, count: usize) -> &str {
    text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..])
}

/// One file, and the part of the output that it holds.
struct Piece {
    name: String,
    file: File,
    range: Range<u64>,
}

impl Piece {
    fn copy(&self, wanted: Range<u64>, out: &mut impl Write) -> io::Result<u64> {
        let (start, end) = (wanted.start.max(self.range.start), wanted.end.min(self.range.end));
        (&self.file).seek(SeekFrom::Start(start - self.range.start))?;
        io::copy(&mut (&self.file).take(end.saturating_sub(start)), out)
    }
}

/// The files of some streams, laid end to end.
struct Stored {
    pieces: Vec<Piece>,
}

impl Stored {
    fn open(dir: &Path, streams: &[&str]) -> Stored {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let mut stored = Stored { pieces: Vec::new() };
        for stream in streams {
            let base = stored.total();
            stored.pieces.extend(names.iter().filter_map(|name| {
                let suffix = name.strip_prefix(stream)?;
                let offset = if suffix.is_empty() { 0 } else { suffix.strip_prefix('.')?.parse().ok()? };
                let file = File::open(dir.join(name)).ok()?;
                let start = base.checked_add(offset)?;
                let range = start..start.checked_add(file.metadata().ok()?.len())?;
                Some(Piece { name: name.clone(), file, range })
            }));
            stored.pieces.sort_by_key(|piece| (piece.range.start, piece.range.end));
        }
        stored
    }

    fn total(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.range.end)
    }

    /// Up to `count` bytes from the start, as far as the first gap.
    fn first(&self, count: u64) -> Vec<u8> {
        self.read(0..count)
    }

    /// Up to `count` bytes from the end, as far back as the last gap.
    fn last(&self, count: u64) -> Vec<u8> {
        let joined = |start: u64, piece: &Piece| if piece.range.end >= start { piece.range.start } else { start };
        let start = self.pieces.iter().rev().fold(self.total(), joined);
        self.read(start.max(self.total().saturating_sub(count))..self.total())
    }

    fn read(&self, wanted: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for piece in &self.pieces {
            let position = wanted.start + bytes.len() as u64;
            if piece.range.contains(&position) && piece.copy(position..wanted.end, &mut bytes).is_err() {
                break;
            }
        }
        bytes
    }

    fn place(&self, dir: &Path) -> String {
        let kept = self.pieces.iter().filter(|piece| !piece.range.is_empty());
        let paths: Vec<String> = kept.map(|piece| dir.join(&piece.name).display().to_string()).collect();
        match paths.as_slice() {
            [] => "the disk was full".into(),
            paths => format!("see {}", paths.join(" and ")),
        }
    }
}
