//! This machine's copy of what a project shares through a hub. No connection is made here.
//!
//! The hub keeps **records**: a body, a version, and at most one lease. Every operation works on the store as it does
//! without a hub. `outbox` then turns what differs from the hub's last word into one numbered batch, which the hub takes
//! whole, once, and only over the versions that it names. `receive` merges what others have written. So a machine that
//! has lost a lease has its next write refused, and learns why from the answer.

mod budget;
mod checks;
mod commits;
mod hosts;
mod leases;
mod letters;
mod line;
mod membership;
mod outbox;
mod questions;
mod receive;
mod records;
mod schedules;
mod shared_task;
mod taker;
mod tasks;
mod wire;

pub use budget::Allowance;
pub use checks::Checker;
pub use commits::{Errands, TaskCommit};
pub use hosts::{AgentSummary, HostSummary};
pub use leases::{Choice, Wants};
pub use membership::Membership;
pub use outbox::{Occasion, Speaker};
pub use receive::Received;
pub use taker::Taker;
pub use wire::{Batch, Beat, Bid, Look, Machine, Record, RecordKind, Tell, Write};
