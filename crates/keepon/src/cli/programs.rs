//! The flags by which a program shapes a session: a settings file, more prompt, and the schema of the result.

use std::path::{Path, PathBuf};

use clap::Args;
use keepon_host::ResultSchema;
use keepon_store::Flags;
use serde_json::Value;

use crate::input;

const MAX_SCHEMA_MIB: u64 = 1;

#[derive(Args, Clone, Debug, Default)]
pub struct Additions {
    /// One more settings file. It is trusted, and wins over your own and the project's
    #[arg(long, value_name = "FILE", value_parser = settings)]
    settings: Option<PathBuf>,
    /// Add this to the system prompt of every agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Option<String>,
}

impl Additions {
    pub fn flags(&self) -> Flags {
        Flags {
            settings: self.settings.clone(),
            appended_prompt: self.append_system_prompt.clone(),
            ..Flags::default()
        }
    }
}

/// A session keeps the path, and may go on from another folder.
fn settings(name: &str) -> Result<PathBuf, String> {
    let path = file(name)?;
    match path.metadata().map_err(|cause| format!("cannot read it: {cause}"))?.is_file() {
        true => path.canonicalize().map_err(|cause| format!("cannot read it: {cause}")),
        false => Err("it is not a regular file, which a resumed session could read again".into()),
    }
}

pub(super) fn schema(name: &str) -> Result<Value, String> {
    let text = input::read(file(name)?, MAX_SCHEMA_MIB).map_err(|failure| failure.message)?;
    let schema = serde_json::from_str(&text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    ResultSchema::new(&schema).map(|_| schema)
}

/// Claude Code's flags of these names also take the JSON itself.
fn file(name: &str) -> Result<&Path, String> {
    match name.trim_start() {
        text if text.starts_with('{') => Err("put the JSON in a file, and give its path".into()),
        "" | "-" => Err("give the path of a file".into()),
        _ => Ok(Path::new(name)),
    }
}
