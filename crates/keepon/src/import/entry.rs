//! JSON objects with forgiving keys and values. Only the fields that are asked for are parsed.

use std::fmt;

use keepon_store::MAX_TASKS;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::out::brief;

const MAX_KEYS: usize = 10_000;

pub struct Entry<'a>(Vec<(String, &'a RawValue)>);

/// Gives `read` each object of a file that holds objects, arrays of them, or an array under one of `wrappers`.
pub fn each_entry<T>(
    text: &str,
    wrappers: &[&str],
    read: impl Fn(&Entry) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let at = |value: &RawValue, problem: String| {
        let before = &text.as_bytes()[..value.get().as_ptr().addr() - text.as_ptr().addr()];
        format!("line {}: {problem}", before.iter().filter(|&&byte| byte == b'\n').count() + 1)
    };
    let mut all = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| not_json(text, &error))?;
        for item in members(value, wrappers).map_err(|problem| at(value, problem))? {
            let found = Entry::of(item).and_then(|entry| read(&entry));
            all.push(found.map_err(|problem| at(item, format!("entry {}: {problem}", all.len() + 1)))?);
        }
        if all.len() > MAX_TASKS {
            return Err(format!("it has more than {MAX_TASKS} entries"));
        }
    }
    Ok(all)
}

/// The parser says "expected value" for most slips, so this adds what stands there.
fn not_json(text: &str, error: &serde_json::Error) -> String {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let found = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
    let cause = match found.chars().next() {
        _ if error.is_eof() => "the file is cut short".into(),
        Some('/' | '#') => "JSON has no comments".into(),
        Some('`') => "remove the Markdown fence".into(),
        Some(']' | '}') => "look for a comma after the last item, or a bracket too many".into(),
        _ => format!("it reads `{}`", brief(found, 30)),
    };
    format!("not valid JSON: {error}; {cause}")
}

fn members<'a>(value: &'a RawValue, wrappers: &[&str]) -> Result<Vec<&'a RawValue>, String> {
    if is_array(value) {
        return items(value);
    }
    let entry = Entry::of(value)?;
    // An entry of its own may have such a key too, for its parts.
    let is_entry = ["subject", "prompt"].iter().any(|key| entry.all(key).next().is_some());
    match wrappers.iter().flat_map(|key| entry.all(key)).find(|list| is_array(list) && !is_entry) {
        Some(list) => items(list),
        None => Ok(vec![value]),
    }
}

impl<'a> Entry<'a> {
    fn of(value: &'a RawValue) -> Result<Self, String> {
        if !value.get().starts_with('{') {
            return Err(format!("expected an object in braces, and found {}", brief(value.get(), 40)));
        }
        serde_json::from_str(value.get()).map_err(|error| error.to_string())
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &'a RawValue> {
        let key = fold(key);
        self.0.iter().filter(move |(name, value)| *name == key && value.get() != "null").map(|field| field.1)
    }

    fn get(&self, key: &str) -> Result<Option<&'a RawValue>, String> {
        let mut values = self.all(key);
        match values.next() {
            Some(first) if values.any(|other| other.get() != first.get()) => {
                Err(format!("`{key}` is given twice, with different values; keep one"))
            }
            first => Ok(first),
        }
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, String> {
        self.get(key)?.map(|value| scalar(key, value)).transpose()
    }

    /// Text without the space around it. An empty one counts as missing.
    pub fn word(&self, key: &str) -> Result<Option<String>, String> {
        Ok(self.text(key)?.map(|text| text.trim().to_owned()).filter(|word| !word.is_empty()))
    }

    pub fn number(&self, key: &str) -> Result<Option<i64>, String> {
        let parse = |word: String| whole(&word).parse().map_err(|_| wrong(key, "a whole number", &word));
        self.word(key)?.map(parse).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        let parse = |value: &RawValue| match value.get().trim_matches('"').trim().to_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(wrong(key, "true or false", value.get())),
        };
        self.get(key)?.map(parse).transpose()
    }

    /// One value counts as a list of one.
    pub fn list(&self, key: &str) -> Result<Vec<String>, String> {
        let values = match self.get(key)? {
            Some(list) if is_array(list) => items(list)?,
            one => Vec::from_iter(one),
        };
        values.into_iter().filter(|value| value.get() != "null").map(|value| scalar(key, value)).collect()
    }
}

/// `blockedBy`, `blocked_by` and `Blocked-By` are one name.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| !"_- ".contains(*c)).map(|c| c.to_ascii_lowercase()).collect()
}

/// A number keeps the digits that it was written with, however many.
fn scalar(key: &str, value: &RawValue) -> Result<String, String> {
    match value.get().as_bytes().first() {
        Some(b'"') => serde_json::from_str(value.get()).map_err(|_| wrong(key, "valid Unicode", value.get())),
        Some(b'-' | b'0'..=b'9') => Ok(whole(value.get()).into()),
        _ => Err(wrong(key, "text or a number", value.get())),
    }
}

/// Data frames write 3 as 3.0.
fn whole(number: &str) -> &str {
    number.strip_suffix(".0").unwrap_or(number)
}

fn wrong(key: &str, expected: &str, found: &str) -> String {
    format!("`{key}` must be {expected}, not {}", brief(found, 40))
}

fn is_array(value: &RawValue) -> bool {
    value.get().starts_with('[')
}

fn items(array: &RawValue) -> Result<Vec<&RawValue>, String> {
    serde_json::Deserializer::from_str(array.get()).deserialize_seq(Items).map_err(|error| error.to_string())
}

/// Stops at the limit, where a derived reader would first hold all that the file has.
struct Items;

impl<'a> Visitor<'a> for Items {
    type Value = Vec<&'a RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            if items.len() == MAX_TASKS {
                return Err(A::Error::custom(format!("a list has more than {MAX_TASKS} entries")));
            }
            items.push(item);
        }
        Ok(items)
    }
}

/// Keeps a key that is given twice, where a map would drop one of its values in silence.
struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Entry<'a>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = object.next_entry::<String, _>()? {
            if fields.len() == MAX_KEYS {
                return Err(A::Error::custom(format!("an object has more than {MAX_KEYS} keys")));
            }
            fields.push((fold(&key), value));
        }
        Ok(Entry(fields))
    }
}

impl<'a> Deserialize<'a> for Entry<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Fields)
    }
}
