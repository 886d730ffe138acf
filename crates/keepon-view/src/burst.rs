//! Keys that came faster than anybody types: a paste, from a terminal that puts no brackets around it.

use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};

/// Makes one paste of each run of text that has a line break inside it. One line that ends with Enter stays keys, as
/// a slow connection or a script sends those together too. `goes_on` says that the last burst was a paste, a moment ago.
pub fn pasted(events: Vec<Event>, goes_on: bool) -> Vec<Event> {
    let runs = events.chunk_by(|one, next| character(one).is_some() && character(next).is_some());
    let each = runs.flat_map(|run| match run.iter().map(character).collect::<Option<String>>() {
        Some(text) if goes_on || text.trim_matches(['\r', '\n']).contains(['\r', '\n']) => vec![Event::Paste(text)],
        _ => run.to_vec(),
    });
    each.collect()
}

fn character(event: &Event) -> Option<char> {
    let key = event.as_key_event().filter(|key| key.kind == KeyEventKind::Press)?;
    match (key.code, key.modifiers) {
        (KeyCode::Char(c), KeyModifiers::NONE | KeyModifiers::SHIFT) => Some(c),
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str) -> Vec<Event> {
        let code = |c| match c {
            '\r' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            c => KeyCode::Char(c),
        };
        text.chars().map(|c| Event::Key(code(c).into())).collect()
    }

    #[test]
    fn several_lines_at_once_are_a_paste() {
        assert_eq!(pasted(keys("a\r\tb\r"), false), [Event::Paste("a\r\tb\r".into())]);
        assert_eq!(pasted(keys("end\r"), true), [Event::Paste("end\r".into())]);
        for typed in ["one line\r", "\r\r", "a\r\x1bb\r"] {
            assert_eq!(pasted(keys(typed), false), keys(typed));
        }
    }
}
