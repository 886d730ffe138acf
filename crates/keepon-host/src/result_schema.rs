//! The schema of `--json-schema`: whether it can be used, and where a result does not fit it. Nothing is ever fetched.

use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use keepon_text::shorten;
use serde_json::{Value, json};

const ADDRESS: &str = "file:///schema.json";
const LONGEST_COMPLAINT: usize = 4000;

pub struct ResultSchema {
    compiled: Schemas,
    root: SchemaIndex,
}

impl ResultSchema {
    /// The error is for the person who wrote the schema.
    pub fn new(schema: &Value) -> Result<Self, String> {
        if !schema.is_object() {
            return Err("it must be one JSON object, such as {\"type\": \"object\", \"properties\": {…}}".into());
        }
        if let Some(target) = outside_reference(schema) {
            return Err(refers_to(target));
        }
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        // With no scheme registered it loads nothing, not even a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(ADDRESS, schema.clone()).map_err(in_words)?;
        let root = compiler.compile(ADDRESS, &mut compiled).map_err(in_words)?;
        if let Err(error) = compiled.validate(&json!({}), root) {
            is_no_dead_end(&error)?;
        }
        Ok(Self { compiled, root })
    }

    /// The error is for the model, with a line for each place that is wrong.
    pub fn check(&self, result: &Value) -> Result<(), String> {
        self.compiled.validate(result, self.root).map_err(|error| causes(&error))
    }
}

fn in_words(error: CompileError) -> String {
    match error {
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => refers_to(&url),
        CompileError::ValidationError { src, .. } => format!("it is not a valid JSON Schema:\n{}", causes(&src)),
        other => format!("it is not a valid JSON Schema: {other:#}").replace(ADDRESS, "the schema"),
    }
}

fn refers_to(target: &str) -> String {
    let target = keepon_text::visible(&shorten(target, 400));
    format!(
        "it refers to {target}, and keepon fetches nothing. Copy that part into `$defs`, and write \"#/$defs/NAME\""
    )
}

/// Also one that no result would reach, which the compiler passes over. The parser has bounded the depth.
fn outside_reference(schema: &Value) -> Option<&str> {
    match schema {
        Value::Array(items) => items.iter().find_map(outside_reference),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match (key.as_str(), value) {
            ("$ref" | "$dynamicRef", Value::String(target)) => (!target.starts_with('#')).then_some(target.as_str()),
            ("const" | "enum" | "default" | "examples", _) => None,
            _ => outside_reference(value),
        }),
        _ => None,
    }
}

/// From why an empty object does not fit, tells whether no object ever could.
fn is_no_dead_end(error: &ValidationError) -> Result<(), String> {
    match error.kind {
        ErrorKind::Type { .. } => Err("a result is a tool's arguments, so its `type` must be \"object\". Make it a \
                                       property of one: {\"type\": \"object\", \"properties\": {\"items\": …}}"
            .into()),
        ErrorKind::RefCycle { .. } => Err("a `$ref` in it leads only back to itself".into()),
        ErrorKind::AnyOf | ErrorKind::OneOf(_) => Ok(()),
        _ => error.causes.iter().try_for_each(is_no_dead_end),
    }
}

fn causes(error: &ValidationError) -> String {
    let lines: Vec<_> =
        error.causes.iter().map(|cause| format!("- {cause}").replace("at '':", "at the top:")).collect();
    shorten(&lines.join("\n"), LONGEST_COMPLAINT)
}
