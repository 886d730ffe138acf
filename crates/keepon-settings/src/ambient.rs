//! What bears on providers, and comes from Claude Code's files or from the flags.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// Its `Debug` shows nothing, since it may hold keys.
#[derive(Clone, Default, PartialEq)]
pub struct Ambient {
    /// From Claude Code's `env`. As there, they win over the environment.
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) api_key_helper: Option<String>,
    pub(crate) aws_credential_export: Option<String>,
    /// Where key commands run.
    pub(crate) folder: Option<PathBuf>,
    /// A project's file chooses a cloud, and is not trusted yet.
    pub(crate) cloud_awaits_trust: bool,
    /// The provider that `--model` names.
    pub(crate) flagged: Option<String>,
    /// A variable chooses Bedrock.
    pub(crate) bedrock_is_on: bool,
}

impl fmt::Debug for Ambient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ambient")
    }
}
