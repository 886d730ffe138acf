//! Any text in a pull request: it reads the same, mentions nobody, and stays inside its span or block of code.
#![no_main]

use keepon_forge::{code, fenced, inert, plain};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

const BREAK: char = '\u{200b}';

libfuzzer_sys::fuzz_target!(|text: &str| {
    let safe = inert(text);
    assert_eq!(safe.replace(BREAK, ""), text.replace(BREAK, ""));
    for (place, _) in safe.match_indices('@') {
        let is_name = |c: char| c.is_ascii_alphanumeric();
        assert!(safe[..place].ends_with(is_name) || !safe[place + 1..].starts_with(is_name));
    }

    let block = fenced(text);
    let markup: Vec<_> = Parser::new(&block).filter(|event| !matches!(event, Event::Text(_))).collect();
    assert!(matches!(markup[..], [Event::Start(Tag::CodeBlock(_)), Event::End(TagEnd::CodeBlock)]));

    let line = format!("A {} and {}.", plain(text), code(text));
    let markup: Vec<_> = Parser::new(&line).filter(|event| !matches!(event, Event::Text(_) | Event::Code(_))).collect();
    assert!(matches!(markup[..], [Event::Start(Tag::Paragraph), Event::End(TagEnd::Paragraph)]));
});
