//! The host of a session: it runs the agents, and turns the board, the queue, the clock and mail into news for them.
//!
//! Every front end, and the simulation, starts one with [`launch`].

mod chores;
mod cron_tools;
mod error;
mod host;
mod hub_duty;
mod joining;
mod last_delivery;
mod launch;
mod live;
mod mirror;
mod mirror_thread;
mod notifications;
mod opening;
mod place;
mod poster;
mod prompt;
mod restate;
mod result_schema;
mod results;
mod run_check;
mod run_result;
mod run_review;
mod schedules;
mod setup;
mod surroundings;
mod turn_end;
mod turn_limit;
mod upkeep;
mod verdict;
mod whereabouts;

pub use error::Error;
pub use joining::{link, may_have_a_hub, share_work, shared_repo};
pub use keepon_team::Attendance;
pub use launch::{Backends, Launched, Request, Resume, block_on, launch};
pub use live::Watcher;
pub use place::{Added, Place, TRUST};
pub use result_schema::ResultSchema;
pub use schedules::{fire_now, is_served};
pub use setup::hooks;
