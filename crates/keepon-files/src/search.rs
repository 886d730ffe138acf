//! Finding files by name, and lines by content.

use std::path::Path;

use bstr::ByteSlice;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};

use crate::text::{clip, push_line};
use crate::walk::{Filter, relative, walker};
use crate::{Cause, Error, disk};

const MAX_REGEX: usize = 20_000;
const MAX_MATCH_CHARS: usize = 400;
/// The longest line that can be searched.
const MAX_LINE_BYTES: usize = 64 << 20;

/// Lists the files under `root` that match `pattern` and are `allowed`.
pub fn glob(pattern: &str, root: &Path, cwd: &Path, allowed: &dyn Fn(&Path) -> bool) -> Result<String, Error> {
    let mut found = Found::default();
    found.visit(root, Some(pattern), cwd, allowed, |found, path, _| {
        found.push(&relative(path, cwd).to_string_lossy())
    })?;
    Ok(found.finish("No files match."))
}

/// Lists the lines that match the regular expression `pattern`, as `path:line:text`.
pub fn grep(
    pattern: &str,
    root: &Path,
    glob: Option<&str>,
    cwd: &Path,
    allowed: &dyn Fn(&Path) -> bool,
) -> Result<String, Error> {
    let matcher = matcher(pattern).map_err(|cause| Error::new(root, cause))?;
    let mut searcher = searcher();
    let mut found = Found::default();
    found.visit(root, glob.filter(|glob| !glob.is_empty()), cwd, allowed, |found, path, is_link| {
        // A link is searched only when it is named: it may lead anywhere, and its target is found by itself.
        if is_link && path != root {
            return;
        }
        let name = relative(path, cwd).display();
        let sink = sinks::Bytes(|number, line: &[u8]| {
            found.push(&format!("{name}:{number}:{}", excerpt(&matcher, line)));
            Ok(!found.full)
        });
        let searched = disk::open(path).is_ok_and(|file| searcher.search_file(&matcher, &file, sink).is_ok());
        found.unreadable += usize::from(!searched);
    })?;
    Ok(found.finish("No matches in text files."))
}

fn matcher(pattern: &str) -> Result<RegexMatcher, Cause> {
    if pattern.len() > MAX_REGEX {
        return Err(Cause::Regex(format!("it is longer than {MAX_REGEX} bytes")));
    }
    let built = RegexMatcherBuilder::new().multi_line(true).crlf(true).size_limit(10 << 20).build(pattern);
    built.map_err(|error| Cause::Regex(clip(&error.to_string(), 1000)))
}

fn searcher() -> Searcher {
    SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .build()
}

/// The line or, if it is long, the part around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let line = line.lines().next().unwrap_or_default();
    let start = match matcher.find(line) {
        Ok(Some(found)) if found.end() > MAX_MATCH_CHARS => found.start().saturating_sub(MAX_MATCH_CHARS / 4),
        _ => 0,
    };
    let part = line[start..].chars().skip_while(|&c| start > 0 && c == char::REPLACEMENT_CHARACTER);
    let part = clip(&part.take(MAX_MATCH_CHARS + 1).collect::<String>(), MAX_MATCH_CHARS);
    if start > 0 { format!("…{part}") } else { part }
}

#[derive(Default)]
struct Found {
    listing: String,
    full: bool,
    unreadable: usize,
}

impl Found {
    /// Calls `each` with every file to look at, and whether it is a link, until the listing is full.
    fn visit(
        &mut self,
        root: &Path,
        glob: Option<&str>,
        cwd: &Path,
        allowed: &dyn Fn(&Path) -> bool,
        mut each: impl FnMut(&mut Self, &Path, bool),
    ) -> Result<(), Error> {
        let fail = |cause| Error::new(root, cause);
        root.metadata().map_err(|error| fail(error.into()))?;
        let filter = glob.map(|glob| Filter::new(glob, root, cwd)).transpose().map_err(fail)?;
        for entry in walker(root).build() {
            let Ok(entry) = entry else {
                self.unreadable += usize::from(entry.is_err_and(|error| error.is_io()));
                continue;
            };
            let path = entry.path();
            let is_folder = entry.file_type().is_none_or(|kind| kind.is_dir());
            if !is_folder && filter.as_ref().is_none_or(|filter| filter.takes(path)) && allowed(path) {
                each(self, path, entry.path_is_symlink());
            }
            if self.full {
                break;
            }
        }
        Ok(())
    }

    fn push(&mut self, line: &str) {
        self.full = !push_line(&mut self.listing, line);
    }

    fn finish(self, nothing: &str) -> String {
        let mut text = self.listing;
        if self.full {
            text.push_str("(There are more. Narrow the pattern or the path to see them.)\n");
        } else if text.is_empty() {
            text = format!("{nothing} (What .gitignore names is left out, unless you give it as `path`.)\n");
        }
        if self.unreadable > 0 {
            text.push_str(&format!("({} file(s) or folder(s) could not be read.)\n", self.unreadable));
        }
        text
    }
}
