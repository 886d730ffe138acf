//! Where a server wants a request to differ from the plain form of its API: one row each, beside its source.

use reqwest::Url;

use crate::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Chat: the budget goes in `max_completion_tokens`.
    CompletionTokens,
    /// Chat: the budget goes in `max_tokens` after all.
    NoCompletionTokens,
    /// Chat: `prompt_cache_key` is known.
    CacheKey,
    NoCacheKey,
    NoStreamOptions,
    /// Chat: the effort goes in a `reasoning` object.
    NestedEffort,
    /// Chat: each reply goes back with `reasoning_content`, even an empty one.
    ReasoningAlways,
    /// Chat: the first call of each reply needs a signature, or the placeholder for one.
    SignedCalls,
    /// One `cache_control` for the whole request, and none on its parts.
    WholeCacheMark,
    NoCacheMarks,
    /// Messages: arguments stream as they are written. Else a long file looks like a stall.
    EagerInput,
    NoEagerInput,
    /// Messages: `is_error` is not read, so a result has to say so.
    WordedErrors,
    NoAdaptiveThinking,
    /// Responses: the system prompt is a developer message, and not `instructions`.
    DeveloperMessage,
    NoEncryptedReasoning,
    NoSummaries,
}

/// Whom a row is about.
enum Who {
    /// A provider of this name, or one whose address is in one of these domains.
    Seller(&'static str, &'static [&'static str]),
    /// Any server at this address.
    Host(&'static str),
    /// The models whose ids begin so, wherever they are served.
    Family(&'static str),
    Both(&'static Who, &'static Who),
}

const OPENAI: Who = Who::Seller("openai", &["openai.com"]);
const AZURE: Who = Who::Seller("azure", &["openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com"]);
const OPENROUTER: Who = Who::Seller("openrouter", &["openrouter.ai"]);
const DEEPSEEK: Who = Who::Seller("deepseek", &["deepseek.com"]);
const KIMI: Who = Who::Seller("kimi", &["moonshot.ai", "moonshot.cn", "kimi.com"]);
const GEMINI: Who = Who::Seller("gemini", &["generativelanguage.googleapis.com"]);
const GPT_5: Who = Who::Family("gpt-5");
const GPT_6: Who = Who::Family("gpt-6");

const KNOWN: &[(Quirk, &[Who])] = &[
    // openai-python, types/chat/completion_create_params.py
    (Quirk::CompletionTokens, &[OPENAI, AZURE, GPT_5, GPT_6]),
    (Quirk::CacheKey, &[OPENAI, AZURE, GPT_5, GPT_6]),
    // developers.openai.com/api/docs/guides/latest-model: `instructions` comes after `input`, and is never cached.
    (Quirk::DeveloperMessage, &[OPENAI, AZURE, GPT_6]),
    // The models from before reasoning refuse `include`.
    (Quirk::NoEncryptedReasoning, &[Who::Family("gpt-4"), Who::Family("gpt-3")]),
    // openrouter.ai/docs: reasoning tokens, and prompt caching. Claude caches only what is marked.
    (Quirk::NestedEffort, &[OPENROUTER]),
    (Quirk::WholeCacheMark, &[Who::Both(&OPENROUTER, &Who::Family("anthropic/"))]),
    // api-docs.deepseek.com/guides/thinking_mode and /guides/anthropic_api
    (Quirk::ReasoningAlways, &[DEEPSEEK, Who::Family("deepseek-")]),
    (Quirk::WordedErrors, &[DEEPSEEK]),
    // Other clients report that Kimi honours no other mark.
    (Quirk::WholeCacheMark, &[KIMI, Who::Seller("moonshot", &[])]),
    // ai.google.dev/gemini-api/docs/thought-signatures
    (Quirk::SignedCalls, &[GEMINI, Who::Family("gemini-")]),
    // anthropic-sdk-python, types/tool_param.py. Gateways may not know the field.
    (Quirk::EagerInput, &[Who::Host("api.anthropic.com")]),
];

/// What a refusal teaches: a phrase of the first list together with one of the second. All in lower case.
const LESSONS: &[(Quirk, &[&str], &[&str])] = &[
    (Quirk::CompletionTokens, &["use 'max_completion_tokens'", "use max_completion_tokens"], &["instead"]),
    (Quirk::NoCompletionTokens, &["max_completion_tokens"], UNKNOWN),
    (Quirk::NoCacheKey, &["prompt_cache_key"], UNKNOWN),
    (Quirk::NoStreamOptions, &["stream_options"], UNKNOWN),
    (Quirk::NoEagerInput, &["eager_input_streaming"], UNKNOWN),
    (Quirk::NoCacheMarks, &["cache_control"], UNKNOWN),
    (Quirk::NoAdaptiveThinking, &["adaptive", "thinking.display"], UNKNOWN),
    (Quirk::NoEncryptedReasoning, &["encrypted content is", "reasoning.encrypted_content", "'include'"], UNKNOWN),
    (Quirk::NoSummaries, &["reasoning.summary"], UNKNOWN),
    // OpenAI's words to an organisation that is not verified.
    (Quirk::NoSummaries, &["reasoning summaries"], &["verif"]),
    (Quirk::SignedCalls, &["thought_signature"], &["missing"]),
    (Quirk::ReasoningAlways, &["reasoning_content"], &["must be passed back", "is missing"]),
];

/// How servers say that they do not take a field.
const UNKNOWN: &[&str] = &[
    "unknown",
    "unrecognized",
    "unexpected",
    "unsupported",
    "not support",
    "not permitted",
    "not allowed",
    "does not match any",
    "cannot find field",
];

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct Quirks(u32);

impl Quirks {
    pub fn of(model: &Model) -> Self {
        let url = Url::parse(&model.base_url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        // A deployment's name says nothing of the model, and a router's moving names begin with a tilde.
        let ids = [model.id.trim_start_matches('~'), model.listing.map_or("", |listing| listing.id)];
        let rows = KNOWN.iter().filter(|(_, who)| who.iter().any(|who| who.is(&model.provider, host, ids)));
        rows.fold(Self::default(), |quirks, (quirk, _)| quirks.and(*quirk))
    }

    pub fn and(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u32)
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & 1 << quirk as u32 != 0
    }
}

impl Who {
    fn is(&self, provider: &str, host: &str, ids: [&str; 2]) -> bool {
        let within = |domain: &&str| host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
        match self {
            Self::Seller(name, domains) => provider == *name || domains.iter().any(within),
            Self::Host(name) => host == *name,
            Self::Family(start) => ids.iter().any(|id| id.starts_with(start)),
            Self::Both(one, other) => one.is(provider, host, ids) && other.is(provider, host, ids),
        }
    }
}

/// The change that a refusal asks for. `text` is in lower case.
pub(crate) fn lesson(text: &str) -> Option<Quirk> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    LESSONS.iter().find(|(_, field, verdict)| says(field) && says(verdict)).map(|(quirk, ..)| *quirk)
}
