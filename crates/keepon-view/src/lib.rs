//! The interactive terminal view. It reads the store and acts through it, and never reaches into an agent's loop.

mod seam;

pub use seam::{Channel, Error, Leave, Live, ModelInfo, Options, Sender, Services};

#[allow(dead_code)]
pub(crate) enum Input {
    Live(Live),
}

/// Shows the session until the person leaves.
pub fn run(_options: Options, channel: Channel) -> Result<Leave, Error> {
    drop(channel.receiver);
    Err(Error::NoTerminal)
}
