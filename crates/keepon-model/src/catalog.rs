//! The providers and models that keepon knows without being told.

use crate::{Api, Model, Price};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProviderInfo {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub api_key_env: Option<&'static str>,
}

const fn hosted(name: &'static str, api: Api, base_url: &'static str, key: &'static str) -> ProviderInfo {
    ProviderInfo { name, api, base_url, api_key_env: Some(key) }
}

pub const BUILTIN_PROVIDERS: &[ProviderInfo] = &[
    hosted("anthropic", Api::Anthropic, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    hosted("openai", Api::OpenaiResponses, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    hosted("openrouter", Api::OpenaiChat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    hosted("deepseek", Api::OpenaiChat, "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    hosted("kimi", Api::Anthropic, "https://api.moonshot.ai/anthropic", "MOONSHOT_API_KEY"),
    hosted("glm", Api::Anthropic, "https://open.bigmodel.cn/api/anthropic", "GLM_API_KEY"),
    ProviderInfo { name: "ollama", api: Api::OpenaiChat, base_url: "http://localhost:11434/v1", api_key_env: None },
];

pub fn builtin_provider(name: &str) -> Option<ProviderInfo> {
    BUILTIN_PROVIDERS.iter().copied().find(|provider| provider.name == name)
}

/// The id of the model to use when only the provider is known.
pub fn default_model(provider: &str) -> Option<&'static str> {
    match provider {
        "anthropic" => Some("claude-sonnet-5-6"),
        "openai" => Some("gpt-6.2-sol"),
        "deepseek" => Some("deepseek-v4-pro"),
        _ => None,
    }
}

/// The id behind one of Claude Code's short names. The provider is `anthropic`.
pub fn model_alias(alias: &str) -> Option<&'static str> {
    match alias.to_ascii_lowercase().as_str() {
        "sonnet" => Some("claude-sonnet-5-6"),
        "opus" => Some("claude-opus-5-6"),
        "haiku" => Some("claude-haiku-5-5"),
        "fable" => Some("claude-fable-5-2"),
        _ => None,
    }
}

/// How a model is asked to think.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reasoning {
    /// By effort.
    Adaptive,
    /// By a number of tokens. It rejects an effort.
    Budget,
}

/// What a whole request costs, as multiples of the list price, once its prompt is past `above` tokens.
#[derive(Clone, Copy)]
pub(crate) struct Tier {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

pub(crate) struct Entry {
    id: &'static str,
    window: u64,
    max_output: u32,
    pub price: Price,
    pub tier: Option<Tier>,
    pub reasoning: Reasoning,
}

const fn entry(id: &'static str, window: u64, input: f64, output: f64, cache_read: f64) -> Entry {
    let price = Price { input, output, cache_read, cache_write: input * 1.25 };
    Entry { id, window, max_output: 128_000, price, tier: None, reasoning: Reasoning::Adaptive }
}

const CLAUDE: u64 = 1_000_000;

/// The window is 1,050,000, but input stops at 922,000.
const fn gpt(id: &'static str, input: f64, output: f64, cache_read: f64) -> Entry {
    let tier = Some(Tier { above: 272_000, input: 2.0, output: 1.5 });
    Entry { tier, ..entry(id, 922_000, input, output, cache_read) }
}

/// Where the price of a cache read is in doubt it is a tenth of input, so that a cost limit errs on the safe side.
const MODELS: &[Entry] = &[
    entry("claude-opus-5-6", CLAUDE, 4.0, 20.0, 0.2),
    entry("claude-sonnet-5-6", CLAUDE, 2.0, 10.0, 0.2),
    entry("claude-fable-5-2", CLAUDE, 8.0, 40.0, 0.8),
    entry("claude-opus-5-5", CLAUDE, 4.0, 20.0, 0.2),
    entry("claude-sonnet-5-5", CLAUDE, 2.0, 10.0, 0.2),
    Entry {
        tier: Some(Tier { above: 100_000, input: 5.0, output: 5.0 }),
        ..entry("claude-haiku-5-5", CLAUDE, 0.1, 0.5, 0.01)
    },
    Entry { max_output: 64_000, reasoning: Reasoning::Budget, ..entry("claude-haiku-4-5", 200_000, 1.0, 5.0, 0.1) },
    gpt("gpt-6.3-astra", 8.0, 40.0, 0.4),
    gpt("gpt-6.2-sol", 2.0, 10.0, 0.1),
    gpt("gpt-6.1-terra", 1.0, 5.0, 0.05),
    gpt("gpt-6-luna", 0.1, 0.5, 0.01),
];

/// Also finds a dated snapshot (`claude-haiku-4-5-20251001`) and a router's name (`anthropic/claude-opus-5.6`).
pub(crate) fn lookup(id: &str) -> Option<&'static Entry> {
    let id = id.rsplit('/').next()?;
    let id = if id.starts_with("claude-") { id.replace('.', "-") } else { id.to_owned() };
    let is_date = |rest: &str| rest.starts_with("-20") && rest.bytes().all(|b| b == b'-' || b.is_ascii_digit());
    MODELS.iter().find(|entry| id.strip_prefix(entry.id).is_some_and(|rest| rest.is_empty() || is_date(rest)))
}

impl Model {
    /// A model with the window, output and price of the built-in table, if it is in there.
    pub fn known(provider: &str, id: &str, api: Api, base_url: &str) -> Self {
        let model = Self::new(provider, id, api, base_url);
        match lookup(id) {
            Some(entry) => {
                Self { context_window: entry.window, max_output: entry.max_output, price: Some(entry.price), ..model }
            }
            None => model,
        }
    }
}
