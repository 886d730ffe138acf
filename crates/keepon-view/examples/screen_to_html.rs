//! Turns the output of `tmux capture-pane -e -p` into a `<pre>` element, for `scripts/pictures.sh`.

use std::io;
use std::num::NonZero;

use vt100::{Cell, Color, Parser};

fn main() -> io::Result<()> {
    let columns = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let columns = columns.ok_or_else(|| io::Error::other("usage: screen_to_html COLUMNS < CAPTURE"))?;
    let capture = io::read_to_string(io::stdin())?;
    let lines: Vec<_> = capture.lines().collect();
    let rows = NonZero::new(u16::try_from(lines.len()).map_err(io::Error::other)?).unwrap_or(NonZero::<u16>::MIN);
    let mut parser = Parser::new(rows, columns, 0);
    parser.process(lines.join("\r\n").as_bytes());
    let screen = parser.screen();
    let row = |row| (0..columns.get()).filter_map(|column| screen.cell(row, column)).map(element).collect::<String>();
    println!("<pre>{}</pre>", (0..rows.get()).map(row).collect::<Vec<_>>().join("\n"));
    Ok(())
}

/// Each cell is an element of its own, so that a glyph from another font cannot push its row aside.
fn element(cell: &Cell) -> String {
    let styles =
        [(cell.bold(), " bold"), (cell.dim(), " dim"), (cell.italic(), " italic"), (cell.inverse(), " inverse")];
    let styles: String = styles.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| *name).collect();
    let colour = if let Color::Idx(index) = cell.fgcolor() { format!("colour{index}") } else { String::new() };
    let text = if cell.has_contents() { cell.contents() } else { " " };
    format!("<i class=\"{colour}{styles}\">{}</i>", text.replace('&', "&amp;").replace('<', "&lt;"))
}
