//! The pieces that several parts of the screen are made of.

use keepon_store::Status;
use keepon_text::count;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::feed::Todo;
use crate::text::{Row, clip, hang};
use crate::theme::{ACCENT, BOLD, FAINT, GOOD, PLAIN};

pub fn todo(todo: &Todo, width: usize) -> Row {
    let (mark, style) = match todo.status {
        Status::Completed => (styled("✓ ", GOOD), FAINT.crossed_out()),
        Status::InProgress => (styled("▸ ", ACCENT), BOLD),
        _ => (styled("○ ", FAINT), PLAIN),
    };
    vec![mark, styled(clip(&todo.content, width.saturating_sub(2)), style)].into()
}

/// Hangs rows, four cells narrower than the screen, under a heading.
pub fn beneath(rows: Vec<Row>) -> Vec<Row> {
    hang(styled("  └ ", FAINT), rows)
}

pub fn folded(hidden: usize) -> Row {
    styled(format!("… {} (ctrl+o)", count(hidden, "more line")), FAINT).into()
}

/// The first `most` rows. A single row more is shown, since saying that it is hidden takes one too.
pub fn head(mut rows: Vec<Row>, most: usize) -> Vec<Row> {
    if let hidden @ 2.. = rows.len().saturating_sub(most) {
        rows.truncate(most);
        rows.push(folded(hidden));
    }
    rows
}

pub fn tail(mut rows: Vec<Row>, most: usize) -> Vec<Row> {
    if let hidden @ 2.. = rows.len().saturating_sub(most) {
        rows.splice(..hidden, [folded(hidden)]);
    }
    rows
}

pub fn styled(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

/// A line across the screen, with a clean title near its left end.
pub fn rule(title: Span<'static>, style: Style, width: usize) -> Row {
    if title.content.is_empty() {
        return styled("─".repeat(width), style).into();
    }
    let rest = "─".repeat(width.saturating_sub(title.width() + 4));
    vec![styled("── ", style), title, styled(format!(" {rest}"), style)].into()
}
