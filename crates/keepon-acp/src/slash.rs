//! Slash commands: keepon's own few, and the person's commands and skills.

use agent_client_protocol_schema::v1::{AvailableCommand, AvailableCommandInput, Error, UnstructuredCommandInput};
use keepon_skills::Library;

use crate::error::{failed, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Compact,
    Undo,
    Redo,
}

pub enum Meaning {
    Command(Command),
    /// For the model.
    Words(String),
}

const BUILT_IN: [(&str, &str, Command); 3] = [
    ("compact", "Summarise the history to free up context", Command::Compact),
    ("undo", "Take back what your last turn changed", Command::Undo),
    ("redo", "Bring back what /undo took back", Command::Redo),
];

fn built_in(name: &str) -> Option<Command> {
    BUILT_IN.iter().find(|(own, ..)| own.eq_ignore_ascii_case(name)).map(|(.., command)| *command)
}

pub fn available(library: &Library) -> Vec<AvailableCommand> {
    let skills = library.skills().iter().filter(|skill| skill.user_invocable && built_in(&skill.name).is_none());
    let skills = skills.map(|skill| {
        let hint = UnstructuredCommandInput::new(skill.argument_hint.as_deref().unwrap_or("arguments, if any"));
        AvailableCommand::new(&skill.name, &skill.description).input(AvailableCommandInput::Unstructured(hint))
    });
    BUILT_IN.iter().map(|(name, about, _)| AvailableCommand::new(*name, *about)).chain(skills).collect()
}

/// As in `run`, a word after a slash that names no command is only a word.
pub fn meaning(library: &Library, words: String) -> Result<Meaning, Error> {
    let Some(line) = words.trim_end().strip_prefix('/') else { return Ok(Meaning::Words(words)) };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match built_in(name) {
        Some(command) if arguments.is_empty() => Ok(Meaning::Command(command)),
        Some(_) => Err(invalid(format!("/{name} takes no argument"))),
        None if library.skill(name).is_some_and(|skill| skill.user_invocable) => {
            Ok(Meaning::Words(format!("/{line}\n\n{}", library.expand(name, arguments).map_err(failed)?)))
        }
        None => Ok(Meaning::Words(words)),
    }
}
