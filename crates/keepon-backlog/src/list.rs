//! The entries of a JSON file: objects one after the other, arrays of them, or an array inside an object.

use keepon_store::MAX_TASKS;
use serde_json::value::RawValue;

use crate::entry::{Entry, brief, is_array, items};

pub struct List<'a> {
    text: &'a str,
    items: Vec<&'a RawValue>,
    /// The objects that held the arrays.
    pub wrappers: Vec<Entry<'a>>,
}

impl<'a> List<'a> {
    /// `keys` names the fields under which this object may have the entries, if it is not an entry itself.
    pub fn parse(text: &'a str, keys: impl Fn(&Entry) -> &'static [&'static str]) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("it is empty".into());
        }
        let mut list = Self { text, items: Vec::new(), wrappers: Vec::new() };
        for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
            let value = value.map_err(|error| not_json(text, &error))?;
            list.take_in(value, &keys).map_err(|problem| list.at(value, problem))?;
            if list.items.len() > MAX_TASKS {
                return Err(format!("it has more than {MAX_TASKS} entries"));
            }
        }
        Ok(list)
    }

    fn take_in(&mut self, value: &'a RawValue, keys: impl Fn(&Entry) -> &'static [&'static str]) -> Result<(), String> {
        if is_array(value) {
            self.items.extend(items(value)?);
            return Ok(());
        }
        let entry = Entry::of(value)?;
        let inner = keys(&entry).iter().flat_map(|key| entry.all(key)).find(|list| is_array(list));
        match inner {
            Some(inner) => {
                self.items.extend(items(inner)?);
                self.wrappers.push(entry);
            }
            None => self.items.push(value),
        }
        Ok(())
    }

    /// Other entries of the same file.
    pub fn with(&self, items: Vec<&'a RawValue>) -> Self {
        Self { text: self.text, items, wrappers: Vec::new() }
    }

    /// The first entries, which show what kind of list this is.
    pub fn sample(&self) -> Vec<Entry<'a>> {
        self.items.iter().take(100).filter_map(|item| Entry::of(item).ok()).collect()
    }

    /// An error names the line and the entry.
    pub fn map<T>(&self, mut read: impl FnMut(&Entry<'a>) -> Result<T, String>) -> Result<Vec<T>, String> {
        let one = |(item, number): (&&'a RawValue, usize)| {
            let found = Entry::of(item).and_then(|entry| read(&entry));
            found.map_err(|problem| self.at(item, format!("entry {number}: {problem}")))
        };
        self.items.iter().zip(1..).map(one).collect()
    }

    fn at(&self, value: &RawValue, problem: String) -> String {
        let before = &self.text.as_bytes()[..value.get().as_ptr().addr() - self.text.as_ptr().addr()];
        format!("line {}: {problem}", before.iter().filter(|&&byte| byte == b'\n').count() + 1)
    }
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
