//! The one agent loop, with its recovery and compaction.
//!
//! Lead, teammate and subagent all run [`Engine::drive`]. What it does next follows from the store alone, so starting
//! and resuming are the same code. Features reach it as a [`Tool`], as news in an inbox, or through [`Surroundings`].

mod ask;
mod compaction;
mod driver;
mod engine;
mod exchange;
mod gate;
mod history;
mod hold;
mod limits;
mod memo;
mod next;
mod recovery;
mod refusal;
mod repeats;
mod spec;
mod step;
mod stray_call;
mod surroundings;
mod tool;

pub use engine::Engine;
pub use limits::{Limits, Reached};
pub use memo::{last_text, text_of_turn};
pub use spec::{NoArgs, spec};
pub use surroundings::{Live, Surroundings, Terms};
pub use tool::{Answer, Invocation, Tool, ToolError};
