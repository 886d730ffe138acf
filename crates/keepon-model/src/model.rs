//! A model as keepon uses it: where it is served, how much it takes, and what it costs.

use serde::{Deserialize, Serialize};

use crate::{Usage, catalog};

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

impl Price {
    /// Cached tokens with no price of their own cost what other input does.
    pub fn new(input: f64, output: f64, cache_read: Option<f64>, cache_write: Option<f64>) -> Self {
        Self { input, output, cache_read: cache_read.unwrap_or(input), cache_write: cache_write.unwrap_or(input) }
    }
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
        let input = usage.input as f64 * price.input
            + usage.cache_read as f64 * price.cache_read
            + usage.cache_write as f64 * price.cache_write;
        let output = usage.output as f64 * price.output;
        // A price that the user set is flat: the tiers belong to the list price.
        let tier = catalog::lookup(&self.id).filter(|entry| entry.price == price).and_then(|entry| entry.tier);
        match tier.filter(|tier| usage.prompt() > tier.above) {
            Some(tier) => (input * tier.input + output * tier.output) / 1e6,
            None => (input + output) / 1e6,
        }
    }
}
