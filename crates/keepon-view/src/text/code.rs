//! A small lexer that colours comments, strings, numbers and keywords in most languages.

use ratatui::style::Style;
use ratatui::text::Span;

use super::Spans;
use crate::theme::{ACCENT, FAINT, GOOD, PLAIN, SPECIAL, WARN};

const KEYWORDS: &str = "False None Self True and as async await break case catch class const continue def default \
    defer del do done elif else end enum esac except export extends false fi finally fn for from func function if impl \
    import in interface is lambda let loop match mod mut new nil not null or package pass private pub public raise \
    return select self static struct switch then this throw trait true try type use var void where while with yield";

pub struct Lexer {
    comment: &'static str,
    quotes: &'static str,
    /// The end of the comment or string that the last line left open.
    open: Option<(&'static str, Style)>,
}

impl Lexer {
    /// `None` for prose, output and languages that it would only garble.
    pub fn new(language: &str) -> Option<Self> {
        let (comment, quotes) = match language.to_ascii_lowercase().as_str() {
            "rust" | "rs" | "json" | "jsonc" => ("//", "\""),
            "c" | "h" | "cpp" | "c++" | "cs" | "csharp" | "java" | "kotlin" | "kt" | "swift" | "go" | "js" | "jsx"
            | "javascript" | "ts" | "tsx" | "typescript" | "php" | "scala" | "dart" | "zig" | "css" => ("//", "\"'`"),
            "python" | "py" | "sh" | "bash" | "zsh" | "shell" | "ruby" | "rb" | "toml" | "yaml" | "yml" | "perl"
            | "r" | "make" | "makefile" | "dockerfile" | "elixir" | "nix" => ("#", "\"'"),
            "sql" | "lua" | "haskell" | "hs" => ("--", "\"'"),
            _ => return None,
        };
        Some(Self { comment, quotes, open: None })
    }

    pub fn line(&mut self, line: &str) -> Spans {
        let (mut spans, mut rest, mut after_space) = (Spans::new(), line, true);
        while let Some(first) = rest.chars().next() {
            let (length, style) = self.token(rest, first, after_space);
            let (token, tail) = rest.split_at(length);
            match spans.last_mut() {
                Some(last) if last.style == style => last.content.to_mut().push_str(token),
                _ => spans.push(Span::styled(token.to_owned(), style)),
            }
            (rest, after_space) = (tail, first == ' ');
        }
        spans
    }

    fn token(&mut self, rest: &str, first: char, after_space: bool) -> (usize, Style) {
        if let Some((end, style)) = self.open {
            let Some(at) = rest.find(end) else { return (rest.len(), style) };
            self.open = None;
            return (at + end.len(), style);
        }
        let block = if self.comment == "//" { ("/*", "*/", FAINT) } else { ("\"\"\"", "\"\"\"", GOOD) };
        if rest.starts_with(block.0) {
            self.open = Some((block.1, block.2));
            return (block.0.len(), block.2);
        }
        if rest.starts_with(self.comment) && (after_space || self.comment == "//") {
            return (rest.len(), FAINT);
        }
        if self.quotes.contains(first) {
            return (quoted(rest, first), GOOD);
        }
        match rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()) {
            0 => (first.len_utf8(), PLAIN),
            end if first.is_ascii_digit() => (end, WARN),
            end if KEYWORDS.split(' ').any(|keyword| keyword == &rest[..end]) => (end, SPECIAL),
            end if rest[end..].starts_with('(') => (end, ACCENT),
            end => (end, PLAIN),
        }
    }
}

/// The length of the string at the start of `text`.
fn quoted(text: &str, quote: char) -> usize {
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        if c == quote && !escaped {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    text.len()
}
