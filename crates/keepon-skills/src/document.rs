//! A Markdown file with optional YAML front matter.

use std::path::Path;

use serde_json::{Map, Value};

use crate::limits::MAX_FRONT_MATTER;
use crate::markdown::one_line;
use crate::{Flaw, disk};

/// Keys whose values people write as prose, with no thought of YAML. Spelled as [`fold`] leaves them.
const PROSE: [&str; 7] =
    ["description", "whentouse", "argumenthint", "tools", "allowedtools", "disallowedtools", "paths"];
/// The other keys that keepon reads. A line that begins with any other word may be part of a description.
const READ: [&str; 13] = [
    "name",
    "model",
    "permissionmode",
    "maxturns",
    "skills",
    "hooks",
    "arguments",
    "disablemodelinvocation",
    "userinvocable",
    "mcpservers",
    "isolation",
    "memory",
    "color",
];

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

    pub fn present(&self, keys: &[&'static str]) -> Vec<&'static str> {
        keys.iter().copied().filter(|key| self.get(key).is_some()).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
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
    match yaml(front).or_else(|flaw| key_by_key(front).ok_or(flaw))? {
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

/// Reads what is not quite YAML. Prose such as `Use when: x` is text up to the next key, on indented lines or not,
/// and a broken key that keepon does not read costs nothing.
fn key_by_key(front: &str) -> Option<Value> {
    let is_read = |key: &str| PROSE.contains(&key) || READ.contains(&key);
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in front.lines().skip_while(|line| matches!(line.trim(), "" | "---")) {
        let is_key = |key: &&str| key.starts_with(char::is_alphabetic) && !key.trim_end().contains(char::is_whitespace);
        let in_description = entries.last().is_some_and(|(key, _)| matches!(&**key, "description" | "whentouse"));
        match (line.split(':').next().filter(|key| is_key(key) && line.contains(':')).map(fold), entries.last_mut()) {
            (Some(key), _) if is_read(&key) || !in_description => entries.push((key, line.split_once(':')?.1.into())),
            (_, Some((_, value))) => value.extend(["\n", line]),
            (_, None) if line.starts_with('#') || line.trim().is_empty() => {}
            (_, None) => return None,
        }
    }
    let mut fields = Map::new();
    for (key, text) in entries {
        let prose = || text.trim().trim_start_matches(['|', '>']).split_whitespace().collect::<Vec<_>>().join(" ");
        let is_description = matches!(&*key, "description" | "whentouse");
        let value = match yaml(&format!("value: {text}")) {
            Ok(Value::Object(mut read)) if read.len() == 1 => read.remove("value")?,
            _ if PROSE.contains(&&*key) && is_prose(text.trim()) => prose().into(),
            _ if is_description && text.trim().contains('\n') => prose().into(),
            _ if is_read(&key) => return None,
            _ => continue,
        };
        fields.insert(key, value);
    }
    Some(fields.into())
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
