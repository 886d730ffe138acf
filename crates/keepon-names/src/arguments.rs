//! A call's arguments as the tool takes them, or what to send instead.

use serde_json::{Map, Value};

use crate::table::{Habit, Tool, is_same, tool};

type Object = Map<String, Value>;

const MAX_NAME_CHARS: usize = 60;

/// Puts the arguments of a call to `name` into the terms of its `schema`. The error is for the model.
pub fn understand(name: &str, input: &Value, schema: &Value) -> Result<Value, String> {
    let missing = |own: &Value| {
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required.find(|key| own[key].is_null()).map(|key| format!("`{key}` is missing. {}", takes(schema)))
    };
    let own = fitted(tool(name), input, schema).and_then(|own| missing(&own).map_or(Ok(own), Err));
    own.map_err(|problem| format!("Wrong arguments for {name}, so it did not run: {problem}"))
}

/// For showing a call: the arguments that only have another name get ours.
pub fn respelled(name: &str, input: &Value) -> Value {
    let own = |key: &String| match habit(tool(name), key) {
        Some(Habit::Means(own)) => own.to_owned(),
        _ => key.clone(),
    };
    input.as_object().map_or_else(|| input.clone(), |all| all.iter().map(|(key, v)| (own(key), v.clone())).collect())
}

fn habit(tool: &Tool, key: &str) -> Option<Habit> {
    let listed = tool.habits.iter().find(|(name, _)| is_same(name, key)).map(|(_, habit)| *habit);
    let pair = || tool.keys.iter().find(|(own, claude)| is_same(own, key) || is_same(claude, key));
    listed.or_else(|| pair().map(|(own, _)| Habit::Means(own)))
}

/// A sentence that names the arguments of a schema.
pub fn takes(schema: &Value) -> String {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mark = |key: &String| if required.iter().any(|name| name == key) { key.clone() } else { format!("{key}?") };
    let names: Vec<_> = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(mark).collect();
    format!("Send {{{}}}.", names.join(", "))
}

/// A number, a switch or a list that was sent as text is read. Any other wrong type is left for the tool to refuse.
fn fitted(tool: &Tool, value: &Value, schema: &Value) -> Result<Value, String> {
    Ok(match (value, schema["type"].as_str()) {
        (Value::Object(given), Some("object")) if schema["properties"].is_object() => {
            object(tool, given, schema)?.into()
        }
        (Value::Array(items), Some("array")) => {
            items.iter().map(|item| fitted(tool, item, &schema["items"])).collect::<Result<_, _>>()?
        }
        (Value::String(text), Some("integer" | "number" | "boolean" | "array")) => match serde_json::from_str(text) {
            Ok(Value::String(_) | Value::Null) | Err(_) => value.clone(),
            Ok(read) => fitted(tool, &read, schema)?,
        },
        _ => value.clone(),
    })
}

fn object(tool: &Tool, given: &Object, schema: &Value) -> Result<Object, String> {
    let offered = |key: &str| schema["properties"].as_object()?.keys().find(|own| is_same(own, key));
    let is_taken = |own: &str| offered(own).is_some() || tool.keys.iter().any(|(key, _)| *key == own);
    let (mut fields, mut folder) = (Object::new(), None);
    for (key, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let shown: String = key.chars().take(MAX_NAME_CHARS).collect();
        let (own, value) = match (offered(key), habit(tool, key)) {
            (Some(own), _) => (own.as_str(), value.clone()),
            (None, Some(Habit::Means(own))) if is_taken(own) => (own, value.clone()),
            (None, Some(Habit::Milliseconds(own))) => {
                let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
                (own, (number.ok_or(format!("`{shown}` is no number. Send {own}, in seconds."))? / 1000.0).into())
            }
            (None, Some(Habit::Words(words))) => {
                let word = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
                match words.iter().find(|(known, _)| *known == word) {
                    Some((_, Some(switch))) => (*switch, true.into()),
                    Some((_, None)) => continue,
                    None => return Err(format!("`{shown}` cannot have that value here. {}", takes(schema))),
                }
            }
            (None, Some(Habit::Folder)) => {
                let path = value.as_str().filter(|path| folder.is_none_or(|first| first == *path));
                folder = Some(path.ok_or(format!("`{shown}` must be the path of one folder."))?);
                continue;
            }
            (None, Some(Habit::Remark)) => continue,
            (None, _) => return Err(format!("it has no argument `{shown}`. {}", takes(schema))),
        };
        let value = fitted(tool, &value, &schema["properties"][own])?;
        if fields.insert(own.to_owned(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(format!("`{own}` is given twice, under two names and with two values. Send only `{own}`."));
        }
    }
    if let Some(command) = fields.get_mut("command").filter(|_| tool.own == "bash") {
        if let Some(line) = command.as_array().and_then(|words| command_line(words)) {
            *command = line.into();
        }
        if let (Some(line), Some(folder)) = (command.as_str(), folder) {
            *command = in_folder(line, folder).ok_or("the folder's name holds a NUL character.")?.into();
        }
    }
    Ok(fields)
}

/// Codex sends a command as its words, mostly those of a shell with a script.
fn command_line(words: &[Value]) -> Option<String> {
    match words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
        ["bash" | "/bin/bash" | "sh", "-lc" | "-c", script] => Some(script.to_owned()),
        ref words => shlex::try_join(words.iter().copied()).ok(),
    }
}

/// The change of folder becomes part of the command, so that rules, hooks and the person all see it.
fn in_folder(command: &str, folder: &str) -> Option<String> {
    let folder = match folder.strip_prefix("~/") {
        _ if matches!(folder, "" | ".") || command.trim().is_empty() => return Some(command.to_owned()),
        Some(rest) => format!("~/{}", shlex::try_quote(rest).ok()?),
        None if folder.starts_with('-') => format!("./{}", shlex::try_quote(folder).ok()?),
        None => shlex::try_quote(folder).ok()?.into_owned(),
    };
    // No part of it may run elsewhere if the folder is missing.
    let is_one_chain =
        !command.contains("||") && !command.replace("&&", "").replace(">&", "").contains([';', '\n', '&']);
    Some(if is_one_chain { format!("cd {folder} && {command}") } else { format!("cd {folder} && {{\n{command}\n}}") })
}
