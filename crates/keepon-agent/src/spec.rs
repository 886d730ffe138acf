//! A tool's description for the model, made from the type that its arguments are read into.

use keepon_model::ToolSpec;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

#[derive(JsonSchema)]
pub struct NoArgs {}

/// The doc comment of a field of `Args` is its description, and so the model reads it.
pub fn spec<Args: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = lean(Args::json_schema(&mut generator).as_value());
    schema.shift_remove("description");
    ToolSpec { name: name.into(), description: description.into(), schema: schema.into() }
}

/// Only what helps a model to call the tool, since every byte is sent with every request: no titles, formats, bounds or
/// defaults, and no null, which `required` says already.
fn lean(schema: &Value) -> Map<String, Value> {
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties = properties.map(|(name, inner)| (name.clone(), Value::from(lean(inner))));
    let description = schema["description"].as_str().map(|text| text.replace('\n', " ").into());
    [
        ("type", Some(kind.clone())),
        ("enum", schema.get("enum").cloned()),
        ("items", schema.get("items").map(|items| lean(items).into())),
        ("properties", (kind == "object").then(|| properties.collect())),
        ("required", schema.get("required").cloned()),
        ("description", description),
    ]
    .into_iter()
    .filter_map(|(key, value)| Some((key.into(), value?)))
    .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// For readers of the code.
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Args {
        title: String,
        /// How many,
        /// at most
        limit: Option<u32>,
        #[serde(default)]
        parts: Vec<NoArgs>,
    }

    #[test]
    fn a_schema_has_only_types_descriptions_and_what_is_required() {
        let properties = json!({
            "title": {"type": "string"},
            "limit": {"type": "integer", "description": "How many, at most"},
            "parts": {"type": "array", "items": {"type": "object", "properties": {}}},
        });
        assert_eq!(
            spec::<Args>("name", "words").schema,
            json!({"type": "object", "properties": properties, "required": ["title"]})
        );
    }
}
