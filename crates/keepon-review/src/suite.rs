//! Finds the tests in a source file, line by line. A test runs to the next line that is no deeper than its first.

use std::collections::HashSet;

use crate::assertions::{assertions, is_skip};
use crate::change::file_name;

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Java,
}

pub(crate) struct Test<'a> {
    pub name: &'a str,
    /// Its lines that say something, trimmed, from after its name.
    pub body: Vec<&'a str>,
    pub skips: usize,
}

#[derive(Default)]
pub(crate) struct Suite<'a> {
    pub tests: Vec<Test<'a>>,
    /// Those outside any test, as on a class or a module.
    pub skips: usize,
    /// The functions that assert, and are no tests.
    pub helpers: HashSet<&'a str>,
}

impl Test<'_> {
    pub fn assertions(&self) -> usize {
        self.body.iter().map(|line| assertions(line)).sum()
    }
}

/// Whether a test runner would take the file for one of tests, going by its path.
pub(crate) fn is_test_file(path: &str) -> bool {
    const SOURCES: &str =
        "py js jsx mjs cjs ts tsx mts cts rs go java kt sh bash bats rb php c cc cpp cs swift exs lua t";
    let Some((stem, kind)) = file_name(path).rsplit_once('.') else { return false };
    let is_named = stem.starts_with("test_")
        || stem.starts_with("test-")
        || ["test", "tests"].contains(&stem)
        || ["_test", "-test", ".test", "_spec", ".spec", "Test", "Tests"].iter().any(|end| stem.ends_with(end));
    let is_placed =
        path.split('/').rev().skip(1).any(|folder| ["test", "tests", "__tests__", "spec"].contains(&folder));
    SOURCES.split(' ').any(|source| source == kind)
        && if kind == "go" { stem.ends_with("_test") } else { is_named || is_placed }
}

/// Whether [`read`] knows the file's language.
pub(crate) fn is_read(path: &str) -> bool {
    language(path).is_some()
}

fn language(path: &str) -> Option<Language> {
    let language = match path.rsplit_once('.')?.1 {
        // These two mark their tests, wherever they are.
        "rs" => return Some(Language::Rust),
        "java" | "kt" => return Some(Language::Java),
        "py" => Language::Python,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Language::JavaScript,
        "go" => Language::Go,
        _ => return None,
    };
    is_test_file(path).then_some(language)
}

pub(crate) fn read<'a>(path: &str, lines: &[&'a str]) -> Suite<'a> {
    let mut suite = Suite::default();
    let Some(language) = language(path) else { return suite };
    // The depth of the test that is being read, and what the attributes before a function have said.
    let (mut open, mut is_marked, mut marked_skips) = (None, false, 0);
    let mut function = None;
    for (depth, line) in code(language, lines) {
        let skips = usize::from(is_skip(line));
        let ends_a_header = line.starts_with([')', '{']) || line.starts_with('}') && line.ends_with('{');
        let goes_on = |start: usize| depth > start || depth == start && ends_a_header;
        // One that only groups others is no test.
        if language == Language::JavaScript && javascript_header(line).is_some() && open.is_some_and(goes_on) {
            suite.skips += suite.tests.pop().map_or(0, |group| group.skips);
            open = None;
        }
        if let Some(test) = suite.tests.last_mut().filter(|_| open.is_some_and(goes_on)) {
            test.skips += skips;
            test.body.extend(says_something(line).then_some(line));
            continue;
        }
        is_marked |= is_mark(line);
        open = None;
        function = function_name(line).or(function);
        suite.helpers.extend(function.take_if(|_| assertions(line) > 0));
        if let Some((name, rest)) = header(language, line, is_marked) {
            let body = Vec::from_iter(says_something(rest).then_some(rest));
            suite.tests.push(Test { name, body, skips: skips + std::mem::take(&mut marked_skips) });
            (open, is_marked, function) = (Some(depth), false, None);
        } else if line.starts_with('@') || line.starts_with("#[") || !ends_attributes(line) {
            marked_skips += skips;
        } else {
            suite.skips += skips + std::mem::take(&mut marked_skips);
            is_marked = false;
        }
    }
    suite.skips += marked_skips;
    suite
}

