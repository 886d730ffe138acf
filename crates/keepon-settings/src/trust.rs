//! The parts of a project's files that count only after `keepon trust`.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::error::printable;
use crate::{Mode, Permissions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// `--trust`.
    All,
    /// What `keepon trust` stored, if it has run.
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

/// Collects the gated parts of each of the project's files.
#[derive(Default)]
pub(crate) struct Gate {
    items: Vec<String>,
    places: BTreeSet<String>,
}

impl Gate {
    /// Notes what in `content` runs a program, widens the user's own access or redirects a key. Returns the rest.
    pub(crate) fn sift(&mut self, file: &str, content: &Value, own: &Permissions) -> Value {
        let mut rest = content.clone();
        for (event, groups) in take_entries(&mut rest, "hooks") {
            self.note(file, "hooks", format!("run on {event}"), groups);
        }
        for (name, provider) in take_entries(&mut rest, "providers") {
            self.note(file, "providers", format!("send prompts and a key to the provider {name}"), provider);
        }
        let Some(Value::Object(permissions)) = rest.get_mut("permissions") else { return rest };
        permissions.retain(|key, value| {
            let widens = match key.as_str() {
                "deny" | "ask" => false,
                "mode" => value.as_str().and_then(|mode| mode.parse::<Mode>().ok()).is_none_or(|mode| mode > own.mode),
                "network" => *value == true && !own.network,
                _ => *value != json!([]),
            };
            if widens {
                self.note(file, &format!("permissions.{key}"), format!("set permissions.{key}"), value.clone());
            }
            !widens
        });
        rest
    }

    pub(crate) fn servers(&mut self, file: &str, servers: &Map<String, Value>) {
        for (name, server) in servers {
            self.note(file, "MCP servers", format!("use the MCP server {name}"), server.clone());
        }
    }

    /// The whole value is shown, so that no field can change what runs without being seen.
    fn note(&mut self, file: &str, part: &str, what: String, mut value: Value) {
        value.sort_all_objects();
        self.items.push(printable(&format!("{file}: {what}: {value}")));
        self.places.insert(format!("{part} in {file}"));
    }

    /// The outcome, and the line that says what is ignored.
    pub(crate) fn close(mut self, trust: &Trust) -> (Gated, Option<String>) {
        // The digest is of exactly what the person is shown, in an order that reformatting does not change.
        self.items.sort();
        let digest: String = Sha256::digest(self.items.join("\n")).iter().map(|byte| format!("{byte:02x}")).collect();
        let (trusted, why) = match trust {
            Trust::All => (true, ""),
            Trust::Digest(None) => (false, "this project is not trusted"),
            Trust::Digest(Some(stored)) => (*stored == digest, "this project's settings changed since it was trusted"),
        };
        let trusted = trusted || self.items.is_empty();
        let places = Vec::from_iter(self.places).join(", ");
        let warning = (!trusted).then(|| format!("{why}; ignored until you run `keepon trust`: {places}"));
        (Gated { items: self.items, digest, trusted }, warning)
    }
}

fn take_entries(content: &mut Value, key: &str) -> Map<String, Value> {
    content.get_mut(key).and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default()
}
