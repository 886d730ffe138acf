//! Tokens, and what they cost.

use serde::{Deserialize, Serialize};

/// Tokens. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// What a whole request costs, as multiples of the list price, once its prompt is past `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tier {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

impl Price {
    /// Cached tokens with no price of their own cost what other input does.
    pub fn new(input: f64, output: f64, cache_read: Option<f64>, cache_write: Option<f64>) -> Self {
        Self { input, output, cache_read: cache_read.unwrap_or(input), cache_write: cache_write.unwrap_or(input) }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        let [input, output, cache_read, cache_write] =
            [self.input, self.output, self.cache_read, self.cache_write].map(|price| price * factor);
        Self { input, output, cache_read, cache_write }
    }

    /// In US dollars.
    pub(crate) fn of(self, usage: Usage, tier: Option<Tier>) -> f64 {
        let input = usage.input as f64 * self.input
            + usage.cache_read as f64 * self.cache_read
            + usage.cache_write as f64 * self.cache_write;
        let output = usage.output as f64 * self.output;
        match tier.filter(|tier| usage.prompt() > tier.above) {
            Some(tier) => (input * tier.input + output * tier.output) / 1e6,
            None => (input + output) / 1e6,
        }
    }
}
