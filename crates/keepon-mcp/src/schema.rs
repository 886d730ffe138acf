//! Rewrites a tool's input schema into one that model APIs accept, since one refused schema fails every request.
//!
//! The result may allow more than the original did; the server still checks the arguments.

use std::collections::{HashSet, VecDeque};

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MAX_PARTS: usize = 256;

/// A plain object schema with the properties of all the original's alternatives.
pub fn acceptable(original: &Object) -> Value {
    let root = Value::Object(original.clone());
    let (mut properties, mut required) = (Object::new(), Vec::new());
    for (part, binding) in parts(&root) {
        for (name, schema) in part["properties"].as_object().into_iter().flatten() {
            add_property(&mut properties, name, schema);
        }
        if binding {
            required.extend(part["required"].as_array().into_iter().flatten().filter_map(Value::as_str));
        }
    }
    let (properties, unnameable): (Object, Object) = properties.into_iter().partition(|(name, _)| is_nameable(name));
    let mut seen = HashSet::new();
    required.retain(|name| properties.contains_key(*name) && seen.insert(*name));

    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    for key in ["description", "additionalProperties", "$defs", "definitions"] {
        if !root[key].is_null() {
            schema[key] = root[key].clone();
        }
    }
    if !unnameable.is_empty() {
        let description = root["description"].as_str().unwrap_or_default();
        schema["description"] = json!(format!("{description} Further properties: {}", json!(unnameable)).trim());
        schema["additionalProperties"] = json!(true);
    }
    give_arrays_items(&mut schema);
    schema
}

/// The schema and all that it is combined from, each with whether every input has to match it.
fn parts(root: &Value) -> Vec<(&Value, bool)> {
    let mut parts = Vec::new();
    let mut queue = VecDeque::from([(root, true)]);
    let mut followed = HashSet::new();
    while parts.len() < MAX_PARTS
        && let Some((part, binding)) = queue.pop_front()
    {
        parts.push((part, binding));
        let pointer = part["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        let target = pointer.filter(|pointer| followed.insert(*pointer)).and_then(|pointer| root.pointer(pointer));
        queue.extend(target.map(|target| (target, binding)));
        for key in COMBINATORS {
            queue.extend(part[key].as_array().into_iter().flatten().map(|inner| (inner, binding && key == "allOf")));
        }
    }
    parts
}

fn add_property(properties: &mut Object, name: &str, schema: &Value) {
    let schema = if schema.is_object() { schema.clone() } else { json!({}) };
    let known = properties.entry(name).or_insert_with(|| schema.clone());
    if *known != schema {
        match known.get_mut("anyOf").and_then(Value::as_array_mut) {
            Some(choices) => choices.push(schema),
            None => *known = json!({"anyOf": [known.take(), schema]}),
        }
    }
}

/// Anthropic's rule for the names of top-level properties.
fn is_nameable(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// OpenAI refuses an array without `items`, and Anthropic the older list form of it.
fn give_arrays_items(schema: &mut Value) {
    let mut stack = vec![schema];
    while let Some(schema) = stack.pop() {
        let is_array =
            schema["type"] == "array" || schema["type"].as_array().is_some_and(|types| types.contains(&json!("array")));
        let Some(schema) = schema.as_object_mut() else { continue };
        if is_array {
            let items = schema.entry("items").or_insert(Value::Null);
            *items = match items.take() {
                Value::Array(tuple) if !tuple.is_empty() => json!({"anyOf": tuple}),
                Value::Object(item) => Value::Object(item),
                _ => json!({}),
            };
        }
        for (key, value) in schema {
            match (key.as_str(), value) {
                ("properties" | "$defs" | "definitions", Value::Object(schemas)) => stack.extend(schemas.values_mut()),
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => stack.extend(schemas),
                ("items" | "additionalProperties", schema) => stack.push(schema),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemas_become_plain_objects() {
        let with_a = |a: Value| json!({"properties": {"a": a}, "required": ["a"]});
        let defs = json!({"t": {"$ref": "#/$defs/t", "properties": {"a": {}}}});
        for (original, mut expected) in [
            (json!({"type": "string", "required": null, "not": {}}), json!({"properties": {}})),
            (json!({"allOf": [with_a(json!({})), with_a(json!(true))]}), with_a(json!({}))),
            (
                json!({"oneOf": [with_a(json!({"const": 1})), with_a(json!({"const": 2}))]}),
                json!({"properties": {"a": {"anyOf": [{"const": 1}, {"const": 2}]}}}),
            ),
            (json!({"$ref": "#/$defs/t", "$defs": defs}), json!({"properties": {"a": {}}, "$defs": defs})),
            (with_a(json!({"type": "array"})), with_a(json!({"type": "array", "items": {}}))),
            (
                json!({"properties": {"$top": {}}, "required": ["$top"], "additionalProperties": false}),
                json!({"properties": {}, "description": "Further properties: {\"$top\":{}}", "additionalProperties": true}),
            ),
        ] {
            expected["type"] = json!("object");
            assert_eq!(acceptable(original.as_object().unwrap()), expected);
        }
    }
}
