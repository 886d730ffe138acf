//! From what a person calls a model to its provider and its id.

use keepon_model::{Api, BUILTIN_PROVIDERS, Listing, builtin_provider};

use crate::access::{LATECOMERS, has_key, is_own};
use crate::check::nearest;
use crate::variables::SWITCHES;
use crate::{Env, Error, Settings};

const ANTHROPIC: &str = "anthropic";
const CLAUDE_CLOUDS: [&str; 3] = ["bedrock", "vertex", "foundry"];

/// Claude Code's short names, each with the variable that pins it and the id that it has otherwise.
/// From code.claude.com/docs/en/model-config.
const FAMILIES: &[(&str, &str, &str)] = &[
    ("sonnet", "ANTHROPIC_DEFAULT_SONNET_MODEL", "claude-sonnet-5-6"),
    ("opus", "ANTHROPIC_DEFAULT_OPUS_MODEL", "claude-opus-5-6"),
    ("haiku", "ANTHROPIC_DEFAULT_HAIKU_MODEL", "claude-haiku-5-5"),
    ("fable", "ANTHROPIC_DEFAULT_FABLE_MODEL", "claude-fable-5-2"),
];

/// Its names for a choice of family. `opusplan` works with Sonnet, and keepon has one model for a session.
const CHOICES: &[(&str, &str)] = &[("default", "sonnet"), ("opusplan", "sonnet"), ("best", "fable")];

/// Claude Code's mark for the window of a million tokens, which no API takes.
const LONG_WINDOW: &str = "[1m]";

pub(crate) struct Named {
    pub provider: String,
    pub api: Api,
    pub id: String,
    pub long_window: bool,
}

pub(crate) struct Naming<'a> {
    pub settings: &'a Settings,
    pub env: &'a Env,
}

impl<'a> Naming<'a> {
    pub fn name(&self, name: Option<&'a str>) -> Result<Named, Error> {
        let (provider, written) = self.split(name.or(self.settings.model.as_deref()).map(str::trim))?;
        if written.is_empty() {
            return Err(Error::Model(format!("the model's name is empty; write {provider}/MODEL")));
        }
        let api = self.api(provider)?;
        let meant = if api == Api::Anthropic { self.unalias(provider, written) } else { written };
        let id = if api == Api::Anthropic { unmarked(meant) } else { meant };
        let long_window = api == Api::Anthropic && [written, meant].iter().any(|name| unmarked(name) != *name);
        Ok(Named { provider: provider.into(), api, id: id.into(), long_window })
    }

    fn split(&self, name: Option<&'a str>) -> Result<(&'a str, &'a str), Error> {
        let Some(name) = name else {
            let provider = self.default_provider()?;
            let id = match is_claudes(provider) {
                true => self.env.get("ANTHROPIC_MODEL").or(Some("default")),
                false => builtin_provider(provider).and_then(|builtin| builtin.default_model),
            };
            let no_default = || Error::Model(format!("{provider} has no default model; pass --model {provider}/MODEL"));
            return Ok((provider, id.ok_or_else(no_default)?));
        };
        Ok(match with_provider(name) {
            Some(parts) => parts,
            None => (self.provider_of(unmarked(name))?, name),
        })
    }

