//! Hosting a session: `run`, `serve` and the interactive view.

mod headless;
mod interactive;
mod launch;

pub use headless::{run, serve};
pub use interactive::{interactive, watch};
