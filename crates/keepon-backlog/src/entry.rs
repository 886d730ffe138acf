//! JSON objects with forgiving keys and values. Only the fields that are asked for are parsed.

use std::fmt;

use keepon_store::MAX_TASKS;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

const MAX_KEYS: usize = 10_000;

pub struct Entry<'a>(Vec<Field<'a>>);

struct Field<'a> {
    name: String,
    folded: String,
    value: &'a RawValue,
}

impl<'a> Entry<'a> {
    pub fn of(value: &'a RawValue) -> Result<Self, String> {
        if !value.get().starts_with('{') {
            return Err(format!("expected an object in braces, and found {}", brief(value.get(), 40)));
        }
        serde_json::from_str(value.get()).map_err(|error| error.to_string())
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &'a RawValue> {
        let key = fold(key);
        self.0.iter().filter(move |field| field.folded == key && field.value.get() != "null").map(|field| field.value)
    }

    /// Whether it has a field that one of the words of `keys` names.
    pub fn has(&self, keys: &str) -> bool {
        keys.split_whitespace().any(|key| self.all(key).next().is_some())
    }

    /// The fields that hold something and are not among the words of `known`, which are written folded.
    pub fn others(&self, known: &str) -> impl Iterator<Item = (&str, &'a RawValue)> {
        let is_filled = |value: &RawValue| {
            !matches!(value.get(), "null" | "false" | "0")
                && value.get().contains(|c: char| !c.is_whitespace() && !"\"[]{}".contains(c))
        };
        let is_other = move |field: &Field| known.split_whitespace().all(|word| word != field.folded);
        let fields = self.0.iter().filter(move |field| is_filled(field.value) && is_other(field));
        fields.map(|field| (field.name.as_str(), field.value))
    }

    /// A field of any shape, as text to be read.
    pub fn prose(&self, key: &str) -> Result<String, String> {
        self.get(key)?.map_or(Ok(String::new()), |value| prose(key, value))
    }

    /// A list of objects. One object counts as a list of one.
    pub fn entries(&self, key: &str) -> Result<Vec<Self>, String> {
        let entries = self.values(key)?.into_iter().map(Self::of);
        entries.collect::<Result<_, _>>().map_err(|problem| format!("`{key}`: {problem}"))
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

    pub fn list(&self, key: &str) -> Result<Vec<String>, String> {
        self.values(key)?.into_iter().map(|value| scalar(key, value)).collect()
    }

    /// A list of ids, without the space around them.
    pub fn words(&self, key: &str) -> Result<Vec<String>, String> {
        Ok(self.list(key)?.iter().map(|text| text.trim().to_owned()).filter(|word| !word.is_empty()).collect())
    }

    /// One value counts as a list of one.
    pub fn values(&self, key: &str) -> Result<Vec<&'a RawValue>, String> {
        let values = match self.get(key)? {
            Some(list) if is_array(list) => items(list)?,
            one => Vec::from_iter(one),
        };
        Ok(values.into_iter().filter(|value| value.get() != "null").collect())
    }
}

/// `blockedBy`, `blocked_by` and `Blocked-By` are one name.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| !"_- ".contains(*c)).map(|c| c.to_ascii_lowercase()).collect()
}

/// `text` on one line, in at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let letters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    keepon_text::clip(&letters.take(most + 1).collect::<String>(), most)
}

/// A list has a line for each item, and an object one for each field.
pub fn prose(key: &str, value: &RawValue) -> Result<String, String> {
    fn write(value: &Value) -> String {
        let line = |start: &str, value| format!("{start}{}", write(value).replace('\n', "\n  "));
        match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(items) => Vec::from_iter(items.iter().map(|item| line("- ", item))).join("\n"),
            Value::Object(fields) => {
                let is_block = |value: &Value| value.is_array() || value.is_object();
                let field = |(name, value): (&String, &Value)| match is_block(value) {
                    true => format!("{name}:\n  {}", write(value).replace('\n', "\n  ")),
                    false => format!("{name}: {}", write(value)),
                };
                Vec::from_iter(fields.iter().map(field)).join("\n")
            }
            other => other.to_string(),
        }
    }
    serde_json::from_str(value.get()).map(|value| write(&value)).map_err(|error| format!("`{key}`: {error}"))
}

/// A number keeps the digits that it was written with, however many.
pub fn scalar(key: &str, value: &RawValue) -> Result<String, String> {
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

pub fn is_array(value: &RawValue) -> bool {
    value.get().starts_with('[')
}

pub fn items(array: &RawValue) -> Result<Vec<&RawValue>, String> {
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
            fields.push(Field { folded: fold(&key), name: key, value });
        }
        Ok(Entry(fields))
    }
}

impl<'a> Deserialize<'a> for Entry<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Fields)
    }
}
