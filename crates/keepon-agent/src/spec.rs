//! A tool's description for the model, made from the type that its arguments are read into.

use keepon_model::ToolSpec;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

#[derive(JsonSchema)]
#[schemars(extend("properties" = {}))]
pub struct NoArgs {}

/// The doc comment of a field of `Args` is its description, and so the model reads it.
pub fn spec<Args: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = Args::json_schema(&mut generator);
    schema.remove("description");
    let mut schema = schema.to_value();
    make_lean(&mut schema);
    ToolSpec { name: name.into(), description: description.into(), schema }
}

/// Keeps only what helps a model to call the tool, since every byte is sent with every request: no titles, formats,
/// bounds or defaults, and no null, which `required` says already.
fn make_lean(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.retain(|key, value| {
        match (key.as_str(), &mut *value) {
            ("type", Value::Array(kinds)) => *value = kinds.first().cloned().unwrap_or_default(),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(make_lean),
            ("items", items) => make_lean(items),
            (other, _) => return matches!(other, "type" | "enum" | "required"),
        }
        value != ""
    });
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
