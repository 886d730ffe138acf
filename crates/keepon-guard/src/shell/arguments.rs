//! Telling a program's flags from its operands.

use super::word::Word;

/// Whether a list of names, divided by white space, has this one.
pub(crate) fn among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

/// Whether an argument is one of the short flags, alone or in a cluster, or one of the long ones, even shortened.
pub(crate) fn has_flag(args: &[Word], short: &str, long: &[&str]) -> bool {
    args.iter().map(Word::best).any(|arg| match arg.strip_prefix("--") {
        Some(name) => {
            let name = name.split('=').next().unwrap_or_default();
            !name.is_empty() && long.iter().any(|flag| flag.starts_with(name))
        }
        None => arg.strip_prefix('-').is_some_and(|letters| letters.contains(|c| short.contains(c))),
    })
}

/// The arguments that are not flags.
pub(crate) fn operands(args: &[Word]) -> impl Iterator<Item = &Word> {
    let end = args.iter().position(|arg| arg.text == "--").unwrap_or(args.len());
    let (before, after) = args.split_at(end);
    before.iter().filter(|arg| !arg.best().starts_with('-') || arg.text == "-").chain(after.iter().skip(1))
}

/// What follows the leading flags. Those in `valued` take the next word with them.
pub(super) fn after_flags<'a>(mut args: &'a [Word], valued: &[&str]) -> &'a [Word] {
    while let [flag, rest @ ..] = args {
        match flag.best() {
            "--" => return rest,
            flag if valued.contains(&flag) => args = rest.get(1..).unwrap_or_default(),
            flag if flag.starts_with('-') => args = rest,
            _ => break,
        }
    }
    args
}
