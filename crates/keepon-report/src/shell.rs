//! Commands for a person to paste.

/// `word` as one argument of a command that a person will paste into a shell.
pub(crate) fn argument(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
