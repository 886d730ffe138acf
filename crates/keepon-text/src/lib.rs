//! Text and numbers as a reader gets them: cut to size, safe for a terminal, and worded alike everywhere.

mod cut;
mod numbers;
mod safe;

pub use cut::{brief, clip, line, shorten, some_of};
pub use numbers::{count, count_as, dollars, duration, tokens};
pub use safe::{printable, visible};
