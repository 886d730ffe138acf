//! Settings files: layers, checks and trust.

mod access;
mod address;
mod ambient;
mod check;
mod claude;
mod env;
mod error;
mod file;
mod hub;
mod layer;
mod load;
mod mode;
mod naming;
mod notify;
mod plugins;
mod project;
mod resolve;
mod server_pattern;
mod servers;
mod settings;
#[cfg(test)]
mod tests;
mod trust;
mod variables;
mod vetting;

pub use ambient::Ambient;
pub use check::{check_agent_name, schema};
pub use env::Env;
pub use error::Error;
pub use hub::Hub;
pub use keepon_sandbox::system_paths::MANAGED_FOLDER;
pub use layer::{RuleKind, RuleText};
pub use load::{Extras, Loaded, load, load_with, roster};
pub use mode::Mode;
pub use notify::Notify;
pub use plugins::Plugin;
pub use project::ProjectFiles;
pub use settings::{
    GivenFile, Jobs, Limits, Member, ModelSettings, Permissions, PriceSettings, ProviderSettings, Recovery, Settings,
    Team,
};
pub use trust::{Gated, Trust};
