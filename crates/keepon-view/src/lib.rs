//! The interactive terminal view. It reads the store and acts through it, and never reaches into an agent's loop.
//!
//! `keys` turns a key into a change of `state` and perhaps an action, `view` and `act` carry actions to the store and
//! news back, `draw` paints the state, and `terminal` is the only part that knows of a real screen.

mod act;
mod burst;
mod draw;
mod editor;
mod feed;
mod input;
mod keys;
mod pages;
mod panes;
mod services;
mod shell;
mod slash;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod view;
mod wakers;

pub use input::{Channel, Live, Sender};
pub use services::{Error, Leave, ModelInfo, Options, Services};
pub use terminal::run;
