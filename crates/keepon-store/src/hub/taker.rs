//! Which tasks a teammate can take, as other machines are told.

use serde::{Deserialize, Serialize};

/// What a free teammate can take.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Taker {
    Anything,
    With(Vec<String>),
}

impl Taker {
    pub fn fits(&self, needs: &[String]) -> bool {
        let Self::With(capabilities) = self else { return true };
        needs.iter().all(|need| capabilities.iter().any(|own| own.trim().eq_ignore_ascii_case(need)))
    }
}
