//! How a provider is reached: its address, its key and its headers.

mod aws;
mod azure;
mod google;
mod headers;
mod sources;

use keepon_model::{Api, Key, Listing, Model, Route, SentAs, builtin_provider};

use self::sources::Sources;
use crate::variables::AUTH_TOKEN;
use crate::{Env, Error, ProviderSettings, Settings};

/// The built-in names that people gave to providers of their own before these were built in.
pub(crate) const LATECOMERS: [&str; 5] = ["gemini", "azure", "foundry", "vertex", "bedrock"];

/// Whether the settings describe this provider in full, so that nothing built in applies.
pub(crate) fn is_own(settings: &Settings, provider: &str) -> bool {
    let is_whole = |own: &ProviderSettings| own.api.is_some() && own.base_url.is_some();
    builtin_provider(provider).is_none()
        || LATECOMERS.contains(&provider) && settings.providers.get(provider).is_some_and(is_whole)
}

/// Whether a key is at hand, with no cloud's tool to ask for one.
pub(crate) fn has_key(settings: &Settings, env: &Env, provider: &str) -> bool {
    let sources = Sources { settings, env, provider };
    !matches!(plain_key(&sources), Ok(None) | Err(Error::MissingKey { .. }))
}

/// A model of which only the way to it is known. `listing` is its row in the table.
pub(crate) fn reach(
    settings: &Settings,
    env: &Env,
    (provider, api): (&str, Api),
    id: &str,
    listing: Option<Listing>,
) -> Result<Model, Error> {
    let sources = Sources { settings, env, provider };
    let mut model = Model::new(provider, id, api, "").listed_as(listing);
    model.headers = headers::of(&sources)?;
    match provider {
        _ if is_own(settings, provider) => plain(&sources, &mut model)?,
        "bedrock" => aws::bedrock(&sources, &mut model)?,
        "vertex" => google::vertex(&sources, &mut model)?,
        "foundry" => azure::foundry(&sources, &mut model)?,
        "azure" => azure::openai(&sources, &mut model)?,
        _ => plain(&sources, &mut model)?,
    }
    if model.route != Route::Direct && api != Api::Anthropic {
        let fix = "remove it, or set `base_url` as well to make this a provider of your own";
        return Err(Error::Model(format!("`providers.{provider}.api` must be anthropic; {fix}")));
    }
    Ok(model)
}

/// The id that a provider has for one of its maker's.
pub(crate) fn local_id(settings: &Settings, env: &Env, provider: &str, id: &str) -> String {
    match provider == "bedrock" && !is_own(settings, provider) {
        true => aws::model_id(&Sources { settings, env, provider }, id),
        false => id.into(),
    }
}

fn plain(sources: &Sources, model: &mut Model) -> Result<(), Error> {
    let provider = sources.provider;
    let variable = match provider {
        "anthropic" => Some("ANTHROPIC_BASE_URL"),
        "openai" => Some("OPENAI_BASE_URL"),
        _ => None,
    };
    let builtin = builtin_provider(provider).and_then(|builtin| builtin.base_url).map(String::from);
    let missing = || Error::Model(format!("set `providers.{provider}.base_url` to the server's address"));
    model.base_url = sources.base_url(variable)?.or(builtin).ok_or_else(missing)?;
    model.key = plain_key(sources)?;
    Ok(())
}

fn plain_key(sources: &Sources) -> Result<Option<Key>, Error> {
    let provider = sources.provider;
    if let Some(key) = sources.own_key(SentAs::UsualAndBearer)? {
        return Ok(Some(key));
    }
    let usual = builtin_provider(provider).filter(|_| !is_own(sources.settings, provider));
    let Some(variable) = usual.and_then(|builtin| builtin.api_key_env) else { return Ok(None) };
    let key = match provider {
        "anthropic" => {
            let key = sources.first_token(&[(AUTH_TOKEN, SentAs::Bearer), (variable, SentAs::Usual)])?;
            key.map_or_else(|| sources.api_key_helper(), |key| Ok(Some(key)))?
        }
        _ => sources.first_token(&[(variable, SentAs::Usual)])?,
    };
    key.map(Some).ok_or_else(|| Error::MissingKey { provider: provider.into(), variable: variable.into() })
}
