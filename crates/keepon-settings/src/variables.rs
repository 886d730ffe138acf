//! The environment variables that bear on providers, and which of them are keys.

use keepon_model::BUILTIN_PROVIDERS;

pub(crate) const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// Keys besides each provider's usual one.
const KEYS: &[&str] = &[
    AUTH_TOKEN,
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AZURE_OPENAI_AD_TOKEN",
];

/// A project's own tools often need these, so they count as keys only where Bedrock is in use.
pub(crate) const AWS_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// Claude Code's switches for a cloud, each with keepon's provider for it.
pub(crate) const SWITCHES: &[(&str, Option<&str>)] = &[
    ("CLAUDE_CODE_USE_BEDROCK", Some("bedrock")),
    ("CLAUDE_CODE_USE_MANTLE", Some("bedrock")),
    ("CLAUDE_CODE_USE_VERTEX", Some("vertex")),
    ("CLAUDE_CODE_USE_FOUNDRY", Some("foundry")),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", None),
];

/// How the names begin that keepon takes from the `env` of Claude Code's files.
const OF_CLAUDE: &[&str] = &[
    "ANTHROPIC_",
    "AWS_",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "CLAUDE_CODE_USE_",
    "CLOUD_ML_REGION",
    "GCLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_PROJECT",
    "VERTEX_REGION_",
];

pub(crate) fn builtin_keys() -> impl Iterator<Item = &'static str> {
    BUILTIN_PROVIDERS.iter().filter_map(|provider| provider.api_key_env).chain(KEYS.iter().copied())
}

pub(crate) fn holds_a_key(name: &str) -> bool {
    builtin_keys().chain(AWS_KEYS).any(|key| key == name)
}

pub(crate) fn bears_on_claude(name: &str) -> bool {
    OF_CLAUDE.iter().any(|start| name.starts_with(start))
}

/// A switch's value, as Claude Code reads it.
pub(crate) fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|on| value.trim().eq_ignore_ascii_case(on))
}

/// The names in each `${NAME}` of a text.
pub(crate) fn named_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}
