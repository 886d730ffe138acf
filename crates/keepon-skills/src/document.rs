//! A Markdown file with optional YAML front matter.

use std::path::Path;

use serde_json::{Map, Value};

use crate::markdown::one_line;
use crate::{Flaw, disk};

pub const MAX_FRONT_MATTER: usize = 64 << 10;

/// Keys whose values people write as prose, with no thought of YAML. Spelled as [`fold`] leaves them.
const PROSE: [&str; 7] =
    ["description", "whentouse", "argumenthint", "tools", "allowedtools", "disallowedtools", "paths"];

pub struct Document {
    fields: Map<String, Value>,
    pub body: String,
}

impl Document {
    pub fn load(path: &Path) -> Result<Self, Flaw> {
        let text = disk::read(path)?;
        let (front, body) = split(&text)?;
        Ok(Self { fields: fields(front)?, body: body.trim_start_matches('\n').trim_end().to_owned() })
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(&fold(key)).filter(|value| !value.is_null())
    }

    /// A field as text; `None` if it is absent or blank.
    pub fn text(&self, key: &'static str) -> Result<Option<String>, Flaw> {
        let text = match self.get(key) {
            None => return Ok(None),
            // `argument-hint: [file]` is a list to YAML, and text to its author.
            Some(Value::Array(items)) => scalars(items).map(|items| format!("[{}]", items.join(", "))),
            Some(value) => scalar(value),
        };
        Ok(Some(text.ok_or(Flaw::Field { key, expected: "text" })?).filter(|text| !text.is_empty()))
    }

    pub fn flag(&self, key: &'static str) -> Result<Option<bool>, Flaw> {
        match self.text(key)?.map(|text| text.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "on" | "1") => Ok(Some(true)),
            Some("false" | "no" | "off" | "0") => Ok(Some(false)),
            Some(_) => Err(Flaw::Field { key, expected: "true or false" }),
        }
    }

    /// A YAML list, or text with commas or spaces between its items.
    pub fn list(&self, key: &'static str) -> Result<Option<Vec<String>>, Flaw> {
        let items = |value: &Value| match value {
            Value::Array(items) => scalars(items),
            other => scalar(other).map(|text| split_list(&text)),
        };
        self.get(key).map(|value| items(value).ok_or(Flaw::Field { key, expected: "a list of names" })).transpose()
    }
}

/// Makes one key of `argument-hint`, `Argument_Hint` and `argumentHint`.
fn fold(key: &str) -> String {
    key.trim_end().replace(['-', '_'], "").to_lowercase()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn scalars(items: &[Value]) -> Option<Vec<String>> {
    items.iter().map(scalar).collect()
}

/// Splits outside brackets, so that `Bash(git add:*)` and `*.{c,h}` stay whole.
fn split_list(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let between_items = |c: char| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(between_items).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// The front matter and the body. The first keeps the lines before it, so that YAML's line numbers are the file's.
fn split(text: &str) -> Result<(&str, &str), Flaw> {
    let mut lines = text.split_inclusive('\n').scan(0, |offset, line| {
        let start = std::mem::replace(offset, *offset + line.len());
        Some((start, line.trim_end(), *offset))
    });
    if !matches!(lines.find(|(_, line, _)| !line.is_empty()), Some((_, "---", _))) {
        return Ok(("", text));
    }
    let (start, _, end) = lines.find(|(_, line, _)| *line == "---").ok_or(Flaw::Unclosed)?;
    Ok((&text[..start], &text[end..]))
}

fn fields(front: &str) -> Result<Map<String, Value>, Flaw> {
    if front.len() > MAX_FRONT_MATTER {
        return Err(Flaw::FrontMatterTooLarge);
    }
    match yaml(front).or_else(|_| yaml(&quote_prose(front)))? {
        Value::Null => Ok(Map::new()),
        Value::Object(fields) => Ok(fields.into_iter().map(|(key, value)| (fold(&key), value)).collect()),
        _ => Err(Flaw::Yaml("it must be lines of `key: value`".to_owned())),
    }
}

fn yaml(text: &str) -> Result<Value, Flaw> {
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: 16, max_aliases: 100, max_nodes: 20_000 },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 1000 },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Flaw::Yaml(one_line(&error.to_string(), 300)))
}

/// Turns values such as `Use when: x` into folded blocks, in which nothing is special.
fn quote_prose(front: &str) -> String {
    let mut quoted = String::new();
    let mut in_prose = false;
    for line in front.lines() {
        let continues = line.is_empty() || line.starts_with([' ', '\t']);
        let opens = line.split_once(':').filter(|(key, value)| PROSE.contains(&&*fold(key)) && is_prose(value.trim()));
        in_prose = opens.is_some() || (in_prose && continues);
        quoted += &match opens {
            Some((key, value)) => format!("{key}: >-\n  {}\n", value.trim()),
            None if in_prose => format!("  {}\n", line.trim()),
            None => format!("{line}\n"),
        };
    }
    quoted
}

/// Whether a value is not one of YAML's own forms. A bracket or quote left open is a mistake, and stays one.
fn is_prose(value: &str) -> bool {
    let closer = match value.chars().next() {
        None | Some('|' | '>') => return false,
        Some('[') => ']',
        Some('{') => '}',
        Some(quote @ ('"' | '\'')) => quote,
        Some(_) => return true,
    };
    let closed = value[1..].split_once(closer);
    closed.is_some_and(|(inside, after)| !after.is_empty() && !after.starts_with(closer) && !inside.ends_with('\\'))
}
