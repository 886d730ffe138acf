//! The four permission modes.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

// The order matters: a lesser mode is a stricter one.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Plan,
    Ask,
    #[default]
    Auto,
    Bypass,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Plan, Self::Ask, Self::Auto, Self::Bypass];

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Plan => "only reads; all else is refused",
            Self::Ask => "asks before edits and commands",
            Self::Auto => "edits, and runs commands in a sandbox; risky ones ask",
            Self::Bypass => "runs everything that your rules do not name, without a sandbox",
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|mode| mode.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("{text:?} is not a mode; use plan, ask, auto or bypass"))
    }
}
