//! The report of a session, made from the records alone: as data, as text for a terminal and as one HTML page.

mod history;
mod page;
mod report;
#[cfg(test)]
mod tests;
mod text;
mod waiting;
mod words;

pub use history::{Fault, FaultKind, Spend};
pub use page::{Error, html};
pub use report::{Failed, Landed, Open, Outcome, Report};
pub use waiting::Waiting;
