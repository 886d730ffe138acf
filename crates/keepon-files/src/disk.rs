//! Opening files without ever blocking, and telling whether they have changed.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

use crate::Cause;
use crate::error::MAX_FILE;

/// A hash of the file's content, or `None` if there is no such file.
///
/// A file too large to write or edit is told by its size and time instead, so that reading its head stays quick.
pub fn fingerprint(path: &Path) -> io::Result<Option<String>> {
    match open_if_present(path) {
        Ok(file) => file.as_ref().map(fingerprint_of).transpose(),
        Err(Cause::Io(error)) => Err(error),
        Err(cause) => Err(io::Error::other(cause)),
    }
}

/// Hashes an open file, and leaves it at its start.
pub fn fingerprint_of(mut file: &File) -> io::Result<String> {
    let metadata = file.metadata()?;
    if metadata.len() > MAX_FILE as u64 {
        return Ok(format!("{}@{}.{}", metadata.len(), metadata.mtime(), metadata.mtime_nsec()));
    }
    let mut hasher = Sha256::new();
    let mut reader = BufReader::with_capacity(64 << 10, file.take(MAX_FILE as u64));
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    file.rewind()?;
    Ok(hex::encode(hasher.finalize()))
}

pub fn hash(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// Opens a regular file for reading.
pub fn open(path: &Path) -> Result<File, Cause> {
    // Checked before, since opening a device can have effects, and after, since the path may have been swapped.
    require_regular(&fs::metadata(path)?)?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from)?);
    require_regular(&file.metadata()?)?;
    Ok(file)
}

fn open_if_present(path: &Path) -> Result<Option<File>, Cause> {
    match open(path) {
        Err(Cause::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The whole content of a file that is about to be changed, or `None` if there is no such file.
pub fn load(path: &Path) -> Result<Option<Vec<u8>>, Cause> {
    let Some(file) = open_if_present(path)? else { return Ok(None) };
    if file.metadata()?.len() > MAX_FILE as u64 {
        return Err(Cause::TooLarge);
    }
    let mut content = Vec::new();
    file.take(MAX_FILE as u64 + 1).read_to_end(&mut content)?;
    Ok(Some(content))
}

fn require_regular(metadata: &Metadata) -> Result<(), Cause> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(Cause::Folder),
        _ => Err(Cause::Special),
    }
}
