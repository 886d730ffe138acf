//! A model's Markdown as pieces of the page. Only tags written here are markup: its own HTML and links stay text.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// Text, which the template escapes, between two tags.
pub(super) struct Piece {
    pub open: &'static str,
    pub text: String,
    pub close: &'static str,
}

pub(super) fn pieces(markdown: &str) -> Vec<Piece> {
    let piece = |open, text: &str, close| Piece { open, text: keepon_text::printable(text), close };
    let mut endings = Vec::new();
    let convert = |event| match event {
        Event::Start(tag) => {
            let (open, close) = tags(&tag);
            endings.push(match tag {
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => piece("", &format!(" ({dest_url})"), ""),
                _ => piece("", "", close),
            });
            Some(piece(open, "", ""))
        }
        Event::End(_) => endings.pop(),
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => Some(piece("", &text, "")),
        Event::Code(text) => Some(piece("<code>", &text, "</code>")),
        Event::SoftBreak | Event::HardBreak => Some(piece("<br>", "", "")),
        _ => None,
    };
    Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(convert).collect()
}

fn tags(tag: &Tag) -> (&'static str, &'static str) {
    match tag {
        Tag::Paragraph => ("<p>", "</p>"),
        Tag::Heading { .. } => ("<p><b>", "</b></p>"),
        Tag::CodeBlock(_) | Tag::HtmlBlock => ("<pre>", "</pre>"),
        Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
        Tag::List(Some(_)) => ("<ol>", "</ol>"),
        Tag::List(None) => ("<ul>", "</ul>"),
        Tag::Item => ("<li>", "</li>"),
        Tag::Table(_) => ("<table>", "</table>"),
        Tag::TableHead => ("<thead><tr>", "</tr></thead>"),
        Tag::TableRow => ("<tr>", "</tr>"),
        Tag::TableCell => ("<td>", "</td>"),
        Tag::Emphasis => ("<em>", "</em>"),
        Tag::Strong => ("<b>", "</b>"),
        _ => ("", ""),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_and_markup_stay_text() {
        let pieces = super::pieces("Run `a<b` <i> [here](http://x)&#27;");
        let shown: String = pieces.iter().map(|piece| [piece.open, piece.close].concat()).collect();
        assert_eq!(shown, "<p><code></code></p>");
        assert_eq!(pieces.into_iter().map(|piece| piece.text).collect::<String>(), "Run a<b <i> here (http://x)");
    }
}
