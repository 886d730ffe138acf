//! One settings file, and how several add up.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::read_checked;
use crate::claude::{Access, Curbs, Leftovers};
use crate::{Error, Settings, claude};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Allow,
    Ask,
    Deny,
}

/// A permission rule that is not parsed yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleText {
    pub kind: RuleKind,
    pub text: String,
    pub file: PathBuf,
    /// What a leading `/` in a path is relative to.
    pub base: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Personal,
    Project,
    /// The subfolder in which the run starts.
    Folder,
    /// An organisation's, which no other file can loosen.
    Managed,
}

/// One file, in the shape of keepon's settings.
pub(crate) struct Layer {
    pub origin: Origin,
    pub file: PathBuf,
    pub base: PathBuf,
    pub content: Value,
    pub curbs: Curbs,
    pub access: Access,
    /// `enabledPlugins`.
    pub plugins: Vec<(String, bool)>,
    pub leftovers: Leftovers,
}

impl Layer {
    pub fn own(origin: Origin, base: &Path, file: PathBuf) -> Result<Self, Error> {
        let (curbs, access, plugins, leftovers) = Default::default();
        Ok(Self { origin, content: read_checked(&file)?, file, base: base.into(), curbs, access, plugins, leftovers })
    }

    pub fn claude(origin: Origin, base: &Path, file: PathBuf) -> Result<Self, Error> {
        let claude::Read { content, curbs, access, plugins, leftovers } = claude::settings(&file)?;
        Ok(Self { origin, file, base: base.into(), content, curbs, access, plugins, leftovers })
    }

    pub fn is_the_projects(&self) -> bool {
        matches!(self.origin, Origin::Project | Origin::Folder)
    }

    pub fn has_key_command(&self) -> bool {
        let mut providers = self.content["providers"].as_object().into_iter().flatten();
        providers.any(|(_, provider)| provider["key_command"].is_string())
            || self.access.api_key_helper.is_some()
            || self.access.aws_credential_export.is_some()
    }

    pub fn rules(&self) -> impl Iterator<Item = RuleText> {
        let lists = [(RuleKind::Allow, "allow"), (RuleKind::Ask, "ask"), (RuleKind::Deny, "deny")];
        lists.into_iter().flat_map(move |(kind, key)| {
            let texts = self.content["permissions"][key].as_array().into_iter().flatten().filter_map(Value::as_str);
            texts.map(move |text| RuleText {
                kind,
                text: text.into(),
                file: self.file.clone(),
                base: self.base.clone(),
            })
        })
    }
}

pub(crate) fn combine<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Result<Settings, Error> {
    let mut merged = json!({});
    let mut settings = Settings::default();
    for layer in layers {
        merge(&mut merged, &layer.content, false);
        settings = Settings::deserialize(&merged).map_err(|error| Error::file(&layer.file, error))?;
    }
    Ok(settings)
}

/// Objects merge by key. Lists under `permissions` and `hooks` add up, and others are replaced.
fn merge(under: &mut Value, over: &Value, lists_add: bool) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                let lists_add = lists_add || key == "permissions" || key == "hooks";
                merge(under.entry(key).or_insert(Value::Null), value, lists_add);
            }
        }
        (Value::Array(under), Value::Array(over)) if lists_add => under.extend_from_slice(over),
        (under, over) => *under = over.clone(),
    }
}