/// An attribute may run over several lines, so only what is plainly a declaration ends a list of them.
fn ends_attributes(line: &str) -> bool {
    line.ends_with([':', '{', ';', '}']) && !line.starts_with(')') && !line.contains("({")
}

/// The lines that are not blank or comments, trimmed, each with its depth.
fn code<'a>(language: Language, lines: &[&'a str]) -> impl Iterator<Item = (usize, &'a str)> {
    let mut in_comment = false;
    lines.iter().filter_map(move |raw| {
        let line = raw.trim_start_matches('\u{feff}').trim();
        if language == Language::Python {
            let quotes = line.matches("\"\"\"").count() + line.matches("'''").count();
            let was_in_string = in_comment;
            in_comment ^= quotes % 2 == 1;
            if was_in_string || line.starts_with('#') {
                return None;
            }
        } else if in_comment || line.starts_with("/*") {
            in_comment = !line.contains("*/");
            return None;
        } else if line.starts_with("//") && !line.starts_with("//go:build") {
            return None;
        }
        (!line.is_empty()).then(|| (raw.len() - raw.trim_start().len(), line))
    })
}

fn says_something(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}

fn is_mark(line: &str) -> bool {
    let Some(rest) = line.strip_prefix("#[").or(line.strip_prefix('@')) else { return false };
    let name = rest.split(['(', ']', ' ']).next().unwrap_or_default().rsplit([':', '.']).next().unwrap_or_default();
    ["test", "rstest", "test_case", "Test", "ParameterizedTest", "RepeatedTest", "TestFactory"].contains(&name)
}

/// The name of the test that begins on this line, and the code that follows on it.
fn header(language: Language, line: &str, is_marked: bool) -> Option<(&str, &str)> {
    let after = |keyword: &str| line.split_once(keyword).map(|(_, rest)| rest);
    let (name, opening) = match language {
        Language::Python => (
            word(line.trim_start_matches("async ").strip_prefix("def ")?).filter(|name| name.starts_with("test"))?,
            "):",
        ),
        Language::Go => {
            let rest = line.strip_prefix("func ")?;
            let name =
                word(rest.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(rest, |parts| parts.1))?;
            (["Test", "Fuzz"].iter().any(|start| name.starts_with(start)).then_some(name)?, "{")
        }
        Language::Rust => (word(after("fn ").filter(|_| is_marked)?)?, "{"),
        Language::Java => (word(after("void ").or(after("fun ")).filter(|_| is_marked)?)?, "{"),
        Language::JavaScript => return javascript_header(line),
    };
    Some((name, after(opening).unwrap_or_default().trim()))
}

fn function_name(line: &str) -> Option<&str> {
    let mut words = line.split(' ').skip_while(|word| !["def", "fn", "func", "function", "void", "fun"].contains(word));
    word(words.nth(1)?)
}

fn word(text: &str) -> Option<&str> {
    match text.strip_prefix('`') {
        Some(quoted) => quoted.split('`').next(),
        None => text.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|word| !word.is_empty()),
    }
}

/// `it("name", …`, also with `test`, `xit`, `.skip`, `.each(…)` and the like.
fn javascript_header(line: &str) -> Option<(&str, &str)> {
    let (callee, rest) = line.split_once('(')?;
    let mut parts = callee.trim_start_matches("await ").trim_start_matches("Deno.").split('.');
    parts.next().filter(|first| ["it", "test", "xit", "xtest", "fit", "skip", "specify"].contains(first))?;
    let is_modifier = |part: &str| {
        ["skip", "only", "todo", "each", "concurrent", "serial", "failing", "fixme", "skipIf"].contains(&part)
    };
    parts.all(is_modifier).then_some(())?;
    let rest = rest
        .split_once(")(")
        .filter(|_| callee.ends_with("each") || callee.ends_with("If"))
        .map_or(rest, |parts| parts.1);
    let quote = rest.chars().next().filter(|c| ['"', '\'', '`'].contains(c))?;
    let (name, rest) = rest[1..].split_once(&format!("{quote},")).or_else(|| rest[1..].rsplit_once(quote))?;
    Some((name, rest.split_once("=>").or(rest.split_once('{')).map_or("", |parts| parts.1.trim())))
}
