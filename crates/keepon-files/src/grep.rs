//! Finding lines by their content.

use std::io;
use std::path::Path;

use bstr::ByteSlice;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::types::{Types, TypesBuilder};
use keepon_text::clip;
use serde::Deserialize;

use crate::search::{Passed, Search};
use crate::text::relative;
use crate::{Cause, Error, disk};

const MAX_REGEX: usize = 20_000;
const MAX_MATCH_CHARS: usize = 400;
/// The longest line that can be searched.
const MAX_LINE_BYTES: usize = 64 << 20;
/// More lines than this fit in no result.
const MAX_LINES: usize = 2000;

/// The arguments of `grep`, but for its `path`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub pattern: String,
    pub glob: Option<String>,
    /// One of ripgrep's, such as `py`.
    #[serde(rename = "type")]
    pub file_type: Option<String>,
    pub context: usize,
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub ignore_case: bool,
    pub multiline: bool,
    pub files_only: bool,
    pub count: bool,
    /// Lines of the result to show, where 0 is all, and to skip before them.
    pub head_limit: usize,
    pub offset: usize,
}

/// Lists the lines that match as `path:line:text`, and those around them as `path-line-text`.
pub fn grep(query: &Query, root: &Path, cwd: &Path, allowed: &dyn Fn(&Path) -> bool) -> Result<String, Error> {
    let fail = |cause| Error::new(root, cause);
    let (matcher, types) = (matcher(query).map_err(fail)?, types(query).map_err(fail)?);
    let (mut searcher, mut search) = (searcher(query), Search::new(root, cwd));
    let (mut counts, mut to_skip, mut shown) = (Vec::new(), query.offset, 0);
    search.visit(query.glob.as_deref().filter(|glob| !glob.is_empty()), allowed, |search, path, is_link| {
        if types.matched(path, false).is_ignore() {
            return;
        }
        // It may lead anywhere.
        if is_link {
            return search.pass(Passed::Link, path);
        }
        let name = relative(path, cwd).display().to_string();
        let room = if search.is_cut || query.files_only || query.count { 0 } else { to_skip.saturating_add(MAX_LINES) };
        let mut found = Found { matcher: &matcher, name: &name, lines: Vec::new(), room, count: 0, is_binary: false };
        if !disk::open(path).is_ok_and(|file| searcher.search_file(&matcher, &file, &mut found).is_ok()) {
            return search.pass(Passed::Unreadable, path);
        }
        let lines = match found {
            Found { count: 0, is_binary: false, .. } if !query.pattern.is_ascii() && is_other_encoding(path) => {
                return search.pass(Passed::NotUtf8, path);
            }
            Found { count: 0, .. } => return,
            Found { is_binary: true, .. } => return search.pass(Passed::BinaryMatch, path),
            Found { count, .. } if query.count => vec![format!("{name}:{count}")],
            _ if query.files_only => vec![name.clone()],
            _ => std::mem::take(&mut found.lines),
        };
        let skipped = to_skip.min(lines.len());
        to_skip -= skipped;
        for line in &lines[skipped..] {
            search.is_cut |= query.head_limit > 0 && shown == query.head_limit;
            search.push(line);
            shown += 1;
        }
        counts.push((name.clone(), found.count));
    })?;
    let nothing = if counts.is_empty() { "No matches" } else { "There are matches, but none past that offset" };
    Ok(search.finish(nothing, "Matches in each file", &counts))
}

fn is_other_encoding(path: &Path) -> bool {
    disk::load(path).is_ok_and(|content| content.is_some_and(|content| !content.is_utf8()))
}

fn matcher(query: &Query) -> Result<RegexMatcher, Cause> {
    if query.pattern.len() > MAX_REGEX {
        return Err(Cause::Regex(format!("it is longer than {MAX_REGEX} bytes")));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).case_insensitive(query.ignore_case).size_limit(10 << 20);
    if query.multiline {
        builder.line_terminator(None).dot_matches_new_line(true);
    }
    builder.build(&query.pattern).map_err(|error| Cause::Regex(clip(&error.to_string(), 1000)))
}

fn types(query: &Query) -> Result<Types, Cause> {
    let Some(name) = query.file_type.as_deref().filter(|name| !name.is_empty()) else { return Ok(Types::empty()) };
    let known = if name == "rs" { "rust" } else { name };
    TypesBuilder::new().add_defaults().select(known).build().map_err(|_| Cause::FileType(clip(name, 60)))
}

fn searcher(query: &Query) -> Searcher {
    SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::convert(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .multi_line(query.multiline)
        .before_context(query.before.unwrap_or(query.context).min(MAX_LINES))
        .after_context(query.after.unwrap_or(query.context).min(MAX_LINES))
        .build()
}

/// What one file holds.
struct Found<'a> {
    matcher: &'a RegexMatcher,
    name: &'a str,
    lines: Vec<String>,
    /// How many lines are worth keeping.
    room: usize,
    count: usize,
    is_binary: bool,
}

impl Found<'_> {
    fn keep(&mut self, mark: char, first: Option<u64>, text: &[u8]) -> io::Result<bool> {
        for (line, number) in text.lines().zip(first.unwrap_or(1)..).take(self.room.saturating_sub(self.lines.len())) {
            self.lines.push(format!("{}{mark}{number}{mark}{}", self.name, excerpt(self.matcher, line)));
        }
        Ok(!self.is_binary)
    }
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.count += 1;
        self.keep(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext) -> io::Result<bool> {
        self.keep('-', around.line_number(), around.bytes()).map(|_| true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.lines.extend((self.lines.len() < self.room).then(|| "--".to_owned()));
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(self.count == 0)
    }
}

/// The line or, if it is long, the part around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let start = match matcher.find(line) {
        Ok(Some(found)) if found.end() > MAX_MATCH_CHARS => found.start().saturating_sub(MAX_MATCH_CHARS / 4),
        _ => 0,
    };
    let part = line[start..].chars().skip_while(|&c| start > 0 && c == char::REPLACEMENT_CHARACTER);
    let part = clip(&part.take(MAX_MATCH_CHARS + 1).collect::<String>(), MAX_MATCH_CHARS);
    if start > 0 { format!("…{part}") } else { part }
}
