//! Turning paths that lead to the project folder into paths in a checkout.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const IN_A_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Folders, each with the place in a checkout that stands for it. The longest comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Redirects(Vec<(PathBuf, PathBuf)>);

impl Redirects {
    pub fn add(&mut self, folder: &Path, inside: &Path) {
        if !self.0.iter().any(|(known, _)| known == folder) {
            self.0.push((folder.into(), inside.into()));
            self.0.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.as_os_str().len()));
        }
    }

    /// Where in a checkout the path belongs, if it is redirected.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        let path = tidy(path);
        self.0.iter().find_map(|(folder, inside)| Some(under(inside, path.strip_prefix(folder).ok()?)))
    }

    /// Like [`Self::inside`], and learns the spelling of a path that gets there through a link.
    pub fn learn(&mut self, path: &Path) -> Option<PathBuf> {
        if self.inside(path).is_none() {
            let leads_in = |above: &Path| self.inside(&above.canonicalize().ok()?);
            let (spelling, inside) = path.ancestors().filter_map(|above| Some((above, leads_in(above)?))).last()?;
            self.add(spelling, &inside);
        }
        self.inside(path)
    }

    /// `text` with each such path, plain or in a `file:` URL, leading into `checkout`.
    pub fn rewrite(&self, text: &str, checkout: &Path) -> String {
        let plain = |path: &Path| path.to_string_lossy().into_owned();
        let url = |path: &Path| format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), IN_A_URL));
        let spellings = |form: fn(&Path) -> String| {
            self.0.iter().map(move |(folder, inside)| (form(folder), form(&under(checkout, inside))))
        };
        let pairs: Vec<_> = spellings(url).chain(spellings(plain)).collect();
        let (mut rest, mut done) = (text, String::new());
        while let Some(next) = rest.chars().next() {
            let is_whole = |after: &&str| !after.starts_with(is_in_a_name) && !done.ends_with(is_in_a_name);
            match pairs.iter().find_map(|(old, new)| Some((rest.strip_prefix(old).filter(is_whole)?, new))) {
                Some((after, new)) => (rest, done) = (after, done + new),
                None => {
                    done.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        done
    }
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.".contains(letter)
}

/// Unlike `join`, it leaves no slash at the end when `rest` is empty.
pub(crate) fn under(folder: &Path, rest: &Path) -> PathBuf {
    folder.components().chain(rest.components()).collect()
}

/// Takes out `.` and `..`, with no look at the disk.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}
