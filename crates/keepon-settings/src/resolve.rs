//! From a model's name to its server, key, limits and price.

use std::collections::BTreeSet;

use keepon_model::{Listing, Model, Price};

use crate::naming::{Named, Naming};
use crate::variables::{AWS_KEYS, builtin_keys, holds_a_key, named_in};
use crate::{Env, Error, ModelSettings, Settings, access};

const LONG_WINDOW: u64 = 1_000_000;

impl Settings {
    /// `name` is `provider/model`, or a bare id or alias. `None` is the default model.
    pub fn resolve(&self, env: &Env, name: Option<&str>) -> Result<Model, Error> {
        let env = &env.with(&self.ambient.variables);
        let Named { provider, api, id: written, long_window } = Naming { settings: self, env }.name(name)?;
        let id = access::local_id(self, env, &provider, &written);
        let own = [&id, &written].iter().find_map(|id| self.models.get(&format!("{provider}/{id}")));
        let listing = match own.and_then(|own| own.same_as.as_deref()) {
            Some(other) => Some(Listing::find(other).ok_or_else(|| {
                Error::Model(format!("`models.{provider}/{id}.same_as` names no model of the built-in table"))
            })?),
            // What runs on this machine has neither the window nor the price of its maker's service.
            None => Listing::find(&id).filter(|_| provider != "ollama"),
        };
        let mut model = access::reach(self, env, (&provider, api), &id, listing)?;
        if long_window && listing.is_none() {
            model.context_window = LONG_WINDOW;
        }
        match own {
            Some(settings) => adjust(model, settings),
            None => Ok(model),
        }
    }

    /// The model that Claude Code's variable gives to subagents.
    pub fn subagent_model(&self, env: &Env) -> Option<String> {
        let env = env.with(&self.ambient.variables);
        env.get("CLAUDE_CODE_SUBAGENT_MODEL").filter(|name| *name != "inherit").map(String::from)
    }

    /// Every variable that may hold a provider's key, or the hub's password.
    pub fn key_variables(&self) -> Vec<String> {
        let own = self.providers.values().flat_map(|provider| {
            provider.headers.values().flat_map(|value| named_in(value)).chain(provider.api_key_env.as_deref())
        });
        let own = own.chain(self.notify.variable());
        let aws = AWS_KEYS.into_iter().filter(|_| self.uses_bedrock());
        let all: BTreeSet<_> = builtin_keys()
            .chain(aws)
            .map(|name| name as &str)
            .chain(own)
            .chain([&*self.hub.url_env])
            .map(String::from)
            .collect();
        all.into_iter().collect()
    }

    /// The keys and header values that stand in the files themselves.
    pub fn written_secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self.providers.values().flat_map(|provider| provider.headers.values());
        let keys = self.ambient.variables.iter().filter(|(name, _)| holds_a_key(name)).map(|(_, value)| value);
        let written = headers.filter(|value| named_in(value).next().is_none()).chain(keys);
        written.map(|secret| secret.trim()).chain(self.notify.written())
    }
}

fn adjust(mut model: Model, settings: &ModelSettings) -> Result<Model, Error> {
    model.context_window = settings.context_window.unwrap_or(model.context_window);
    model.max_output = settings.max_output.unwrap_or(model.max_output);
    model.effort = settings.effort.clone().or(model.effort);
    if let Some(price) = settings.price {
        let known = model.price;
        let Some((input, output)) =
            price.input.or(known.map(|p| p.input)).zip(price.output.or(known.map(|p| p.output)))
        else {
            return Err(Error::Model(format!("`models.{}.price` needs both `input` and `output`", model.name())));
        };
        // The table's cache prices go with the table's input price.
        let known = known.filter(|known| known.input == input);
        let cache_read = price.cache_read.or(known.map(|known| known.cache_read));
        let cache_write = price.cache_write.or(known.map(|known| known.cache_write));
        model.price = Some(Price::new(input, output, cache_read, cache_write));
    }
    Ok(model)
}
