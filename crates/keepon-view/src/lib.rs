//! The interactive terminal view. It reads the store and acts through it, and never reaches into an agent's loop.
//!
//! `keys` turns a key into a change of `state` and perhaps an action, `view` and `act` carry actions to the store and
//! news back, `draw` paints the state, and `terminal` is the only part that knows of a real screen.

mod act;
mod burst;
mod draw;
mod editor;
mod feed;
mod format;
mod keys;
mod pages;
mod panes;
mod seam;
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

pub use seam::{Channel, Error, Leave, Live, ModelInfo, Options, Sender, Services};
pub use terminal::run;

/// All that can wake the view.
enum Input {
    Terminal(crossterm::event::Event),
    /// With the time at which it was sent.
    Live(Live, keepon_store::Millis),
    /// The store has changed.
    Bell,
    /// The person's own command has ended, with this status unless a signal ended it.
    ShellEnded(Option<i32>),
    /// Another thread has panicked.
    Panic(String),
    Signal(i32),
}
