//! Making other people's text safe for a terminal.

/// One line with its control characters spelled out. If they were dropped, a part of it could go unseen with them.
pub fn visible(line: &str) -> String {
    let hides =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !line.contains(hides) {
        return line.into();
    }
    line.chars().map(|c| if hides(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Drops terminal codes and control characters other than `\n` and `\t`. Of a line that is redrawn with `\r`,
/// the last state is kept.
pub fn printable(text: &str) -> String {
    if !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return text.into();
    }
    // Line by line, so that a code that is never closed cannot swallow the rest.
    let last_state = |line: &str| line.rsplit('\r').map(without_codes).find(|state| !state.trim().is_empty());
    let lines = text.split('\n').map(|line| last_state(line).unwrap_or_else(|| without_codes(line)));
    lines.collect::<Vec<_>>().join("\n")
}

fn without_codes(line: &str) -> String {
    // The stripper would drop tabs too.
    let cells = line.split('\t').map(|cell| {
        let mut cell = if cell.contains('\x1b') { strip_ansi_escapes::strip_str(cell) } else { cell.into() };
        cell.retain(|character| !character.is_control());
        cell
    });
    cells.collect::<Vec<_>>().join("\t")
}
