//! Picking things out of Markdown text.

use pulldown_cmark::{Event, Parser, Tag};

/// `text` as one line of at most `most` characters, free of control codes.
pub fn one_line(text: &str, most: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    keepon_text::clip(&words.collect::<Vec<_>>().join(" "), most)
}

pub fn first_paragraph(text: &str) -> &str {
    text.split("\n\n").next().unwrap_or_default().trim_start_matches('#')
}

/// Removes HTML comments that stand as blocks: they are notes for maintainers.
pub fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.to_owned();
    }
    let (mut kept, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let block = &text[range.clone()];
        if event == Event::Start(Tag::HtmlBlock)
            && block.trim_start().starts_with("<!--")
            && let Some((_, after)) = block.split_once("-->")
        {
            kept += text.get(copied..range.start).unwrap_or_default();
            copied = range.end - after.trim_start().len();
        }
    }
    kept + &text[copied..]
}

/// The words that begin with `@`, outside code, without it and without the punctuation around them.
pub fn imports(text: &str) -> Vec<String> {
    if !text.contains('@') {
        return Vec::new();
    }
    let (mut prose, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
            prose += text.get(copied..range.start).unwrap_or_default();
            prose.push(' ');
            copied = range.end;
        }
    }
    // An escaped space belongs to the path. No text holds a NUL, so that can stand in for it.
    let prose = (prose + &text[copied..]).replace("\\ ", "\0");
    let words = prose.split_whitespace().filter_map(|word| word.trim_start_matches(['(', '*']).strip_prefix('@'));
    let paths = words.filter_map(|word| word.split('#').next());
    paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*']).replace('\0', " ")).collect()
}
