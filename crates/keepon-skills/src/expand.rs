//! Filling in a skill's body.

use crate::Error;
use crate::limits::MAX_FILE;

pub struct Variables<'a> {
    pub arguments: &'a str,
    /// The names that the skill gives its arguments, in order.
    pub names: &'a [String],
    pub skill_dir: &'a str,
    pub project_dir: &'a str,
}

/// Fills the body in one pass, so that nothing in the arguments is expanded in its turn.
pub fn expand(body: &str, variables: &Variables) -> Result<String, Error> {
    let body = commands_as_requests(body);
    let words = words(variables.arguments);
    let mut pieces = body.split('$');
    let (mut text, mut used) = (pieces.next().unwrap_or_default().to_owned(), false);
    for piece in pieces {
        let argument = argument(piece, variables, &words);
        used |= argument.is_some();
        let (value, rest) = argument.or_else(|| folder(piece, variables)).unwrap_or(("$", piece));
        text.extend([value, rest]);
        if text.len() > 4 * MAX_FILE {
            return Err(Error::ArgumentsTooLong);
        }
    }
    if !used && !variables.arguments.is_empty() {
        text.extend(["\n\nARGUMENTS: ", variables.arguments]);
    }
    Ok(text)
}

/// The argument that the text after a `$` names, and what follows the name.
fn argument<'a>(piece: &'a str, variables: &Variables<'a>, words: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let word = |index: usize| words.get(index).copied();
    let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
    let (name, rest) = piece.split_at(end);
    if name == "ARGUMENTS" {
        let indexed = || {
            let (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
            Some((word(index.parse().ok()?).unwrap_or_default(), rest))
        };
        return indexed().or(Some((variables.arguments, rest)));
    }
    match variables.names.iter().position(|known| known == name) {
        Some(index) => Some((word(index).unwrap_or_default(), rest)),
        // A number with no argument stays: it may be a price, or part of a shell script.
        None => Some((word(name.parse().ok()?)?, rest)),
    }
}

fn folder<'a>(piece: &'a str, variables: &Variables<'a>) -> Option<(&'a str, &'a str)> {
    let folders = [("{CLAUDE_SKILL_DIR}", variables.skill_dir), ("{CLAUDE_PROJECT_DIR}", variables.project_dir)];
    folders.into_iter().find_map(|(name, value)| Some((value, piece.strip_prefix(name)?)))
}

/// Splits at spaces, keeping quoted phrases whole. Unlike in a shell, `don't` and `#12` are plain words.
fn words(arguments: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), arguments);
    while !rest.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// Asks the model to run the commands that the body would have run, so that they pass the permission rules.
fn commands_as_requests(body: &str) -> String {
    let body = body.replace("```!\n", "Run this with the bash tool, and use its output here:\n```sh\n");
    let (mut text, mut rest) = (String::new(), body.as_str());
    while let Some((before, after)) = rest.split_once("!`") {
        text += before;
        let begins_word = text.chars().next_back().is_none_or(char::is_whitespace);
        match after.split_once('`').filter(|(command, _)| begins_word && !command.contains('\n')) {
            Some((command, after)) => {
                text += &format!("(run `{command}` with the bash tool, and use its output here)");
                rest = after;
            }
            None => {
                text += "!`";
                rest = after;
            }
        }
    }
    text + rest
}
