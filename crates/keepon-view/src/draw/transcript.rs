//! The part of a transcript that is on the screen. Only those items are laid out, however long it is.

use std::collections::HashMap;
use std::rc::Rc;

use keepon_store::AgentId;

use super::entries;
use crate::feed::Entry;
use crate::state::{Scroll, State};
use crate::text::Row;

const MAX_CACHED: usize = 1000;

/// An item, and a row within it.
type Place = (usize, usize);

#[derive(Default)]
pub struct Cache {
    /// The agent, the width and the folding that the rows are for.
    key: (AgentId, usize, bool),
    /// By item: its revision and its rows.
    items: HashMap<usize, (usize, Rc<[Row]>)>,
}

struct Sheet<'a> {
    cache: &'a mut Cache,
    state: &'a State,
    /// The reply that is arriving, which counts as one more item.
    partial: Rc<[Row]>,
    /// The index of that item.
    last: usize,
}

impl Cache {
    pub fn rows(&mut self, state: &mut State, width: usize, height: usize) -> Vec<Row> {
        let key = (state.agent.id, width, state.unfolded);
        if self.key != key || self.items.len() > MAX_CACHED {
            *self = Self { key, items: HashMap::new() };
        }
        let partial = state.partial().map(|partial| entries::partial(partial, width)).unwrap_or_default().into();
        let last = state.feed().map_or(0, |feed| feed.items.len());
        let mut sheet = Sheet { cache: self, state, partial, last };
        let end = sheet.up((last, sheet.partial.len()), height);
        let Scroll { top, by } = sheet.state.scroll;
        let from = top.unwrap_or(end).min(end);
        let top = if by < 0 { sheet.up(from, by.unsigned_abs()) } else { sheet.down(from, by.unsigned_abs()).min(end) };
        let (items, rows) = sheet.from(top, height).into_iter().unzip();
        state.scroll = Scroll { top: (top < end).then_some(top), by: 0 };
        state.geometry.items = items;
        if !state.geometry.question_overflows {
            state.geometry.page_rows = height;
        }
        rows
    }
}

impl Sheet<'_> {
    fn item(&mut self, index: usize) -> Rc<[Row]> {
        let items = self.state.feed().map_or(&[][..], |feed| &feed.items);
        let Some(item) = items.get(index) else { return self.partial.clone() };
        let before = index.checked_sub(1).map(|before| &items[before]);
        // The blank row above an item depends on the item before it.
        let revision = item.revision + before.map_or(0, |before| before.revision);
        if let Some((_, rows)) = self.cache.items.get(&index).filter(|(cached, _)| *cached == revision) {
            return rows.clone();
        }
        let (_, width, unfolded) = self.cache.key;
        let tight = before.is_none_or(|before| match (&before.entry, &item.entry) {
            (Entry::Line(..) | Entry::Retry(_), Entry::Line(..) | Entry::Retry(_)) => true,
            (Entry::Call { .. }, Entry::Call { .. }) => {
                unfolded == before.flipped && entries::rows(&before.entry, false, width).len() == 1
            }
            _ => false,
        });
        let gap = (!tight).then(Row::default);
        let rows: Rc<[Row]> =
            gap.into_iter().chain(entries::rows(&item.entry, unfolded != item.flipped, width)).collect();
        self.cache.items.insert(index, (revision, rows.clone()));
        rows
    }

    fn up(&mut self, (mut index, mut row): Place, mut by: usize) -> Place {
        while by > row && index > 0 {
            (by, index) = (by - row, index - 1);
            row = self.item(index).len();
        }
        (index, row.saturating_sub(by))
    }

    fn down(&mut self, (mut index, row): Place, by: usize) -> Place {
        let mut row = row.min(self.item(index).len()).saturating_add(by);
        while index < self.last && row >= self.item(index).len() {
            row -= self.item(index).len();
            index += 1;
        }
        (index, row)
    }

    /// The rows from `top` on, each with its item.
    fn from(&mut self, (mut index, mut skip): Place, height: usize) -> Vec<(usize, Row)> {
        let mut rows = Vec::new();
        while rows.len() < height && index <= self.last {
            rows.extend(self.item(index).iter().skip(skip).take(height - rows.len()).map(|row| (index, row.clone())));
            (index, skip) = (index + 1, 0);
        }
        rows
    }
}
