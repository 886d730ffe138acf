//! All that commands print goes through here, so no terminal code from a model, a command or a file gets out.

use std::io::{self, BufWriter, Write};

use keepon_store::Millis;
use keepon_text::{brief, printable};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;

/// A wider cell pushes the rest of its own row aside, rather than of every row.
const WIDEST_COLUMN: usize = 40;

/// Prints a line on standard output.
pub fn say(text: impl AsRef<str>) -> Result<(), Failure> {
    lines([text])
}

pub fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = lines.into_iter().try_for_each(|line| writeln!(out, "{}", printable(line.as_ref())));
    written.and_then(|()| out.flush()).map_err(Failure::output)
}

/// Prints text that the caller has made safe for a terminal.
pub fn verbatim(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(Failure::output)
}

/// Prints a line on standard error. If that is closed, there is nobody to tell.
pub fn note(text: impl AsRef<str>) {
    let _ = io::stderr().write_all((printable(text.as_ref()) + "\n").as_bytes());
}

/// Prints the failure's message, and returns its exit status.
pub fn failure(failure: Failure) -> u8 {
    if !failure.message.is_empty() {
        note(format!("keepon: {}", failure.message));
    }
    failure.status
}

/// Prints a value as JSON, on one line.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, NoControls));
    written.map_err(io::Error::from).and_then(|()| writeln!(out)).and_then(|()| out.flush()).map_err(Failure::output)
}

pub fn json_text(value: &impl Serialize) -> Option<String> {
    let mut bytes = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, NoControls)).ok()?;
    String::from_utf8(bytes).ok()
}

/// JSON itself escapes only the ASCII control characters, and terminals also obey those from U+0080 to U+009F.
struct NoControls;

impl serde_json::ser::Formatter for NoControls {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        let mut start = 0;
        for (at, control) in text.match_indices(char::is_control) {
            out.write_all(&text.as_bytes()[start..at])?;
            control.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
            start = at + control.len();
        }
        out.write_all(&text.as_bytes()[start..])
    }
}

/// Prints rows in columns under a heading.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<(), Failure> {
    let cells = rows.into_iter().map(|row| row.map(|cell| brief(&cell, 200)));
    let rows: Vec<_> = std::iter::once(heading.map(String::from)).chain(cells).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: [usize; N] = std::array::from_fn(widest);
    lines(rows.iter().map(|row| {
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width()));
        row.iter().zip(widths).map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }))
}

/// RFC 3339 in UTC, to the millisecond.
pub fn timestamp(time: Millis) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(time).unwrap_or_default())
}

pub fn local_time(time: Millis) -> String {
    let time = jiff::Timestamp::from_millisecond(time).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
