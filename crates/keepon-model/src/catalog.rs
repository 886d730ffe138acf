//! The providers that keepon knows without being told.

use crate::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProviderInfo {
    pub name: &'static str,
    pub api: Api,
    /// A cloud's address follows from its region or resource.
    pub base_url: Option<&'static str>,
    pub api_key_env: Option<&'static str>,
    /// The id of the model to use when only the provider is known. For Claude, an alias decides that.
    pub default_model: Option<&'static str>,
}

const fn cloud(name: &'static str, api: Api, key: Option<&'static str>) -> ProviderInfo {
    ProviderInfo { name, api, base_url: None, api_key_env: key, default_model: None }
}

const fn hosted(name: &'static str, api: Api, base_url: &'static str, key: &'static str) -> ProviderInfo {
    ProviderInfo { base_url: Some(base_url), ..cloud(name, api, Some(key)) }
}

const fn with(default_model: Option<&'static str>, provider: ProviderInfo) -> ProviderInfo {
    ProviderInfo { default_model, ..provider }
}

pub const BUILTIN_PROVIDERS: &[ProviderInfo] = &[
    hosted("anthropic", Api::Anthropic, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    with(Some("gpt-6.2-sol"), hosted("openai", Api::OpenaiResponses, "https://api.openai.com/v1", "OPENAI_API_KEY")),
    hosted("openrouter", Api::OpenaiChat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    with(Some("deepseek-v4-pro"), hosted("deepseek", Api::OpenaiChat, "https://api.deepseek.com", "DEEPSEEK_API_KEY")),
    hosted("kimi", Api::Anthropic, "https://api.moonshot.ai/anthropic", "MOONSHOT_API_KEY"),
    hosted("glm", Api::Anthropic, "https://open.bigmodel.cn/api/anthropic", "GLM_API_KEY"),
    ProviderInfo { base_url: Some("http://localhost:11434/v1"), ..cloud("ollama", Api::OpenaiChat, None) },
    hosted("gemini", Api::OpenaiChat, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    cloud("azure", Api::OpenaiResponses, Some("AZURE_OPENAI_API_KEY")),
    cloud("foundry", Api::Anthropic, Some("ANTHROPIC_FOUNDRY_API_KEY")),
    cloud("vertex", Api::Anthropic, None),
    cloud("bedrock", Api::Anthropic, Some("AWS_BEARER_TOKEN_BEDROCK")),
];

pub fn builtin_provider(name: &str) -> Option<ProviderInfo> {
    BUILTIN_PROVIDERS.iter().copied().find(|provider| provider.name == name)
}
