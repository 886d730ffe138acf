//! Hosting a session: `run`, `serve` and the interactive view.

mod detach;
mod headless;
mod interactive;
mod printer;

pub use headless::{fire_once, run, serve};
pub use interactive::{interactive, watch};
