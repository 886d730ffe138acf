//! From a model's name to its server, key, limits and price.

use std::collections::BTreeSet;

use keepon_model::{Api, BUILTIN_PROVIDERS, Key, Model, Price, builtin_provider, default_model, model_alias};

use crate::check::nearest;
use crate::{Env, Error, ModelSettings, Settings};

const ANTHROPIC: &str = "anthropic";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

impl Settings {
    /// `name` is `provider/model`, or an id or alias on the default provider. `None` is the default model.
    pub fn resolve(&self, env: &Env, name: Option<&str>) -> Result<Model, Error> {
        let (provider, id) = self.split(env, name)?;
        if id.is_empty() {
            return Err(Error::Model(format!("the model's name is empty; write {provider}/MODEL")));
        }
        let api = self.api(provider)?;
        let id = model_alias(id).filter(|_| api == Api::Anthropic).unwrap_or(id);
        let mut model = Model::known(provider, id, api, &self.base_url(env, provider)?);
        model.key = self.key(env, provider)?;
        match self.models.get(&model.name()) {
            Some(settings) => adjust(model, settings),
            None => Ok(model),
        }
    }

    /// Every variable that may hold a provider's key.
    pub fn key_variables(&self) -> Vec<String> {
        let builtin = BUILTIN_PROVIDERS.iter().filter_map(|provider| provider.api_key_env);
        let own = self.providers.values().filter_map(|provider| provider.api_key_env.as_deref());
        builtin.chain(own).chain([AUTH_TOKEN]).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    fn split<'a>(&'a self, env: &'a Env, name: Option<&'a str>) -> Result<(&'a str, &'a str), Error> {
        let name = name.or(self.model.as_deref()).map(str::trim);
        if let Some(parts) = name.and_then(|name| name.split_once('/')) {
            return Ok(parts);
        }
        let provider = self.default_provider(env)?;
        match name {
            Some(alias) if model_alias(alias).is_some() && !self.serves_claude(provider)? => Ok((ANTHROPIC, alias)),
            Some(id) => Ok((provider, id)),
            None => {
                let id = env.get("ANTHROPIC_MODEL").filter(|_| provider == ANTHROPIC).or(default_model(provider));
                let no_default =
                    || Error::Model(format!("{provider} has no default model; pass --model {provider}/MODEL"));
                Ok((provider, id.ok_or_else(no_default)?))
            }
        }
    }

    /// Other vendors speak Anthropic's API too, and know none of its models.
    fn serves_claude(&self, provider: &str) -> Result<bool, Error> {
        let id = self.model.as_deref().and_then(|model| Some(model.trim().split_once('/')?.1));
        let is_claude = id.is_some_and(|id| id.to_lowercase().contains("claude") || model_alias(id).is_some());
        Ok(self.api(provider)? == Api::Anthropic && is_claude)
    }

    fn default_provider(&self, env: &Env) -> Result<&str, Error> {
        if let Some((provider, _)) = self.model.as_deref().and_then(|model| model.trim().split_once('/')) {
            return Ok(provider);
        }
        let has_key = |provider: &&str| !matches!(self.key(env, provider), Ok(None) | Err(Error::MissingKey { .. }));
        self.provider_names().find(has_key).ok_or(Error::NoKey)
    }

    fn provider_names(&self) -> impl Iterator<Item = &str> {
        BUILTIN_PROVIDERS.iter().map(|provider| provider.name).chain(self.providers.keys().map(String::as_str))
    }

    fn api(&self, provider: &str) -> Result<Api, Error> {
        let own = self.providers.get(provider);
        own.and_then(|own| own.api).or(builtin_provider(provider).map(|builtin| builtin.api)).ok_or_else(|| {
            Error::Model(match own {
                Some(_) => format!("set `providers.{provider}.api` to anthropic, openai-chat or openai-responses"),
                None => format!(
                    "unknown provider {provider:?}; the nearest is {}. Write the model as PROVIDER/MODEL, and add a \
                     provider of your own under `providers` (in a project's file it needs `keepon trust`)",
                    nearest(provider, self.provider_names())
                ),
            })
        })
    }

    fn base_url(&self, env: &Env, provider: &str) -> Result<String, Error> {
        let key = format!("`providers.{provider}.base_url`");
        let own = self.providers.get(provider).and_then(|own| own.base_url.as_deref());
        let variable = match provider {
            ANTHROPIC => Some("ANTHROPIC_BASE_URL"),
            "openai" => Some("OPENAI_BASE_URL"),
            _ => None,
        };
        let (source, url) = (own.map(|url| (key.as_str(), url)))
            .or_else(|| Some((variable?, env.get(variable?)?)))
            .or_else(|| Some((key.as_str(), builtin_provider(provider)?.base_url)))
            .ok_or_else(|| Error::Model(format!("set {key} to the server's address")))?;
        check_base_url(url).map_err(|problem| Error::Model(format!("{source} {problem}")))?;
        Ok(url.trim().trim_end_matches('/').into())
    }

    fn key(&self, env: &Env, provider: &str) -> Result<Option<Key>, Error> {
        let own = self.providers.get(provider).and_then(|own| own.api_key_env.as_deref());
        let token = (provider == ANTHROPIC && env.get(AUTH_TOKEN).is_some()).then_some(AUTH_TOKEN);
        let Some(variable) = own.or(token).or_else(|| builtin_provider(provider)?.api_key_env) else { return Ok(None) };
        let missing = || Error::MissingKey { provider: provider.into(), variable: variable.into() };
        let secret = env.get(variable).ok_or_else(missing)?;
        if !secret.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            return Err(Error::Model(format!("{variable} holds a character that no key has; copy the key again")));
        }
        Ok(Some(Key { variable: variable.into(), secret: secret.into(), bearer: variable == AUTH_TOKEN }))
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

/// The message leaves the address out, since it may hold a password.
pub(crate) fn check_base_url(text: &str) -> Result<(), String> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err("must begin with https:// or http://".into()),
        Err(error) => Err(format!("is not a valid URL: {error}")),
    }
}

/// The message leaves the text out, since the usual mistake is to write the key itself.
pub(crate) fn check_variable(name: &str) -> Result<(), String> {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { Ok(()) } else { Err("must be the name of a variable, such as MY_API_KEY, and not the key".into()) }
}