    /// The provider for a name that gives none.
    fn provider_of(&self, name: &str) -> Result<&'a str, Error> {
        let maker = if family(name).is_some() { Some(ANTHROPIC) } else { Listing::find(name).map(|row| row.maker) };
        let flagged = self.settings.ambient.flagged.as_deref().filter(|provider| CLAUDE_CLOUDS.contains(provider));
        match (maker, flagged, self.set_model()) {
            (Some(ANTHROPIC), Some(cloud), _) => Ok(cloud),
            // Other vendors speak Anthropic's API too, and know none of its models.
            (_, _, Some((provider, id))) if family(name).is_some() && !self.serves_claude(provider, id)? => {
                Ok(self.cloud()?.unwrap_or(ANTHROPIC))
            }
            (_, _, Some((provider, _))) => Ok(provider),
            (Some(ANTHROPIC), ..) => match self.cloud()? {
                Some(cloud) => Ok(cloud),
                None if family(name).is_some() => self.default_provider().and(Ok(ANTHROPIC)),
                None => self.default_provider(),
            },
            (Some(maker), ..) if has_key(self.settings, self.env, maker) => Ok(maker),
            _ => self.default_provider(),
        }
    }

    /// The provider and the id in the `model` setting.
    fn set_model(&self) -> Option<(&'a str, &'a str)> {
        with_provider(self.settings.model.as_deref()?.trim())
    }

    fn serves_claude(&self, provider: &str, id: &str) -> Result<bool, Error> {
        let is_claude = id.to_lowercase().contains("claude") || family(unmarked(id)).is_some();
        Ok(self.api(provider)? == Api::Anthropic && (is_claude || CLAUDE_CLOUDS.contains(&provider)))
    }

    /// The cloud that Claude Code's variables choose. While there is one, nothing goes to Anthropic unless named so.
    fn cloud(&self) -> Result<Option<&'static str>, Error> {
        match SWITCHES.iter().find(|(switch, _)| self.env.is_on(switch)) {
            Some((_, Some(cloud))) => Ok(Some(cloud)),
            Some((switch, None)) => Err(Error::Model(format!(
                "{switch} chooses a service that is not built in; add it under `providers`, and name it in `model`"
            ))),
            None if self.settings.ambient.cloud_awaits_trust => Err(Error::Model(
                "this project's Claude Code settings choose a cloud; run `keepon trust`, or name a provider in --model"
                    .into(),
            )),
            None => Ok(None),
        }
    }

    fn default_provider(&self) -> Result<&'a str, Error> {
        if let Some((provider, _)) = self.set_model() {
            return Ok(provider);
        }
        // A key that is set for another tool's sake must not take the place of the person's own provider.
        let is_late = |provider: &&str| LATECOMERS.contains(provider) && !is_own(self.settings, provider);
        let in_order = self.providers().filter(|name| !is_late(name)).chain(self.providers().filter(is_late));
        let mut with_keys = in_order.filter(|provider| has_key(self.settings, self.env, provider));
        self.cloud()?.or_else(|| with_keys.next()).ok_or(Error::NoKey)
    }

    fn unalias(&self, provider: &str, written: &'a str) -> &'a str {
        let is_default = unmarked(written).eq_ignore_ascii_case("default");
        if !is_claudes(provider) {
            return family(unmarked(written)).map_or(written, |(_, id)| id);
        }
        let name = self.env.get("ANTHROPIC_DEFAULT_MODEL").filter(|_| is_default).unwrap_or(written);
        let choice = CHOICES.iter().find(|(choice, _)| unmarked(name).eq_ignore_ascii_case(choice));
        let family = family(choice.map_or(unmarked(name), |(_, family)| family));
        family.map_or(name, |(variable, id)| self.env.get(variable).unwrap_or(id))
    }

    fn providers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        BUILTIN_PROVIDERS.iter().map(|provider| provider.name).chain(self.settings.providers.keys().map(String::as_str))
    }

    fn api(&self, provider: &str) -> Result<Api, Error> {
        let own = self.settings.providers.get(provider);
        own.and_then(|own| own.api).or(builtin_provider(provider).map(|builtin| builtin.api)).ok_or_else(|| {
            Error::Model(match own {
                Some(_) => format!("set `providers.{provider}.api` to anthropic, openai-chat or openai-responses"),
                None => format!(
                    "unknown provider {provider:?}; the nearest is {}. Write the model as PROVIDER/MODEL, and add a \
                     provider of your own under `providers` (in a project's file it needs `keepon trust`)",
                    nearest(provider, self.providers())
                ),
            })
        })
    }
}

/// An ARN has slashes of its own.
fn with_provider(name: &str) -> Option<(&str, &str)> {
    name.split_once('/').filter(|_| !name.starts_with("arn:"))
}

/// Whether Claude Code's variables are about this provider.
fn is_claudes(provider: &str) -> bool {
    provider == ANTHROPIC || CLAUDE_CLOUDS.contains(&provider)
}

fn family(name: &str) -> Option<(&'static str, &'static str)> {
    FAMILIES.iter().find(|(family, ..)| name.eq_ignore_ascii_case(family)).map(|&(_, variable, id)| (variable, id))
}

fn unmarked(name: &str) -> &str {
    let split = name.len().checked_sub(LONG_WINDOW.len()).and_then(|at| name.split_at_checked(at));
    split.filter(|(_, mark)| mark.eq_ignore_ascii_case(LONG_WINDOW)).map_or(name, |(rest, _)| rest)
}
