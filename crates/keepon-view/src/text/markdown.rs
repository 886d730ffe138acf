//! Markdown, which may be cut off anywhere while it streams.

use std::mem::take;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::code::Lexer;
use super::diff::sign_style;
use super::{Row, Spans, clean, wrap};
use crate::theme::{ACCENT, BOLD, CHOSEN, FAINT, PLAIN};

/// Lists and quotes nested deeper than this are indented no further.
const MAX_INDENTS: usize = 8;
const COLUMN_GAP: usize = 2;

pub fn rows(text: &str, width: usize) -> Vec<Row> {
    let mut writer = Writer { width, ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(&clean(text), options).for_each(|event| writer.event(event));
    writer.flush();
    writer.rows
}

#[derive(Default)]
struct Writer {
    width: usize,
    rows: Vec<Row>,
    line: Spans,
    styles: Vec<Style>,
    /// For each open item or quote, what goes before its next row and before the rows after that.
    indents: Vec<(String, String)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
    table: Vec<Vec<Spans>>,
    /// A blank row is due before the next one.
    gap: bool,
}

impl Writer {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::InlineHtml(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.push(&text, PLAIN),
            },
            Event::Html(text) => {
                self.push(text.trim_end(), PLAIN);
                self.flush();
            }
            Event::Code(text) => self.push(&text, ACCENT),
            // Models break lines on purpose far more often than to wrap them.
            Event::SoftBreak | Event::HardBreak => self.flush(),
            Event::Rule => {
                self.push(&"─".repeat(self.room().min(40)), FAINT);
                self.close_block();
            }
            Event::TaskListMarker(done) => self.push(if done { "[x] " } else { "[ ] " }, PLAIN),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { .. } => self.restyle(CHOSEN),
            Tag::Strong => self.restyle(BOLD),
            Tag::Emphasis => self.restyle(PLAIN.italic()),
            Tag::Strikethrough => self.restyle(PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.restyle(PLAIN.underlined());
                self.links.push(dest_url.into_string());
            }
            Tag::BlockQuote(_) => {
                self.flush();
                self.blank();
                self.indents.push(("│ ".into(), "│ ".into()));
            }
            Tag::List(first) => {
                self.flush();
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut).map(|n| std::mem::replace(n, *n + 1));
                let mark = number.map_or("- ".into(), |number| format!("{number}. "));
                self.indents.push((mark.clone(), " ".repeat(mark.len())));
            }
            Tag::CodeBlock(kind) => {
                self.flush();
                let language = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                self.code = Some((language.split([' ', ',']).next().unwrap_or_default().into(), String::new()));
            }
            Tag::Table(_) => self.flush(),
            Tag::TableHead => {
                self.restyle(BOLD);
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.close_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.close_block();
            }
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::TableHead => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let url = self.links.pop().unwrap_or_default();
                if self.line.last().is_none_or(|text| text.content != url) {
                    self.push(&format!(" ({url})"), FAINT);
                }
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::CodeBlock => self.code_block(),
            TagEnd::TableCell => self.table.last_mut().into_iter().for_each(|row| row.push(take(&mut self.line))),
            TagEnd::Table => {
                table(&take(&mut self.table), self.room()).into_iter().for_each(|row| self.emit(row));
                self.gap = true;
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn restyle(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn push(&mut self, text: &str, style: Style) {
        // Cleaned again, since an entity such as `&#27;` has become a control character by now.
        self.line.push(Span::styled(clean(text).replace('\n', " "), self.style().patch(style)));
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.indents.iter().take(MAX_INDENTS).map(|(_, rest)| rest.chars().count()).sum())
    }

    fn flush(&mut self) {
        if !self.line.is_empty() {
            wrap(&take(&mut self.line), self.room()).into_iter().for_each(|row| self.emit(row));
        }
    }

    fn close_block(&mut self) {
        self.flush();
        self.gap = true;
    }

    fn blank(&mut self) {
        if take(&mut self.gap) && !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
    }

    fn emit(&mut self, mut row: Row) {
        self.blank();
        let marks = self.indents.iter_mut().take(MAX_INDENTS).map(|(next, rest)| std::mem::replace(next, rest.clone()));
        row.spans.insert(0, marks.collect::<String>().into());
        self.rows.push(row);
    }

    fn code_block(&mut self) {
        let (language, code) = self.code.take().unwrap_or_default();
        let mut lexer = Lexer::new(&language);
        for line in code.lines() {
            let style = if language == "diff" { sign_style(line) } else { PLAIN };
            let spans = lexer.as_mut().map_or_else(|| vec![Span::styled(line.to_owned(), style)], |l| l.line(line));
            // Spaces rather than a bar, so that code can be copied from the screen.
            for mut row in wrap(&spans, self.room().saturating_sub(2)) {
                row.spans.insert(0, "  ".into());
                self.emit(row);
            }
        }
        self.gap = true;
    }
}

/// Columns as wide as their text; where that does not fit, the widest wrap.
fn table(cells: &[Vec<Spans>], width: usize) -> Vec<Row> {
    let columns = cells.first().map_or(0, Vec::len);
    let widest = |at| cells.iter().filter_map(|row| row.get(at)).map(|c: &Spans| c.iter().map(Span::width).sum()).max();
    let natural: Vec<usize> = (0..columns).map(|at| widest(at).unwrap_or(0)).collect();
    let fits = |cap: &usize| natural.iter().map(|w| w.min(cap) + COLUMN_GAP).sum::<usize>() <= width + COLUMN_GAP;
    let cap = (4..=width).rev().find(fits).unwrap_or(4);
    let widths: Vec<_> = natural.iter().map(|&natural| natural.min(cap)).collect();
    let mut rows = Vec::new();
    for (index, row) in cells.iter().enumerate() {
        let wrapped: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| wrap(cell, width)).collect();
        for line in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            let pieces = wrapped.iter().zip(&widths).flat_map(|(cell, width)| {
                let piece = cell.get(line).cloned().unwrap_or_default();
                let filler = " ".repeat((width + COLUMN_GAP).saturating_sub(piece.width()));
                piece.spans.into_iter().chain([filler.into()])
            });
            rows.push(pieces.collect());
        }
        if index == 0 {
            let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
            rows.push(Span::styled(rules.join(&" ".repeat(COLUMN_GAP)), FAINT).into());
        }
    }
    rows
}
