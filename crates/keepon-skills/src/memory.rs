//! Notes that an agent keeps for later sessions.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::document::Document;
use crate::markdown::{first_paragraph, one_line};
use crate::skill::MAX_NAME;
use crate::{Error, disk};

const MAX_DESCRIPTION: usize = 500;
const MAX_CONTENT: usize = 256 << 10;
/// At four bytes a character, still within what a file name may have.
const MAX_STEM: usize = 48;

/// What the system prompt says of a note.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
}

/// Saves a note in `dir`, in place of any with the same name.
pub fn remember(dir: &Path, name: &str, description: &str, content: &str) -> Result<PathBuf, Error> {
    let name = one_line(name, MAX_NAME);
    if !name.contains(char::is_alphanumeric) {
        return Err(Error::Note("its name needs a letter or a digit"));
    }
    if content.len() > MAX_CONTENT {
        return Err(Error::Note("its content is over 256 KiB; shorten it"));
    }
    // A JSON string is a YAML string too, and quoting keeps any text from becoming a key.
    let (title, description) = (Value::from(&*name), Value::from(one_line(description, MAX_DESCRIPTION)));
    let text = format!("---\nname: {title}\ndescription: {description}\n---\n\n{}\n", content.trim_end());
    let path = path_for(dir, &name);
    match write(dir, &path, &text.replace(['\0', '\u{fffe}', '\u{ffff}'], "\u{fffd}")) {
        Ok(()) => Ok(path),
        Err(error) => Err(Error::File { path, flaw: error.into() }),
    }
}

/// The notes in `dir`, in the order of their files. One that a person's edit has broken is listed by its file name.
pub fn notes(dir: &Path) -> Vec<Note> {
    disk::markdown_under(dir).into_iter().map(note).collect()
}

fn note(path: PathBuf) -> Note {
    let document = Document::load(&path).ok();
    let field = |key| document.as_ref()?.text(key).ok()?;
    let name = field("name").unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    let description = field("description").or_else(|| Some(first_paragraph(&document.as_ref()?.body).to_owned()));
    let description = one_line(&description.unwrap_or_default(), MAX_DESCRIPTION);
    Note { name: one_line(&name, MAX_NAME), description, path }
}

/// The file for a name. Names that differ only in their punctuation, as `C` and `C++` do, get a file each.
fn path_for(dir: &Path, name: &str) -> PathBuf {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").chars().take(MAX_STEM).collect();
    let (mut path, mut number) = (dir.join(format!("{stem}.md")), 1);
    while path.exists() && note(path.clone()).name.to_lowercase() != name {
        number += 1;
        path = dir.join(format!("{stem}-{number}.md"));
    }
    path
}

fn write(dir: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
