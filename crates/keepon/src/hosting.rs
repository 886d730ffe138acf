//! Hosting a session: `run`, `serve`, the interactive view and `acp`.

mod detach;
mod editor;
mod headless;
mod interactive;
mod printer;

pub use editor::acp;
pub use headless::{fire_once, run, serve};
pub use interactive::{interactive, watch};
