//! Keeping text for the model short.

use std::path::Path;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Bytes of a listing, which leaves room under 30,000 characters for the notes after it.
const MAX_LISTING: usize = 29_000;

/// Adds a line to a listing, or returns false if there is no room for it.
pub fn push_line(listing: &mut String, line: &str) -> bool {
    let fits = listing.len() + line.len() < MAX_LISTING;
    if fits {
        listing.push_str(line);
        listing.push('\n');
    }
    fits
}

/// The number, from 1, of the line that holds the byte at `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// A path as the model is shown it.
pub fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).map_or(path, |rest| if rest.as_os_str().is_empty() { Path::new(".") } else { rest })
}
