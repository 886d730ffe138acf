//! The report of a session, made from the records and git: as data, as text for a terminal and as one HTML page.

mod delivered;
mod history;
mod host_state;
mod landed;
mod machines;
mod page;
mod records;
mod report;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod waiting;

pub use delivered::Delivered;
pub use history::{Fault, FaultKind, Spend};
pub use host_state::HostState;
pub use landed::Landed;
pub use machines::{Host, session_on_the_hub};
pub use page::{Error, html};
pub use report::{Failed, Firing, Open, Report};
pub use waiting::Waiting;
