//! Showing a file as numbered lines, or as an image.

use std::io::{self, BufRead, BufReader, Read as _, Seek};
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use keepon_text::clip;

use crate::error::MAX_FILE;
use crate::text::{BOM, push_line};
use crate::{Cause, Content, Error, Seen, disk, image};

const DEFAULT_LINES: usize = 2000;
const MAX_LINE_CHARS: usize = 2000;
/// Enough bytes for one character more than is shown, so that a cut is always noticed.
const MAX_LINE_BYTES: u64 = (MAX_LINE_CHARS as u64 + 2) * 4;

/// What was read, and how much of the file that is.
#[derive(Debug)]
pub struct Read {
    pub content: Content,
    pub seen: Seen,
}

/// Reads at most `limit` lines, beginning with line `offset` (the first is 1).
pub fn read(path: &Path, offset: Option<usize>, limit: Option<usize>) -> Result<Read, Error> {
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
    read_part(path, offset.unwrap_or(1).max(1), limit).map_err(|cause| Error::new(path, cause))
}

fn read_part(path: &Path, offset: usize, limit: usize) -> Result<Read, Cause> {
    let file = disk::open(path)?;
    // Hashed first: a change during the read then makes the next write stale, which is the safe side.
    let fingerprint = disk::fingerprint_of(&file)?;
    let size = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    let head = reader.fill_buf()?;
    if image::is_image(path, head) {
        return Ok(Read { content: image::encode(reader)?, seen: Seen::Whole(fingerprint) });
    }
    if head.is_empty() || head == BOM {
        return Ok(Read { content: Content::Text("(The file is empty.)".to_owned()), seen: Seen::Whole(fingerprint) });
    }
    require_text(head)?;
    let start = if head.starts_with(BOM) { BOM.len() as u64 } else { 0 };
    let survey = (size <= MAX_FILE as u64).then(|| survey(&mut reader)).transpose()?;
    reader.seek(io::SeekFrom::Start(start))?;
    let total = survey.map(|(lines, _)| lines);
    let length = total.map_or_else(|| format!("{} MiB", size >> 20), |lines| format!("{lines} lines"));
    let (mut listing, shown) = numbered(reader, offset, limit, &length)?;
    if survey.is_some_and(|(_, is_utf8)| !is_utf8) {
        listing
            .push_str("(The file is not UTF-8. Other bytes show as \u{fffd}, and an edit can add only ASCII to it.)\n");
    }
    Ok(Read { content: Content::Text(listing), seen: Seen::lines(fingerprint, shown, total) })
}

/// The number of lines, and whether all are UTF-8.
fn survey(reader: impl BufRead) -> io::Result<(usize, bool)> {
    reader.split(b'\n').try_fold((0, true), |(lines, is_utf8), line| Ok((lines + 1, line?.is_utf8() && is_utf8)))
}

pub fn require_text(head: &[u8]) -> Result<(), Cause> {
    match head {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Cause::Utf16),
        _ if head.contains(&0) => Err(Cause::Binary),
        _ => Ok(()),
    }
}

/// The listing, and the lines that are in it uncut.
fn numbered(
    mut reader: impl BufRead,
    offset: usize,
    limit: usize,
    length: &str,
) -> Result<(String, Vec<Range<usize>>), Cause> {
    let mut skipped = 0;
    while skipped + 1 < offset && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return Err(Cause::PastEnd { offset, lines: skipped });
    }
    let (mut listing, mut number, mut first_cut) = (String::new(), offset, None);
    let (mut whole, mut has_more) = (Vec::new(), false);
    while let Some(line) = next_line(&mut reader)? {
        let shown = clip(&line, MAX_LINE_CHARS);
        if number - offset == limit || !push_line(&mut listing, &format!("{number:>6}\t{shown}")) {
            has_more = true;
            break;
        }
        if shown != line {
            first_cut.get_or_insert(number);
        } else {
            whole.push(number..number + 1);
        }
        number += 1;
    }
    if has_more {
        listing.push_str(&format!("(The file has {length}. Read on with offset={number}.)\n"));
    } else if offset > 1 {
        listing.push_str(&format!("(That is the end. The file has {length}.)\n"));
    }
    if let Some(number) = first_cut {
        listing.push_str(&format!(
            "(Lines are cut at {MAX_LINE_CHARS} characters, marked …. \
             For the rest use bash: sed -n {number}p FILE | cut -c {MAX_LINE_CHARS}-)\n"
        ));
    }
    Ok((listing, whole))
}

/// The start of the next line, without its ending. The rest of a long line is never held in memory.
fn next_line(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        reader.skip_until(b'\n')?;
    }
    Ok(ByteSlice::lines(line.as_slice()).next().map(|line| line.to_str_lossy().into_owned()))
}
