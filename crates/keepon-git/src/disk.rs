//! The few things that steps do to files themselves.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use sha2::{Digest, Sha256};

use crate::error::{At, Result};

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    sha256(bytes)[..16].into()
}

/// What is in a folder; nothing if it is missing.
pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files and links at or below `top`, each with its path from `base`.
pub(crate) fn files_below(base: &Path, top: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let (all, base) = (walkdir::WalkDir::new(base.join(top)).into_iter().flatten(), base.to_owned());
    all.filter(|entry| !entry.path().is_dir() || entry.depth() > 0 && entry.path_is_symlink())
        .filter_map(move |entry| Some(entry.path().strip_prefix(&base).ok()?.to_owned()))
}

/// The canonical form of a path whose last parts may be missing.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|dir| Some((dir.canonicalize().ok()?, path.strip_prefix(dir).ok()?)));
    found.map_or_else(|| path.to_owned(), |(dir, rest)| dir.components().chain(rest.components()).collect())
}

pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Writes a file, and the folders above it.
pub(crate) fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, content)).at(file)
}

/// Copies a file or a link in place of whatever is at `to`. A link that leaves `top` would lead astray from there.
pub(crate) fn copy(from: &Path, to: &Path, top: &Path) -> Result<()> {
    delete(to)?;
    to.parent().map_or(Ok(()), fs::create_dir_all).at(to)?;
    match fs::read_link(from) {
        Ok(target) if resolve(from).starts_with(top) => std::os::unix::fs::symlink(target, to).at(to),
        Ok(_) => std::os::unix::fs::symlink(resolve(from), to).at(to),
        Err(_) if from.is_file() => fs::copy(from, to).map(drop).at(from),
        Err(_) => Ok(()),
    }
}

/// Deletes a file or a folder, if it is there.
pub(crate) fn delete(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
    .at(path)
}

/// Whether a lock file is still there after `patience`.
pub(crate) fn outlasts(lock: &Path, patience: Duration) -> bool {
    let start = Instant::now();
    while lock.exists() {
        if start.elapsed() >= patience {
            return true;
        }
        thread::sleep(Duration::from_millis(10));
    }
    false
}
