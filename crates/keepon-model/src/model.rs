//! A model as keepon uses it: where it is served, how much it takes, and what it costs.

use serde::{Deserialize, Serialize};

use crate::listing::Thinking;
use crate::{Header, Key, Listing, Price, Secret, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
}

/// How a cloud wraps the Messages API.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Route {
    /// The API as its maker serves it.
    #[default]
    Direct,
    /// Bedrock's runtime: the model is in the path, and the answer is in binary frames.
    Bedrock {
        region: String,
    },
    /// Bedrock's Mantle endpoint, which differs only in its signature.
    Mantle {
        region: String,
    },
    Vertex {
        project: String,
        region: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub provider: String,
    /// The name that goes on the wire.
    pub id: String,
    pub api: Api,
    pub base_url: String,
    pub route: Route,
    pub key: Option<Key>,
    /// A later one replaces an earlier one of its name.
    pub headers: Vec<Header>,
    pub context_window: u64,
    pub max_output: u32,
    pub effort: Option<String>,
    pub price: Option<Price>,
    pub listing: Option<Listing>,
}

impl Model {
    /// A model that nothing is known of.
    pub fn new(provider: &str, id: &str, api: Api, base_url: &str) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
            api,
            base_url: base_url.into(),
            route: Route::Direct,
            key: None,
            headers: Vec::new(),
            context_window: 128_000,
            max_output: 64_000,
            effort: None,
            price: None,
            listing: None,
        }
    }

    /// A model with the window, output and price of the built-in table, if it is in there.
    pub fn known(provider: &str, id: &str, api: Api, base_url: &str) -> Self {
        Self::new(provider, id, api, base_url).listed_as(Listing::find(id))
    }

    pub fn listed_as(self, listing: Option<Listing>) -> Self {
        let Some(Listing { window, max_output, price, .. }) = listing else { return self };
        Self { context_window: window, max_output, price: Some(price), listing, ..self }
    }

    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// In US dollars; zero where no price is known.
    pub fn cost(&self, usage: Usage) -> f64 {
        // A price that the user set is flat: the tiers belong to the list price.
        let tier = self.listing.filter(|listing| Some(listing.price) == self.price).and_then(|listing| listing.tier);
        self.price.map_or(0.0, |price| price.of(usage, tier))
    }

    /// Whether part of its output budget goes on reasoning.
    pub fn thinks(&self) -> bool {
        match &self.effort {
            Some(effort) => effort != "none",
            None => matches!(self.thinking(), Some(Thinking::Own | Thinking::Adaptive)),
        }
    }

    pub(crate) fn thinking(&self) -> Option<Thinking> {
        self.listing.map(|listing| listing.thinking)
    }

    /// All of its key and its headers that must never be shown or stored.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let key = self.key.as_ref().and_then(Key::secret).map(Secret::parts).unwrap_or_default();
        key.into_iter().chain(self.headers.iter().flat_map(Header::secrets))
    }
}
