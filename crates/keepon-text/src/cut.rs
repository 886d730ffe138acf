//! Cutting text and lists to a size.

use unicode_width::UnicodeWidthChar;

use crate::safe::printable;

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

/// `text`, cut to `most` characters with a mark where it was cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text` on one line, in at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    // Cut first, so that a line about a huge text costs little.
    let start = &text[..text.floor_char_boundary(most.saturating_mul(16))];
    let line = printable(start).split_whitespace().collect::<Vec<_>>().join(" ");
    match start.len() < text.len() || line.chars().count() > most {
        true => line.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        false => line,
    }
}

/// `text` on one line of at most `columns`, with no terminal codes.
pub fn line(text: &str, columns: usize) -> String {
    let start = &text[..text.floor_char_boundary(columns * 4 + 1024)];
    let flat = printable(start).split_whitespace().collect::<Vec<_>>().join(" ");
    let ends = flat.char_indices().scan(0, |used, (at, c)| {
        *used += c.width().unwrap_or(0);
        Some((at, *used))
    });
    let mut over = ends.skip_while(|&(_, used)| used < columns);
    match over.next() {
        Some((at, used)) if used > columns || over.next().is_some() => format!("{}…", flat[..at].trim_end()),
        _ => flat,
    }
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

    #[test]
    fn only_what_is_cut_is_marked() {
        assert_eq!([2, 3].map(|most| clip("一二三", most)), ["一二…", "一二三"]);
        assert_eq!([2, 3].map(|most| brief("\x1b[1m一\n二", most)), ["一…", "一 二"]);
        assert_eq!([5, 6].map(|columns| line("一二三", columns)), ["一二…", "一二三"]);
    }
}
