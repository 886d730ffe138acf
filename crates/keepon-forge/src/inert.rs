//! Makes text safe to hand to a forge, which acts on `@name` and on `fixes #12` wherever it finds them.

use std::sync::LazyLock;

use regex::Regex;

/// A closing word that a reference follows, whatever markup is between.
const CLOSING: &str = r"(?ix-u) (?: clos(?:e[sd]?|ing) | fix(?:e[sd]|ing)? | resolv(?:e[sd]?|ing) )
    (?u: [^a-z0-9] )*? (?: [a-z0-9_.-]+/[a-z0-9_.-]+ )? (?: \#[0-9] | gh-[0-9] | https?:// )";

static LIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{CLOSING} | @[a-z0-9]")).expect("the pattern is valid"));

/// It looks the same, but a zero-width space breaks each mention and each closing word.
pub fn inert(text: &str) -> String {
    let (mut done, mut copied) = (String::new(), 0);
    while let Some(start) = LIVE.find_at(text, copied).map(|live| live.start()) {
        done += &text[copied..=start];
        // Else it is the middle of a word, or of a mail address.
        if !text[..start].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            done.push('\u{200b}');
        }
        copied = start + 1;
    }
    done + &text[copied..]
}

/// One line that Markdown shows as it is.
pub fn plain(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>&~|$".contains(c).then_some('\\').into_iter().chain([c]);
    inert(&one_line(text)).chars().flat_map(escaped).collect()
}

/// A span of code that the text cannot end.
pub fn code(text: &str) -> String {
    let ticks = "`".repeat(most_ticks(text) + 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", inert(&one_line(text)))
}

/// A block of code that the text cannot end.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(most_ticks(text).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", inert(text.trim()))
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

fn most_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_and_closing_words_are_broken() {
        for (live, broken) in [
            ("@ada, @a@b @@c cc:@org/team", "@|ada, @|a@b @@|c cc:@|org/team"),
            ("Fixes #1, closes: #2 and RESOLVED\n#3", "F|ixes #1, c|loses: #2 and R|ESOLVED\n#3"),
            ("**fix** ada/shop#4 _close_ GH-5", "**f|ix** ada/shop#4 _c|lose_ GH-5"),
            ("é fixed <https://h/a/b/issues/6>", "é f|ixed <https://h/a/b/issues/6>"),
            ("fix fix/x#7 @fix #8", "f|ix fix/x#7 @|f|ix #8"),
        ] {
            let broken = broken.replace('|', "\u{200b}");
            assert_eq!(inert(live), broken);
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        let text = "Fix the prefix #1 of ada@example.com, as in #2. Task: gh-3 @ home";
        assert_eq!(inert(text), text);
    }

    #[test]
    fn text_cannot_leave_its_markup() {
        assert_eq!(fenced("```\n# out"), "````text\n```\n# out\n````");
        assert_eq!(code("a`\n\nb"), "`` a` b ``");
        assert_eq!(plain("<!--\n&#64;a [x](y)"), r"\<!-- \&#64;a \[x\](y)");
    }
}
