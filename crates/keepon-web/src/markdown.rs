//! Converts HTML to Markdown, in bounded time, memory and stack.

use encoding_rs::Encoding;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, TokenizerResult, parse_document};
use markup5ever_rcdom::{Handle, NodeData, RcDom};

use crate::Error;

/// The depth at which browsers stop nesting.
const MAX_DEPTH: usize = 512;
/// A list item or a quotation indents every line inside it, so it counts as this many levels.
const INDENT_DEPTH: usize = 16;
/// Far more than it takes to fill the text that is returned.
const MAX_NODES: usize = 100_000;
const CHUNK_BYTES: usize = 8 * 1024;
const SKIPPED: [&str; 8] = ["script", "style", "noscript", "template", "svg", "iframe", "noembed", "noframes"];

/// What a `<meta>` tag near the start declares.
pub fn declared_encoding(html: &[u8]) -> Option<&'static Encoding> {
    let parser = parse_document(RcDom::default(), ParseOpts::default());
    parser.input_buffer.push_back(String::from_utf8_lossy(&html[..html.len().min(CHUNK_BYTES)]).as_ref().into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            // A page whose tag could be read as ASCII is not UTF-16, whatever it says.
            TokenizerResult::EncodingIndicator(label) => {
                return Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding);
            }
            TokenizerResult::Script(_) => {}
            TokenizerResult::Done => return None,
        }
    }
}

/// The Markdown, and whether it covers all of the page.
///
/// The parser takes quadratic time on deep nesting, so the tree is measured while it grows, not afterwards.
pub fn from_html(mut html: &str) -> Result<(String, bool), Error> {
    let dom = RcDom::default();
    let document = dom.document.clone();
    let mut parser = parse_document(dom, ParseOpts::default());
    while count_nodes(&document)? < MAX_NODES && !html.is_empty() {
        let (chunk, rest) = html.split_at(html.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        html = rest;
    }
    let dom = parser.finish();
    Ok((converter().convert(&dom.document).map_err(|_| Error::Conversion)?, html.is_empty()))
}

fn count_nodes(document: &Handle) -> Result<usize, Error> {
    let (mut stack, mut count) = (vec![(document.clone(), 0)], 0);
    while let Some((node, mut depth)) = stack.pop() {
        if let NodeData::Element { name, template_contents, .. } = &node.data {
            depth += if matches!(&*name.local, "li" | "blockquote") { INDENT_DEPTH } else { 1 };
            stack.extend(template_contents.borrow().clone().map(|contents| (contents, depth)));
        }
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        count += 1;
        stack.extend(node.children.borrow().iter().map(|child| (child.clone(), depth)));
    }
    Ok(count)
}

fn converter() -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(SKIPPED.to_vec())
        .add_handler(vec!["img"], image)
        .add_handler(vec!["table", "thead", "tbody", "tfoot", "tr", "th", "td"], table_part)
        .build()
}

/// One image inlined as a `data:` URL could fill all of the text that is returned.
fn image(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if element.node.attr("src").is_some_and(|source| source.starts_with("data:")) {
        return element.node.attr("alt").map(|alt| alt.to_string().into());
    }
    handlers.fallback(element)
}

/// Writes a row as a line. htmd pads each cell to the widest of its column, which can multiply a page's size.
fn table_part(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    let content = content.trim();
    let text = match element.tag {
        "table" => format!("\n\n{content}\n\n"),
        // Such a cell lays out a page, and its paragraphs and code need their lines.
        "th" | "td" if content.contains("\n\n") => format!("\n\n{content}\n\n"),
        "th" | "td" => format!(" | {}", content.replace('\n', " ").replace('|', "\\|")),
        "tr" if content.starts_with('|') => format!("{content} |\n{}", header_rule(element)),
        _ => format!("{content}\n"),
    };
    Some(text.into())
}

fn header_rule(row: &Element) -> String {
    let cells = row.node.children();
    let count = |tag| cells.iter().filter(|cell| cell.tag_name() == Some(tag)).count();
    if count("td") == 0 { "| --- ".repeat(count("th")) + "|\n" } else { String::new() }
}
