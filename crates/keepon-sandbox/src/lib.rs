//! What a command may read, write and reach, and how each system enforces it.
//!
//! A [`Sandbox`] is plain data, and is stored with its job. An [`Enforcer`] makes a confined command from it.

mod caches;
mod confined;
mod host;
mod layout;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
mod policy;
mod search;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod secrets;
mod support;
pub mod system_paths;
#[cfg(test)]
mod tests;

pub use caches::{caches, temporary_folders};
pub use confined::Confined;
pub use host::Host;
pub use platform::{Enforcer, can_confine, keep_network_if_asked, own_network, support};
pub use policy::{Closed, Means, Network, Pattern, Sandbox};
pub use secrets::{credentials, is_secret_variable};
pub use support::Support;
