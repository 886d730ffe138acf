//! Finding and reading Markdown files, within bounds.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Flaw;
use crate::limits::MAX_FILE;

/// Folders looked into under one root, should a link lead to a large tree.
const MAX_FOLDERS: usize = 2000;

/// A file's text, without a BOM and with LF endings.
pub fn read(path: &Path) -> Result<String, Flaw> {
    // Opening a pipe would block.
    if !fs::metadata(path)?.is_file() {
        return Err(Flaw::NotAFile);
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE {
        return Err(Flaw::TooLarge);
    }
    if bytes.contains(&0) {
        return Err(Flaw::NotText);
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// What a folder holds, in name order; nothing if there is no such folder.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The entry with this name in any letter case; capitals sort first, so `SKILL.md` wins over `skill.md`.
pub fn named(entries: &[PathBuf], name: &str) -> Option<PathBuf> {
    entries.iter().find(|path| path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))).cloned()
}

/// The Markdown files under a folder, the shallowest first. Links are followed, each folder once.
pub fn markdown_under(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut visited, mut queue) = (Vec::new(), HashSet::new(), VecDeque::from([root.to_owned()]));
    while let Some(folder) = queue.pop_front().filter(|_| visited.len() < MAX_FOLDERS) {
        if !folder.is_dir() || !folder.canonicalize().is_ok_and(|real| visited.insert(real)) {
            continue;
        }
        for path in entries(&folder) {
            if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
                continue;
            }
            if is_markdown(&path) { files.push(path) } else { queue.push_back(path) }
        }
    }
    files
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}
