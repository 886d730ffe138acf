//! The keys of `hub`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::check_variable;

/// The PostgreSQL server through which several machines share one board.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hub {
    /// The project's name there: letters, digits, `-` and `_`. Without it, there is no hub.
    pub project: Option<String>,
    /// The name of the variable that holds the server's URL.
    pub url_env: String,
    /// What the others call this machine, from when it first joins. By default its host name.
    pub machine: Option<String>,
    /// The tasks of a host that is not heard from for this long go to others.
    #[schemars(range(min = 1, max = 86_400))]
    pub lease_s: f64,
    /// One budget for all machines and all runs, in US dollars.
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub max_cost: Option<f64>,
}

impl Default for Hub {
    fn default() -> Self {
        Self { project: None, url_env: "KEEPON_HUB".into(), machine: None, lease_s: 60.0, max_cost: None }
    }
}

impl Hub {
    /// `hub.max_cost`, where there is a hub.
    pub fn budget(&self) -> Option<f64> {
        self.max_cost.filter(|_| self.project.is_some())
    }

    /// The names become parts of refs and of addresses.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_plain = |name: &String| {
            (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        for (key, name) in [("project", &self.project), ("machine", &self.machine)] {
            if !name.iter().all(is_plain) {
                return Err(format!("`hub.{key}` must have 1 to 64 of the letters a to z, digits, - and _"));
            }
        }
        check_variable(&self.url_env).map_err(|problem| format!("`hub.url_env` {problem}"))
    }
}
