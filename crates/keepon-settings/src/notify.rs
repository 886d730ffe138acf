//! `notify`: where notifications are posted. Whoever has that URL can post there, so it is treated as a key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Env;
use crate::address::{check_base_url, check_variable};

/// How a person who is away hears of questions, failures and endings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// An ntfy topic, a Slack webhook or any URL that takes JSON; or `${NAME}`, for the variable that holds it.
    pub url: Option<String>,
}

impl Notify {
    /// The variable that holds the URL, if the file names one.
    pub(crate) fn variable(&self) -> Option<&str> {
        self.url.as_deref()?.trim().strip_prefix("${")?.strip_suffix('}')
    }

    /// The URL, if it stands in the file itself.
    pub(crate) fn written(&self) -> Option<&str> {
        self.url.as_deref().filter(|_| self.variable().is_none()).map(str::trim)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let checked = self.variable().map(check_variable).or(self.written().map(check_base_url));
        checked.unwrap_or(Ok(())).map_err(|problem| format!("`notify.url` {problem}"))
    }

    /// An error says why nothing will be posted, and shows nothing of the URL.
    pub fn url(&self, env: &Env) -> Result<Option<String>, String> {
        let Some(name) = self.variable() else { return Ok(self.written().map(String::from)) };
        let wrong = |problem| format!("nothing is posted: {name}, which `notify.url` names, {problem}");
        let url = env.get(name).ok_or_else(|| wrong("is not set".into()))?;
        check_base_url(url).map(|()| Some(url.into())).map_err(wrong)
    }

    /// What may be shown of where it leads.
    pub fn destination(&self) -> Option<String> {
        match self.variable() {
            Some(name) => Some(format!("the URL in {name}")),
            None => Some(url::Url::parse(self.written()?).ok()?.host_str()?.into()),
        }
    }
}
