//! What the tools share: whom they are offered to, and ids as arguments.

use keepon_store::{Agent, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A subagent and a reviewer do one job each, and are no part of the team.
pub fn is_member(agent: &Agent) -> bool {
    !matches!(agent.kind, Kind::Subagent | Kind::Reviewer)
}

pub fn leads(agent: &Agent) -> bool {
    matches!(agent.kind, Kind::Lead | Kind::Firing)
}

/// An id, which a model may also write as a number.
#[derive(JsonSchema)]
#[schemars(description = "")]
pub struct Id(pub(super) String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text.trim().into())),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(serde::de::Error::custom("an id is a string")),
        }
    }
}

impl std::ops::Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct IdArgs {
    pub id: Id,
}
