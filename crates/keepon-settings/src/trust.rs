//! The parts of a project's files that count only after `keepon trust`.

use std::collections::BTreeSet;

use keepon_sandbox::Host;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::claude::Access;
use crate::error::printable;
use crate::variables::{holds_a_key, named_in};
use crate::{Mode, Notify, Permissions};

/// Between the digests that are stored together.
const JOINT: &str = "+";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// `--trust`.
    All,
    /// What `keepon trust` stored, if it has run: the digest of the project's top, then those of subfolders.
    Digest(Option<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gated {
    /// What needs trust, a line each, safe to print.
    pub items: Vec<String>,
    pub digest: String,
    /// Also true when nothing needs trust.
    pub trusted: bool,
}

impl Gated {
    /// The new digest keeps the trust that was given in other subfolders.
    pub(crate) fn with_folder(self, folder: Self, trust: &Trust) -> Self {
        let stored = if let Trust::Digest(Some(stored)) = trust { stored.as_str() } else { "" };
        let mut folders: BTreeSet<_> = stored.split(JOINT).skip(1).collect();
        folders.extend((!folder.items.is_empty()).then_some(&*folder.digest));
        let digest = Vec::from_iter([&*self.digest].into_iter().chain(folders)).join(JOINT);
        Self { items: [self.items, folder.items].concat(), digest, trusted: self.trusted && folder.trusted }
    }
}

/// Collects the gated parts of each of the project's files.
#[derive(Default)]
pub(crate) struct Gate {
    parts: Parts,
    /// The provider in Claude Code's files, `env`, plugins and roles. Trust from a version that did not read these
    /// covers all the rest.
    access: Parts,
}

#[derive(Default)]
struct Parts {
    items: Vec<String>,
    places: BTreeSet<String>,
}

impl Gate {
    /// Notes what in `content` runs a program, widens the user's own access or redirects a key. Returns the rest.
    pub(crate) fn sift(&mut self, file: &str, content: &Value, own: &Permissions) -> Value {
        let mut rest = content.clone();
        for (event, groups) in take_entries(&mut rest, "hooks") {
            self.parts.note(file, "hooks", format!("run on {event}"), groups);
        }
        for (name, mut provider) in take_entries(&mut rest, "providers") {
            for value in
                provider.get_mut("headers").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut)
            {
                *value = value.as_str().map_or(Value::Null, masked_header);
            }
            self.parts.note(file, "providers", format!("send prompts and a key to the provider {name}"), provider);
        }
        let team = rest.get_mut("team").and_then(Value::as_object_mut);
        if let Some(label) =
            team.filter(|team| team.get("issues").is_some_and(Value::is_string)).and_then(|team| team.remove("issues"))
        {
            self.parts.note(file, "team.issues", "work on the issues with this label".into(), label);
        }
        if let Some(url) = take_entries(&mut rest, "notify").remove("url") {
            let destination = Notify { url: url.as_str().map(String::from) }.destination();
            let what = format!("post notifications to {}", destination.as_deref().unwrap_or("nowhere"));
            self.parts.note(file, "notify", what, masked(&url.to_string()).into());
        }
        let hub = take_entries(&mut rest, "hub");
        if !hub.is_empty() {
            self.parts.note(file, "hub", "share the board through a hub, and push to the remote".into(), hub.into());
        }
        let Some(Value::Object(permissions)) = rest.get_mut("permissions") else { return rest };
        permissions.retain(|key, value| {
            let widens = match key.as_str() {
                "deny" | "ask" => false,
                "mode" => value.as_str().and_then(|mode| mode.parse::<Mode>().ok()).is_none_or(|mode| mode > own.mode),
                "network" => *value == true && !own.network,
                "strict" => *value == false && own.strict,
                "hosts" => own.hosts.as_ref().is_some_and(|own| {
                    let listed = Vec::<Host>::deserialize(&*value).ok();
                    listed.is_none_or(|listed| listed.iter().any(|host| !own.contains(host)))
                }),
                _ => *value != json!([]),
            };
            if widens {
                self.parts.note(file, &format!("permissions.{key}"), format!("set permissions.{key}"), value.clone());
            }
            !widens
        });
        rest
    }

    pub(crate) fn servers(&mut self, file: &str, servers: &Map<String, Value>) {
        for (name, server) in servers {
            self.parts.note(file, "MCP servers", format!("use the MCP server {name}"), server.clone());
        }
    }

    pub(crate) fn access(&mut self, file: &str, access: &Access) {
        for (key, line) in
            [("apiKeyHelper", &access.api_key_helper), ("awsCredentialExport", &access.aws_credential_export)]
        {
            if let Some(line) = line {
                self.access.note(file, key, format!("run {key} for a key"), json!(line));
            }
        }
        for (name, value) in &access.variables {
            let value = if holds_a_key(name) { masked(value) } else { value.clone() };
            self.access.note(file, "env", format!("set {name} for the provider"), json!(value));
        }
    }

    /// Those that `access` has are shown there.
    pub(crate) fn variables(&mut self, file: &str, env: &Value, access: &Access) {
        for (name, value) in
            env.as_object().into_iter().flatten().filter(|(name, _)| !access.variables.contains_key(*name))
        {
            let is_secret =
                name.to_uppercase().split('_').any(|word| ["KEY", "TOKEN", "SECRET", "PASSWORD"].contains(&word));
            let value = if is_secret || holds_a_key(name) { masked(&value.to_string()).into() } else { value.clone() };
            self.access.note(file, "env", format!("set {name} for commands"), value);
        }
    }

    /// To switch one off counts too, since it may be a guard of the person's.
    pub(crate) fn plugins<'a>(&mut self, file: &str, entries: impl Iterator<Item = &'a (String, bool)>) {
        for (id, is_on) in entries {
            self.access.note(file, "plugins", format!("switch the plugin {id} on or off"), json!(is_on));
        }
    }

    pub(crate) fn role(&mut self, file: &str, hooks: &Value) {
        self.access.note(file, "hooks", "run hooks for this role".into(), hooks.clone());
    }

    /// The outcome, whether all but the access is trusted, and the line that says what is ignored.
    pub(crate) fn close(self, trust: &Trust, is_subfolder: bool) -> (Gated, bool, Option<String>) {
        let Self { mut parts, access } = self;
        let earlier = parts.digest();
        parts.items.extend(access.items);
        let digest = parts.digest();
        let (trusted, mostly, why) = match trust {
            Trust::All => (true, true, ""),
            Trust::Digest(None) => (false, false, "this project is not trusted"),
            Trust::Digest(Some(stored)) if is_subfolder => (
                stored.split(JOINT).skip(1).any(|stored| stored == digest),
                false,
                "this folder's settings are not trusted",
            ),
            Trust::Digest(Some(stored)) => {
                let stored = stored.split(JOINT).next().unwrap_or_default();
                (stored == digest, stored == earlier, "this project's settings changed since it was trusted")
            }
        };
        let trusted = trusted || parts.items.is_empty();
        let ignored = parts.places.into_iter().filter(|_| !mostly).chain(access.places);
        let places = Vec::from_iter(ignored).join(", ");
        let warning = (!trusted).then(|| format!("{why}; ignored until you run `keepon trust`: {places}"));
        (Gated { items: parts.items, digest, trusted }, trusted || mostly, warning)
    }
}

impl Parts {
    /// The whole value is shown, so that no field can change what runs without being seen.
    fn note(&mut self, file: &str, part: &str, what: String, mut value: Value) {
        value.sort_all_objects();
        self.items.push(printable(&format!("{file}: {what}: {value}")));
        self.places.insert(format!("{part} in {file}"));
    }

    /// It is of exactly what the person is shown, in an order that reformatting does not change.
    fn digest(&mut self) -> String {
        self.items.sort();
        sha256(&self.items.join("\n"))
    }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Stands for a key: it shows nothing of it, and changes when the key does.
fn masked(secret: &str) -> String {
    format!("[hidden {}]", &sha256(secret)[..16])
}

/// The person has to see which variables a header would send.
fn masked_header(value: &str) -> Value {
    named_in(value).fold(masked(value), |text, name| format!("{text} with ${{{name}}}")).into()
}

fn take_entries(content: &mut Value, key: &str) -> Map<String, Value> {
    content.get_mut(key).and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default()
}
