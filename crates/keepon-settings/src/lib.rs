//! Settings files: layers, checks and trust.

mod access;
mod address;
mod ambient;
mod check;
mod claude;
mod env;
mod error;
mod file;
mod load;
mod mode;
mod naming;
mod project;
mod resolve;
mod settings;
#[cfg(test)]
mod tests;
mod trust;
mod variables;

pub use ambient::Ambient;
pub use check::{check_agent_name, schema};
pub use env::Env;
pub use error::Error;
pub use load::{Loaded, RuleKind, RuleText, load, roster};
pub use mode::Mode;
pub use project::ProjectFiles;
pub use settings::{
    Jobs, Limits, Member, ModelSettings, Permissions, PriceSettings, ProviderSettings, Recovery, Settings, Team,
};
pub use trust::{Gated, Trust};
