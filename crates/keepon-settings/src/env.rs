//! A snapshot of the environment, and the folders that follow from it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::{Error, variables};

/// It has no `Debug`, since it holds keys.
#[derive(Clone, Default)]
pub struct Env(BTreeMap<OsString, OsString>);

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Env {
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    /// The value, trimmed. An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<&str> {
        Some(self.0.get(OsStr::new(name))?.to_str()?.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_on(&self, switch: &str) -> bool {
        self.get(switch).is_some_and(variables::is_on)
    }

    /// A copy in which these variables win.
    pub fn with(&self, more: &BTreeMap<String, String>) -> Self {
        self.iter().chain(more.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    pub fn home(&self) -> Result<PathBuf, Error> {
        self.absolute("HOME").ok_or(Error::NoHome)
    }

    /// Claude Code's personal folder.
    pub fn claude_dir(&self) -> Result<PathBuf, Error> {
        let Some(given) = self.get("CLAUDE_CONFIG_DIR").map(Path::new) else { return Ok(self.home()?.join(".claude")) };
        match given.strip_prefix("~") {
            Ok(rest) => Ok(self.home()?.join(rest)),
            Err(_) => std::path::absolute(given).map_err(|error| Error::file(given, error)),
        }
    }

    /// The file in which Claude Code keeps MCP servers.
    pub(crate) fn claude_state(&self) -> Result<PathBuf, Error> {
        let folder = if self.get("CLAUDE_CONFIG_DIR").is_some() { self.claude_dir() } else { self.home() };
        Ok(folder?.join(".claude.json"))
    }

    pub fn config_dir(&self) -> Result<PathBuf, Error> {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    pub fn state_dir(&self) -> Result<PathBuf, Error> {
        self.xdg("XDG_STATE_HOME", ".local/state")
    }

    pub fn data_dir(&self) -> Result<PathBuf, Error> {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    fn xdg(&self, variable: &str, under_home: &str) -> Result<PathBuf, Error> {
        let base = match self.absolute(variable) {
            Some(base) => base,
            None => self.home()?.join(under_home),
        };
        Ok(base.join("keepon"))
    }

    /// The XDG specification says to pass over a relative path.
    fn absolute(&self, name: &str) -> Option<PathBuf> {
        self.0.get(OsStr::new(name)).map(PathBuf::from).filter(|path| path.is_absolute())
    }
}
