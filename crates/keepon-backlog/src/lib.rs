//! The lists that `task import` and `cron import` read, as people and other programs write them. No I/O here.
//!
//! [`read`] turns a text into a [`Backlog`], and [`plan`] decides what of it a board still needs.

mod backlog;
mod beads;
mod checklist;
mod draft;
mod entry;
mod github;
mod list;
mod native;
mod outline;
mod plan;
mod ralph;
mod recognise;
mod schedules;
mod spec_kit;
mod task_master;
#[cfg(test)]
mod tests;

pub use backlog::{Backlog, Format, Item, MAX_MIB, Remark, Remarks};
pub use native::natural_order;
pub use plan::{OnBoard, Plan, plan};
pub use recognise::{Options, read};
pub use schedules::{ImportedSchedule, schedules};
