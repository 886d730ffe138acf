//! Numbers and other people's text, as a report shows them.

use keepon_jobs::printable;
use keepon_store::Millis;
use unicode_width::UnicodeWidthChar;

/// `text` on one line of at most `columns`, with no terminal codes.
pub(crate) fn line(text: &str, columns: usize) -> String {
    let start = &text[..text.floor_char_boundary(columns * 4 + 1024)];
    let flat = printable(start).split_whitespace().collect::<Vec<_>>().join(" ");
    let ends = flat.char_indices().scan(0, |used, (at, c)| {
        *used += c.width().unwrap_or(0);
        Some((at, *used))
    });
    let mut over = ends.skip_while(|&(_, used)| used < columns);
    match over.next() {
        Some((at, used)) if used > columns || over.next().is_some() => format!("{}…", flat[..at].trim_end()),
        _ => flat,
    }
}

pub(crate) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub(crate) fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

pub(crate) fn tokens(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_500 => format!("{:.0}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// The two largest units, such as `1h 30m`.
pub(crate) fn duration(span: Millis) -> String {
    let seconds = span / 1000;
    let pair = |size: i64, large: &str, part: i64, small: &str| match seconds % size / part {
        0 => format!("{}{large}", seconds / size),
        rest => format!("{}{large} {rest}{small}", seconds / size),
    };
    match seconds {
        ..10 => format!("{}s", (span / 100) as f64 / 10.0),
        10..60 => format!("{seconds}s"),
        60..3600 => pair(60, "m", 1, "s"),
        3600..86_400 => pair(3600, "h", 60, "m"),
        _ => pair(86_400, "d", 3600, "h"),
    }
}

/// `word` as one argument of a command that a person will paste into a shell.
pub(crate) fn argument(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
