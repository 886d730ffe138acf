//! Checks one of keepon's files against the schema, in words that name the key and the fix.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use keepon_model::Header;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::address::{check_base_url, check_variable};
use crate::{Error, Settings, file};

static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

/// The JSON Schema of a settings file.
pub fn schema() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<Settings>().to_value()
}

/// A name becomes part of paths and tags, so it is kept plain.
pub fn check_agent_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > 64 {
        Err("an agent's name must have 1 to 64 characters".into())
    } else if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        Err(format!("{name:?} cannot be an agent's name; use only the letters a to z, digits, - and _"))
    } else if ["lead", "user"].iter().any(|reserved| name.eq_ignore_ascii_case(reserved)) {
        Err(format!("the name {name:?} is reserved; choose another"))
    } else {
        Ok(())
    }
}

/// The file's content, once all of it is known to be right.
pub(crate) fn read_checked(path: &Path) -> Result<Value, Error> {
    let text = file::read(path, file::MAX_SETTINGS)?;
    let value: Value = file::parse(path, &text)?;
    if !text.is_empty() {
        check(&value, &SCHEMA, "").map_err(|problem| Error::file(path, problem))?;
        // From the text and not from `value`, so that a key given twice is refused, and no rule is lost.
        check_names(&file::parse(path, &text)?).map_err(|problem| Error::file(path, problem))?;
    }
    Ok(value)
}

fn check_names(settings: &Settings) -> Result<(), String> {
    let mut seen = HashSet::new();
    for (index, member) in settings.agents.iter().enumerate() {
        check_agent_name(&member.name).map_err(|problem| format!("`agents[{index}].name`: {problem}"))?;
        // Names become folders, and some file systems ignore case.
        if !seen.insert(member.name.to_ascii_lowercase()) {
            return Err(format!("`agents[{index}].name`: two agents are named {:?}; rename one", member.name));
        }
    }
    settings.hub.check()?;
    for (name, provider) in &settings.providers {
        if name.is_empty() || name.contains('/') {
            return Err(format!("`providers.{name}`: a provider needs a name with no slash"));
        }
        let at = |key: &str, problem: String| format!("`providers.{name}.{key}` {problem}");
        provider.base_url.as_deref().map(check_base_url).transpose().map_err(|problem| at("base_url", problem))?;
        provider
            .api_key_env
            .as_deref()
            .map(check_variable)
            .transpose()
            .map_err(|problem| at("api_key_env", problem))?;
        for (name, value) in &provider.headers {
            Header::new(name, value, true).map_err(|problem| at("headers", format!("is wrong: {problem}")))?;
        }
    }
    settings.notify.check()?;
    match settings.models.keys().find(|name| !name.contains('/')) {
        Some(name) => Err(format!("`models.{name}` names no provider; write \"PROVIDER/{name}\"")),
        None => Ok(()),
    }
}

/// It recurses only as deep as the schema goes.
fn check(value: &Value, schema: &Value, key: &str) -> Result<(), String> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return Err(format!("`{key}` must be one of {}, not {}", choices.join(", "), describe(value)));
    }
    check_type(value, &schema["type"], key)?;
    match value {
        Value::Number(number) => check_range(number.as_f64().unwrap_or(f64::MAX), schema, key),
        Value::Array(items) if schema["items"].is_object() => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check(item, &schema["items"], &format!("{key}[{index}]"))),
        Value::Object(object) => check_object(object, schema, key),
        _ => Ok(()),
    }
}

fn check_type(value: &Value, types: &Value, key: &str) -> Result<(), String> {
    if value.is_null() && types.get(1).is_some_and(|other| other == "null") {
        return Ok(());
    }
    let (fits, wanted) = match types.get(0).unwrap_or(types).as_str() {
        Some("string") => (value.is_string(), "a string"),
        Some("integer") => (value.is_i64() || value.is_u64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "an object"),
        _ => return Ok(()),
    };
    if fits { Ok(()) } else { Err(format!("`{key}` must be {wanted}, not {}", describe(value))) }
}

fn check_range(number: f64, schema: &Value, key: &str) -> Result<(), String> {
    match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), _) if number < least => Err(format!("`{key}` must be at least {least}")),
        (_, Some(most)) if number > most => Err(format!("`{key}` must be at most {most}")),
        _ => Ok(()),
    }
}

fn check_object(object: &Map<String, Value>, schema: &Value, key: &str) -> Result<(), String> {
    for (name, value) in object {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(Value::Bool(false)) => return Err(unknown_key(name, schema, key)),
            Some(inner @ Value::Object(_)) => check(value, inner, &join(key, name))?,
            _ => {}
        }
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required.find(|name| !object.contains_key(*name)).map_or(Ok(()), |name| Err(format!("`{key}` needs a `{name}`")))
}

fn unknown_key(name: &str, schema: &Value, key: &str) -> String {
    let keys = || schema["properties"].as_object().into_iter().flatten();
    // A right key in the wrong place is likelier than a misspelling of a neighbour.
    let section = keys().find(|(_, inner)| inner["properties"].get(name).is_some());
    let right = match section {
        Some((section, _)) => join(section, name),
        None => nearest(name, keys().map(|(name, _)| name.as_str())).to_owned(),
    };
    format!("unknown key `{}`; the nearest right one is `{}`", join(key, name), join(key, &right))
}

pub(crate) fn nearest<'a>(word: &str, choices: impl Iterator<Item = &'a str>) -> &'a str {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |choice| strsim::jaro_winkler(&word, choice);
    choices.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

fn join(key: &str, name: &str) -> String {
    if key.is_empty() { name.into() } else { format!("{key}.{name}") }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        // A long one may be a key that was pasted in the wrong place.
        Value::String(text) if text.len() > 20 => "this string".into(),
        other => other.to_string(),
    }
}
