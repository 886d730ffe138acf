//! A model as keepon uses it: where it is served, how much it takes, and what it costs.

use serde::{Deserialize, Serialize};

use crate::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
}

/// A provider's key. It has no `Display`, and its `Debug` hides the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// The environment variable that it came from.
    pub variable: String,
    pub secret: String,
    /// Send it as `Authorization: Bearer`, even on the Messages API.
    pub bearer: bool,
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Key(${})", self.variable)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub provider: String,
    /// The name that goes on the wire.
    pub id: String,
    pub api: Api,
    pub base_url: String,
    pub key: Option<Key>,
    pub context_window: u64,
    pub max_output: u32,
    pub effort: Option<String>,
    pub price: Option<Price>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Model {
    /// A model that nothing is known of.
    pub fn new(provider: &str, id: &str, api: Api, base_url: &str) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
            api,
            base_url: base_url.into(),
            key: None,
            context_window: 128_000,
            max_output: 64_000,
            effort: None,
            price: None,
        }
    }

    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// In US dollars; zero where no price is known.
    pub fn cost(&self, usage: Usage) -> f64 {
        let Some(price) = self.price else { return 0.0 };
        let millionths = usage.input as f64 * price.input
            + usage.output as f64 * price.output
            + usage.cache_read as f64 * price.cache_read
            + usage.cache_write as f64 * price.cache_write;
        millionths / 1e6
    }
}
