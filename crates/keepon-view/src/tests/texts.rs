//! Hostile and odd text.

use serde_json::json;

use super::*;
use crate::text::code::Lexer;
use crate::text::{markdown, plain};
use crate::theme::{ACCENT, FAINT, GOOD, PLAIN, SPECIAL, WARN};

#[test]
fn escape_codes_never_reach_the_screen() {
    let bad = "a\x1b]52;c;Zm9v\x07b\x1b[2Jc\u{9b}d &#27;[1m";
    let mut rig = Rig::new();
    rig.host(|tx, lead| {
        reply(tx, lead, Block::text(bad))?;
        step(tx, lead, bad, json!({"name": bad}), Output { diff: Some(bad.into()), ..Output::text(bad) })?;
        step(tx, lead, "bash", json!({"command": bad}), Output::error(bad))?;
        tx.add_tasks(vec![NewTask { subject: bad.into(), ..NewTask::default() }], None)?;
        tx.note(lead, bad)
    });
    for keys in ["", "/board\n", "\n"] {
        rig.write(keys);
        let screen = rig.screen();
        assert!(screen.contains("abcd") && !screen.contains("52;c"), "{screen}");
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
    }
}

#[test]
fn a_question_hides_nothing() {
    let mut rig = Rig::new();
    rig.ask(ApprovalKind::Permission, "rm -r src #\rls \x1b[8m\u{202e}");
    rig.shows(r"rm -r src #\rls \u{1b}[8m\u{202e}");
}

#[test]
fn wrapping() {
    for (text, width, rows) in [
        ("one two three", 7, &["one two ", "three"][..]),
        ("abcdefgh", 3, &["abc", "def", "gh"]),
        ("汉字汉字", 5, &["汉字", "汉字"]),
        ("a\tb", 9, &["a    b"]),
    ] {
        assert_eq!(plain(text, PLAIN, width).iter().map(ToString::to_string).collect::<Vec<_>>(), rows);
    }
}

#[test]
fn markdown_may_be_cut_anywhere_or_nested_deeply() {
    let text =
        "# 标题\n> - [x] *a* [b](http://c) <i>\n\n|a|b|\n|-|-|\n|`x`|y y y y y y y y y y y y|\n\n```py\n\"\"\"é\n```";
    for (end, _) in text.char_indices() {
        assert!(markdown::rows(&text[..end], 20).iter().all(|row| row.to_string().trim_end().width() <= 20));
    }
    assert_eq!(markdown::rows(&format!("{}x", "> ".repeat(20_000)), 80).len(), 1);
}

#[test]
fn code_is_coloured() {
    let mut lexer = Lexer::new("rust").unwrap();
    let mut tokens = |line| {
        let spans = lexer.line(line).into_iter().filter(|span| span.style != PLAIN);
        spans.map(|span| (span.content.into_owned(), span.style)).collect::<Vec<_>>()
    };
    let expected = [("let", SPECIAL), ("f", ACCENT), ("12", WARN), (r#""a\"//""#, GOOD), ("/* é", FAINT)];
    assert_eq!(tokens(r#"let x = f(12, "a\"//"); /* é"#), expected.map(|(text, style)| (text.to_owned(), style)));
    assert_eq!(tokens("let */ x"), [("let */".to_owned(), FAINT)]);
}
