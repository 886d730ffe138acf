//! Panes and pages, which take the place of the transcript.

use unicode_width::UnicodeWidthStr;

use super::pieces::{rule, styled};
use crate::pages::{Body, Page};
use crate::panes::{List, Pane};
use crate::state::State;
use crate::text::{Row, clip, diff, hang, pad, plain};
use crate::theme::{ACCENT, BOLD, CHOSEN, FAINT, PLAIN};

const MAX_NAME_WIDTH: usize = 24;

/// `None` when the transcript is not covered.
pub fn rows(state: &mut State, width: usize, height: usize) -> Option<Vec<Row>> {
    let room = height.saturating_sub(3);
    let (title, mut body, keys) = match (&mut state.page, &mut state.list) {
        (Some(open), _) => page(open, width, room),
        (None, Some(open)) => list(open, width, room),
        (None, None) => return None,
    };
    state.geometry.page_rows = room.saturating_sub(1);
    body.resize(room, Row::default());
    let foot = rule(styled(keys, FAINT), FAINT, width);
    Some([vec![title, rule(styled("", PLAIN), FAINT, width)], body, vec![foot]].concat())
}

fn page(page: &mut Page, width: usize, room: usize) -> (Row, Vec<Row>, String) {
    page.laid_out.take_if(|(before, _)| *before != width);
    let (_, rows) = page.laid_out.get_or_insert_with(|| (width, body(&page.body, width.saturating_sub(3))));
    let last = rows.len().saturating_sub(room);
    let top = page.top.min(last);
    (page.top, page.at_end) = (top, top == last);
    let shown: Vec<_> = rows.iter().skip(top).take(room).cloned().collect();
    let place = format!("lines {}-{} of {} · ↑ ↓ pgup pgdn scroll · ", top + 1, top + shown.len(), rows.len());
    let keys = format!("{}esc back", if last > 0 { &place } else { "" });
    let title = styled(format!("  {}", clip(&page.title, width.saturating_sub(2))), CHOSEN);
    (title.into(), hang(styled("  ", PLAIN), shown), keys)
}

fn body(body: &Body, width: usize) -> Vec<Row> {
    let facts = match body {
        Body::Diff(text) => return diff::rows(text, width),
        Body::Plain(text) => return plain(text, PLAIN, width),
        Body::Facts(facts) => facts,
    };
    let names = facts.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let mut rows = Vec::new();
    for (name, value) in facts {
        if value.is_empty() {
            rows.extend((!rows.is_empty()).then(Row::default));
            rows.extend(plain(name, BOLD, width));
        } else {
            let mut value = plain(value, PLAIN, width.saturating_sub(names + 2));
            value.resize(value.len().max(1), Row::default());
            rows.extend(hang(styled(pad(name, names) + "  ", ACCENT), value));
        }
    }
    rows
}

fn list(list: &mut List, width: usize, room: usize) -> (Row, Vec<Row>, String) {
    let frame = list.pane.frame();
    let tabs = if Pane::TABS.contains(&list.pane) { &Pane::TABS[..] } else { &[list.pane] };
    let tab = |&pane: &Pane| {
        let style = if pane == list.pane { CHOSEN.reversed() } else { FAINT };
        [styled(" ", PLAIN), styled(format!(" {} ", pane.frame().title), style)]
    };
    let title = tabs.iter().flat_map(tab).collect();
    if list.rows.is_empty() {
        return (
            title,
            hang(styled("  ", PLAIN), plain(frame.empty, FAINT, width.saturating_sub(2))),
            frame.keys.into(),
        );
    }
    let fixed: usize = frame.columns.iter().map(|(_, width)| width + 2).sum();
    let share = width.saturating_sub(fixed + 2) / frame.columns.iter().filter(|(_, width)| *width == 0).count().max(1);
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let widths = frame.columns.iter().map(|&(_, width)| if width == 0 { share.max(8) } else { width });
        cells.zip(widths).map(|(cell, width)| pad(cell, width)).collect::<Vec<_>>().join("  ")
    };
    let room = room.saturating_sub(1).max(1);
    list.top = list.top.clamp((list.selected + 1).saturating_sub(room), list.selected);
    let mut rows =
        vec![styled(format!("    {}", line(&mut frame.columns.iter().map(|(name, _)| *name))), FAINT).into()];
    for (index, record) in list.rows.iter().enumerate().skip(list.top).take(room) {
        let (pointer, style) = if index == list.selected { ("❯ ", CHOSEN) } else { ("  ", PLAIN) };
        let (mark, cells) = (format!("{} ", record.mark.0), line(&mut record.cells.iter().map(String::as_str)));
        rows.push(vec![styled(pointer, CHOSEN), styled(mark, record.mark.1), styled(cells, style)].into());
    }
    let place =
        if list.rows.len() > room { format!("{} of {} · ", list.selected + 1, list.rows.len()) } else { "".into() };
    (title, rows, place + frame.keys)
}
