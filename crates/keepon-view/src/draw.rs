//! Paints the state. It changes only what depends on the screen's size: scroll positions and the geometry.

mod calls;
mod dock;
mod entries;
mod overlay;
mod pieces;
mod question;
mod status;
mod transcript;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Color;

use crate::state::State;
use crate::text::Row;

pub struct Painter {
    colour: bool,
    cache: transcript::Cache,
}

impl Painter {
    pub fn new(colour: bool) -> Self {
        Self { colour, cache: transcript::Cache::default() }
    }

    pub fn draw(&mut self, frame: &mut Frame, state: &mut State) {
        let [main, status] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        let (width, height) = (usize::from(main.width), usize::from(main.height));
        state.geometry.items.clear();
        if let Some(rows) = overlay::rows(state, width, height) {
            put(frame.buffer_mut(), main, &rows);
        } else {
            let dock = dock::lay_out(state, width, height);
            let docked = Constraint::Length(dock.rows.len() as u16);
            let [above, below] = Layout::vertical([Constraint::Fill(1), docked]).areas(main);
            put(frame.buffer_mut(), above, &self.cache.rows(state, width, above.height.into()));
            put(frame.buffer_mut(), below, &dock.rows);
            if let Some((row, column)) = dock.cursor.filter(|&(row, column)| row < height && column < width) {
                frame.set_cursor_position((column as u16, below.y + row as u16));
            }
        }
        put(frame.buffer_mut(), status, &[status::row(state, width)]);
        if !self.colour {
            frame.buffer_mut().content.iter_mut().for_each(|cell| (cell.fg, cell.bg) = (Color::Reset, Color::Reset));
        }
    }
}

fn put(buffer: &mut Buffer, area: Rect, rows: &[Row]) {
    for (y, row) in (area.top()..area.bottom()).zip(rows) {
        buffer.set_line(area.x, y, row, area.width);
    }
}
