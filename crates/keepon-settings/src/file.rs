//! Reading a JSON file as people save it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use serde::Deserialize;

use crate::Error;

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const MAX_SETTINGS: u64 = 4 * MIB;

/// A missing file has no text.
pub(crate) fn read(file: &Path, limit: u64) -> Result<String, Error> {
    match read_bounded(file, limit) {
        Ok(text) => Ok(text),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(Error::file(file, "not UTF-8; save it as UTF-8")),
        Err(error) => Err(Error::file(file, format!("cannot be read: {error}"))),
    }
}

fn read_bounded(file: &Path, limit: u64) -> io::Result<String> {
    // Looked at before it is opened, since opening a FIFO would wait for ever.
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit / MIB)));
    }
    let mut text = String::with_capacity(metadata.len() as usize);
    File::open(file)?.take(limit).read_to_string(&mut text)?;
    Ok(text)
}

/// A blank file counts as `{}`.
pub(crate) fn parse<'a, T: Deserialize<'a>>(file: &Path, text: &'a str) -> Result<T, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let text = if text.trim().is_empty() { "{}" } else { text };
    if !text.trim_start().starts_with('{') {
        return Err(Error::file(file, "must hold one JSON object, which begins with `{` (JSON has no comments)"));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let invalid = |error: &serde_json::Error| Error::file(file, format!("not valid JSON: {error}"));
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| match error.inner() {
        inner if inner.is_data() => Error::file(file, &error),
        inner => invalid(inner),
    })?;
    json.end().map_err(|error| invalid(&error))?;
    Ok(value)
}
