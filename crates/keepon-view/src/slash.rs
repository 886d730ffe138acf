//! What a draft can name besides words: `/commands` and `@files`.

use keepon_skills::Library;

use crate::panes::Pane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Help,
    Model,
    Mode,
    Compact,
    Clear,
    Cost,
    Diff,
    Undo,
    Redo,
    Open(Pane),
    Quit,
}

/// Name, arguments, description.
const BUILT_IN: &[(&str, &str, &str, Command)] = &[
    ("help", "", "Show the keys and the commands", Command::Help),
    ("model", "[provider/model]", "Show or change the model", Command::Model),
    ("mode", "[plan|ask|auto|bypass]", "Show or change what runs without asking", Command::Mode),
    ("compact", "", "Summarise the history to free up context", Command::Compact),
    ("clear", "", "Start a new session; this one is kept", Command::Clear),
    ("resume", "", "Go on with an earlier session", Command::Open(Pane::Sessions)),
    ("cost", "", "Show cost and tokens, by agent", Command::Cost),
    ("diff", "", "Show the uncommitted changes", Command::Diff),
    ("undo", "", "Take back what your last turn changed", Command::Undo),
    ("redo", "", "Bring back what /undo took back", Command::Redo),
    ("team", "", "Show the agents, and open their transcripts", Command::Open(Pane::Team)),
    ("board", "", "Show the tasks", Command::Open(Pane::Board)),
    ("jobs", "", "Show the background jobs", Command::Open(Pane::Jobs)),
    ("schedules", "", "Show the schedules", Command::Open(Pane::Schedules)),
    ("quit", "", "Leave", Command::Quit),
    ("exit", "", "Leave", Command::Quit),
];

/// How the body of an expanded skill begins, after the line that the person typed.
const EXPANSION: &str = "\n\nThe folder of this skill is ";

pub fn built_in(name: &str) -> Option<Command> {
    BUILT_IN.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|(.., command)| *command)
}

/// The name and the arguments. A draft that starts with a path, such as `/etc/hosts is wrong`, is no command.
pub fn parse(draft: &str) -> Option<(&str, &str)> {
    let rest = draft.trim_end().strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    (!name.contains('/')).then_some((name, arguments.trim()))
}

/// A stored prompt as the person typed it, without the skill that it expanded to.
pub fn typed(mut prompt: String) -> String {
    if let Some(end) = prompt.find(EXPANSION).filter(|_| prompt.starts_with('/')) {
        prompt.truncate(end);
    }
    prompt
}

/// One line of the menu under the editor.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// What replaces the word at the cursor.
    pub text: String,
    pub label: String,
    pub about: String,
}

/// The commands that have `typed` in their name, the best match first.
pub fn commands(library: &Library, typed: &str) -> Vec<Choice> {
    let own = library.skills().iter().filter(|skill| skill.user_invocable && built_in(&skill.name).is_none());
    let own = own.map(|skill| (&*skill.name, skill.argument_hint.as_deref().unwrap_or_default(), &*skill.description));
    let typed = typed.to_lowercase();
    let all = BUILT_IN.iter().map(|&(name, arguments, about, _)| (name, arguments, about)).chain(own);
    let mut found: Vec<_> = all.filter(|(name, ..)| name.to_lowercase().contains(&typed)).collect();
    found.sort_by_cached_key(|(name, ..)| (name.to_lowercase() != typed, !name.to_lowercase().starts_with(&typed)));
    let choice = |(name, arguments, about): (&str, &str, &str)| Choice {
        text: format!("/{name} "),
        label: format!("/{name} {arguments}"),
        about: about.into(),
    };
    found.into_iter().map(choice).collect()
}

pub fn file_choice(path: String) -> Choice {
    let text = match (path.ends_with('/'), path.contains(' ')) {
        (true, false) => format!("@{path}"),
        (true, true) => format!("@\"{path}"),
        (false, false) => format!("@{path} "),
        (false, true) => format!("@\"{path}\" "),
    };
    Choice { text, label: path, about: String::new() }
}

/// The `/command` or `@file` that is being typed, given the draft up to the cursor.
pub fn word_to_complete(before: &str) -> Option<&str> {
    if let Some(name) = before.strip_prefix('/')
        && !name.contains(|c: char| c.is_whitespace() || c == '/')
    {
        return Some(before);
    }
    let quoted = before.rfind("@\"").map(|at| &before[at..]).filter(|word| !word[2..].contains(['"', '\n']));
    quoted.or(before.rsplit(char::is_whitespace).next().filter(|word| word.starts_with('@')))
}

/// The images that a draft names as `@path` or `@"a path"`.
pub fn images(draft: &str) -> Vec<&str> {
    let starts = draft.match_indices('@').map(|(at, _)| at);
    let words = starts.filter(|&at| draft[..at].chars().next_back().is_none_or(char::is_whitespace));
    let paths = words.filter_map(|at| match draft[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => {
            draft[at + 1..].split(char::is_whitespace).next().map(|w| w.trim_end_matches(|c| ".,;:!?)".contains(c)))
        }
    });
    let is_image = |(_, end): (&str, &str)| ["png", "jpg", "jpeg", "gif", "webp"].contains(&&*end.to_lowercase());
    paths.filter(|path| path.rsplit_once('.').is_some_and(is_image)).collect()
}
