//! Tool names, tool schemas and call ids in the forms that every API takes.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::ToolSpec;

const MAX_NAME: usize = 64;
const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn clean(name: &str, max: usize) -> Cow<'_, str> {
    if name.is_empty() {
        "unnamed".into()
    } else if name.len() <= max && name.chars().all(is_allowed) {
        name.into()
    } else {
        name.chars().take(max).map(|c| if is_allowed(c) { c } else { '_' }).collect()
    }
}

/// Hands out valid names, each once. A name depends only on those asked for before it.
pub(crate) struct Unique<'a> {
    taken: HashSet<Cow<'a, str>>,
    clashes: usize,
    max: usize,
}

impl<'a> Unique<'a> {
    pub fn new(max: usize) -> Self {
        Self { taken: HashSet::new(), clashes: 0, max }
    }

    pub fn take(&mut self, wanted: &'a str) -> Cow<'a, str> {
        let mut name = clean(wanted, self.max);
        while !self.taken.insert(name.clone()) {
            self.clashes += 1;
            let suffix = format!("_{}", self.clashes);
            name = format!("{}{suffix}", clean(wanted, self.max - suffix.len())).into();
        }
        name
    }
}

pub(crate) struct Tool<'a> {
    pub spec: &'a ToolSpec,
    pub name: Cow<'a, str>,
}

/// The tools in their order, without repeats. A name that is valid as it stands is never changed.
pub(crate) fn tools(specs: &[ToolSpec]) -> Vec<Tool<'_>> {
    let is_valid = |spec: &ToolSpec| clean(&spec.name, MAX_NAME) == spec.name;
    let mut names = Unique::new(MAX_NAME);
    names.taken.extend(specs.iter().filter(|spec| is_valid(spec)).map(|spec| Cow::from(&spec.name)));
    let mut seen = HashSet::new();
    specs
        .iter()
        .filter(|spec| seen.insert(&spec.name))
        .map(|spec| Tool { spec, name: if is_valid(spec) { Cow::from(&spec.name) } else { names.take(&spec.name) } })
        .collect()
}

/// The name on the wire of a call to `name`, which need not be one of `tools`.
pub(crate) fn call_name<'a>(tools: &[Tool<'a>], name: &'a str) -> Cow<'a, str> {
    match clean(name, MAX_NAME) {
        Cow::Borrowed(valid) if valid == name => name.into(),
        cleaned => tools.iter().find(|tool| tool.spec.name == name).map_or(cleaned, |tool| tool.name.clone()),
    }
}

impl<'a> Tool<'a> {
    /// A plain object schema. The alternatives of a top-level `oneOf` and the like lend it their properties.
    pub fn schema(&self) -> Cow<'a, Value> {
        let given = &self.spec.schema;
        let combined = COMBINATORS.iter().any(|key| given.get(key).is_some());
        if given["type"] == "object" && given["properties"].is_object() && !combined {
            return Cow::Borrowed(given);
        }
        let alternatives = COMBINATORS.iter().filter_map(|key| given[key].as_array()).flatten();
        let properties = alternatives.chain([given]).filter_map(|schema| schema["properties"].as_object());
        let mut schema = given.as_object().cloned().unwrap_or_default();
        schema.retain(|key, _| !COMBINATORS.contains(&key.as_str()));
        schema.insert("type".into(), json!("object"));
        schema.insert("properties".into(), Value::Object(properties.flat_map(Clone::clone).collect()));
        Cow::Owned(Value::Object(schema))
    }
}
