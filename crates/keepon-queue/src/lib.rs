//! Teammates' clones, and the queue that checks their work and lands it.
//!
//! The queue is rows in the store. A task joins it by a row, and leaves it through a row that says `Landed`, `Refused`
//! or `Waiting`: what that means for a tool call or an attempt is the team's business. In between, the pure function in
//! `next.rs` picks each act, and [`Queue::round`] stores it before anything is done.

mod branch;
mod checkouts;
mod clones;
mod delivery;
mod executor;
mod facts;
mod gate;
mod handover;
mod jobs;
mod lane;
mod next;
mod queue;
mod review_material;
mod sharing;
mod words;

pub use delivery::{AS_DATA, Deliveries, Errand, Opening, heed_limit, issue_task_id, quoted};
pub use executor::{Contents, Executor, GitCall, Scope, WorkError};
pub use jobs::{GIT_STEP, JobExecutor, perform_git_step};
pub use queue::{Act, BranchAct, Queue};
pub use review_material::ReviewMaterial;
pub use words::{flags_and_holds, left_out};
