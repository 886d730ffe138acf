//! Fitting text for a reader.

/// The head and the tail of `text`, in about `most` bytes.
pub fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// The first `most` names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// One line with its control characters spelled out. If they were dropped, a part of it could go unseen with them.
pub fn visible(line: &str) -> String {
    let hides =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !line.contains(hides) {
        return line.into();
    }
    line.chars().map(|c| if hides(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("一二三四五六", 8), "一\n[… 12 bytes left out …]\n六");
    }

    #[test]
    fn a_list_says_how_much_it_leaves_out() {
        assert_eq!([2, 3].map(|most| some_of(&["a", "b", "c"], most)), ["a, b and 1 more", "a, b, c"]);
    }
}
