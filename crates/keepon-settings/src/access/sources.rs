//! The settings and variables that every kind of provider takes its address and its key from.

use std::time::Duration;

use keepon_model::{Key, KeyCommand, KeySource, SentAs, is_plain};

use crate::address::check_base_url;
use crate::variables::AUTH_TOKEN;
use crate::{Env, Error, ProviderSettings, Settings};

/// As in Claude Code and Codex.
const KEY_LIFETIME: Duration = Duration::from_secs(300);
const HELPER_LIFETIME: &str = "CLAUDE_CODE_API_KEY_HELPER_TTL_MS";

pub(super) struct Sources<'a> {
    pub settings: &'a Settings,
    pub env: &'a Env,
    pub provider: &'a str,
}

impl Sources<'_> {
    pub fn own(&self) -> Option<&ProviderSettings> {
        self.settings.providers.get(self.provider)
    }

    /// The address in the settings, else the one in `variable`.
    pub fn base_url(&self, variable: Option<&str>) -> Result<Option<String>, Error> {
        let setting = format!("`providers.{}.base_url`", self.provider);
        let own = self.own().and_then(|own| Some((setting.as_str(), own.base_url.as_deref()?)));
        let Some((source, url)) = own.or_else(|| Some((variable?, self.env.get(variable?)?))) else { return Ok(None) };
        check_base_url(url).map_err(|problem| Error::Model(format!("{source} {problem}")))?;
        Ok(Some(url.trim().trim_end_matches('/').into()))
    }

    /// The first of these variables that is set, once it is known to be fit for a host's name.
    pub fn label(&self, variables: &[&str]) -> Result<Option<String>, Error> {
        let Some((name, value)) = variables.iter().find_map(|name| Some((name, self.env.get(name)?))) else {
            return Ok(None);
        };
        match is_label(value) {
            true => Ok(Some(value.into())),
            false => Err(Error::Model(format!("{name} must be a plain name, of letters, digits and -"))),
        }
    }

    /// The key that `key_command` or `api_key_env` gives. `printed` is how the first is sent.
    pub fn own_key(&self, printed: SentAs) -> Result<Option<Key>, Error> {
        let provider = self.provider;
        match self.own().map(|own| (own.key_command.as_deref(), own.api_key_env.as_deref())).unwrap_or_default() {
            (Some(_), Some(_)) => Err(Error::Model(format!(
                "`providers.{provider}` has both `key_command` and `api_key_env`; remove one"
            ))),
            (Some(line), None) => Ok(Some(self.command(&format!("providers.{provider}.key_command"), line, printed))),
            (None, Some(variable)) => {
                let sent_as = if variable == AUTH_TOKEN { SentAs::Bearer } else { SentAs::Usual };
                let key = self.first_token(&[(variable, sent_as)])?;
                key.map(Some).ok_or_else(|| Error::MissingKey { provider: provider.into(), variable: variable.into() })
            }
            (None, None) => Ok(None),
        }
    }

    pub fn first_token(&self, variables: &[(&str, SentAs)]) -> Result<Option<Key>, Error> {
        let Some((name, token, sent_as)) =
            variables.iter().find_map(|&(name, how)| Some((name, self.env.get(name)?, how)))
        else {
            return Ok(None);
        };
        match is_plain(token) {
            true => Ok(Some(Key::token(name, token, sent_as))),
            false => Err(Error::Model(format!("{name} holds a character that no key has; copy the key again"))),
        }
    }

    pub fn api_key_helper(&self) -> Result<Option<Key>, Error> {
        let Some(line) = &self.settings.ambient.api_key_helper else { return Ok(None) };
        let lifetime = self.env.get(HELPER_LIFETIME).map(str::parse).transpose();
        let lifetime =
            lifetime.map_err(|_| Error::Model(format!("{HELPER_LIFETIME} must be a number of milliseconds")))?;
        let command = KeyCommand { lifetime: lifetime.map_or(KEY_LIFETIME, Duration::from_millis), ..self.shell(line) };
        let source = KeySource::Command(command);
        Ok(Some(Key { variable: "apiKeyHelper".into(), source, sent_as: SentAs::UsualAndBearer }))
    }

    /// What a gateway in front of a cloud gets, where the cloud's own credentials are skipped.
    pub fn gateway_key(&self) -> Result<Option<Key>, Error> {
        self.first_token(&[(AUTH_TOKEN, SentAs::Bearer)])?.map_or_else(|| self.api_key_helper(), |key| Ok(Some(key)))
    }

    pub fn command(&self, origin: &str, line: &str, sent_as: SentAs) -> Key {
        Key { variable: origin.into(), source: KeySource::Command(self.shell(line)), sent_as }
    }

    /// A cloud's own tool as the key command, with `env` set for it. `otherwise` says what else would do.
    pub fn tool(&self, line: &str, env: &[(&str, &str)], otherwise: &str) -> Result<Key, Error> {
        let program = line.split(' ').next().unwrap_or_default();
        let mut folders = std::env::split_paths(self.env.get("PATH").unwrap_or_default());
        if !folders.any(|folder| folder.join(program).is_file()) {
            let provider = self.provider;
            return Err(Error::Model(format!(
                "the provider {provider} needs credentials; install `{program}` and sign in with it, or set {otherwise}"
            )));
        }
        // Its variables may hold relative paths.
        let mut command = KeyCommand { folder: None, ..self.shell(line) };
        command.env.extend(env.iter().map(|&(name, value)| (name.into(), value.into())));
        Ok(Key { variable: format!("`{line}`"), source: KeySource::Command(command), sent_as: SentAs::Bearer })
    }

    fn shell(&self, line: &str) -> KeyCommand {
        let ambient = &self.settings.ambient;
        let env = ambient.variables.clone().into_iter().collect();
        KeyCommand { line: line.into(), folder: ambient.folder.clone(), env, lifetime: KEY_LIFETIME }
    }
}

pub(super) fn is_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
