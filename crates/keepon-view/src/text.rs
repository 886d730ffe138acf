//! Untrusted text as rows of a given width.

pub mod code;
pub mod diff;
pub mod markdown;

use keepon_store::Millis;
use keepon_text::{duration, printable};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub type Row = Line<'static>;
pub type Spans = Vec<Span<'static>>;

pub const TAB: &str = "    ";

/// Without terminal codes, and with tabs as spaces.
pub fn clean(text: &str) -> String {
    printable(text).replace('\t', TAB)
}

/// With hidden characters spelled out. What a person approves must not be able to look like something else.
pub fn revealed(text: &str) -> String {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| if hidden(c) && !"\n\t".contains(c) { c.escape_default().to_string() } else { c.into() };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// A length of time in whole seconds, since the screen is not drawn for each tenth.
pub fn ticking(millis: Millis) -> String {
    duration(millis / 1000 * 1000)
}

/// The start of the text on one row of at most `width` cells.
pub fn clip(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(4096)];
    let flat = clean(start).split_whitespace().collect::<Vec<_>>().join(" ");
    if flat.width() <= width {
        return flat;
    }
    let mut used = 0;
    let fitting = flat.graphemes(true).take_while(|glyph| {
        used += glyph.width();
        used < width
    });
    fitting.chain((width > 0).then_some("…")).collect()
}

/// [`clip`], filled up to exactly `width` cells.
pub fn pad(text: &str, width: usize) -> String {
    let text = clip(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn plain(text: &str, style: Style, width: usize) -> Vec<Row> {
    clean(text).trim_end().lines().flat_map(|line| wrap(&[Span::styled(line.to_owned(), style)], width)).collect()
}

/// Puts `mark` before the first row, and as many spaces before the others.
pub fn hang(mark: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    let indent = " ".repeat(mark.width());
    for (index, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if index == 0 { mark.clone() } else { indent.clone().into() });
    }
    rows
}

/// Breaks one line of clean text after spaces and wide characters, or anywhere in a word that is too long.
pub fn wrap(spans: &[Span<'static>], width: usize) -> Vec<Row> {
    if spans.iter().map(Span::width).sum::<usize>() <= width {
        return vec![Line::from(spans.to_vec())];
    }
    let styled = spans.iter().flat_map(|span| span.content.graphemes(true).map(|glyph| (glyph, span.style)));
    let (glyphs, styles): (Vec<_>, Vec<_>) = styled.unzip();
    let row = |range: std::ops::Range<usize>| {
        let mut spans = Spans::new();
        for index in range {
            match spans.last_mut() {
                Some(last) if last.style == styles[index] => last.content.to_mut().push_str(glyphs[index]),
                _ => spans.push(Span::styled(glyphs[index].to_owned(), styles[index])),
            }
        }
        Line::from(spans)
    };
    breaks(&glyphs, width).into_iter().map(row).collect()
}

/// The glyphs of each row. The space at which a row breaks may stand one cell past the width.
pub fn breaks(glyphs: &[&str], width: usize) -> Vec<std::ops::Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // Where the row may break, and the cells before that.
    let mut chance = None;
    for (index, glyph) in glyphs.iter().enumerate() {
        let cells = glyph.width();
        let room = width.max(1) + usize::from(*glyph == " ");
        if used + cells > room && index > start {
            let (end, before) = chance.take().unwrap_or((index, used));
            rows.push(start..end);
            (start, used) = (end, used - before);
        }
        used += cells;
        if *glyph == " " || cells == 2 {
            chance = Some((index + 1, used));
        }
    }
    rows.push(start..glyphs.len());
    rows
}
