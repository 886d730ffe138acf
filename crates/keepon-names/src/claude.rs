//! Our calls under Claude Code's names, and back.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

use crate::table::tool;

/// A call as a script written for Claude Code expects it. Tools that it does not have pass unchanged.
pub fn claude_tool(name: &str, input: &Value, cwd: &Path) -> (String, Value) {
    let tool = tool(name);
    let Some(claude) = tool.claude else { return (name.to_owned(), input.clone()) };
    let convert = |key: &str, value: &Value| match (key, value.as_str(), value.as_f64()) {
        ("path", Some(path), _) => absolute(cwd, path).to_string_lossy().into(),
        ("timeout_s", _, Some(seconds)) => ((seconds * 1000.0) as u64).into(),
        _ => value.clone(),
    };
    let mut fields = rename(input, tool.keys.iter().copied(), convert);
    if name == "edit_file" {
        fields.entry("replace_all").or_insert(false.into());
    }
    (claude.to_owned(), fields.into())
}

/// The arguments for our tool `name` from a hook's `updatedInput`, less those that the tool does not have.
pub fn own_input(name: &str, updated: &Value) -> Value {
    let Some(tool) = Some(tool(name)).filter(|tool| tool.claude.is_some()) else { return updated.clone() };
    let convert = |key: &str, value: &Value| match (key, value.as_f64()) {
        ("timeout", Some(milliseconds)) => ((milliseconds / 1000.0).ceil() as u64).into(),
        _ => value.clone(),
    };
    rename(updated, tool.keys.iter().map(|&(own, claude)| (claude, own)), convert).into()
}

/// Only the listed keys are carried over, so that a stray `file_path` cannot show a hook another file than is used.
fn rename<'a>(
    input: &Value,
    keys: impl Iterator<Item = (&'a str, &'a str)>,
    convert: impl Fn(&str, &Value) -> Value,
) -> Map<String, Value> {
    keys.filter_map(|(from, to)| Some((to.to_owned(), convert(from, input.get(from)?)))).collect()
}

/// Without `.` or `..`, since scripts compare paths as text.
fn absolute(cwd: &Path, path: &str) -> PathBuf {
    let mut absolute = PathBuf::new();
    for component in cwd.join(path).components() {
        if component == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(component);
        }
    }
    absolute
}
