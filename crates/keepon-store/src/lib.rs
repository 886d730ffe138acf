//! The SQLite store of one project: the only crate that knows SQL.
//!
//! Reads are methods of [`Db`]. Changes are named operations of [`Tx`], which also write the events that they cause;
//! [`Store::write`] commits any number of them as one.

#[macro_use]
mod column;

mod agent;
mod agents;
mod approval;
mod approvals;
mod bell;
mod board;
mod calls;
mod clock;
mod deliveries;
mod ending;
mod error;
mod events;
mod halt;
mod host_lock;
pub mod hub;
mod ids;
mod inbox;
mod job;
mod jobs;
mod mail;
mod news;
mod queue;
mod reviews;
mod schedules;
mod schema;
mod sessions;
mod slots;
mod stints;
mod store;
#[cfg(test)]
mod tests;
mod transcript;
mod verdicts;

pub use agent::{Agent, Kind, LEAD, NewAgent, Phase, Profile, Source, State, Trouble};
pub use agents::Standing;
pub use approval::{Approval, ApprovalKind, Verdict};
pub use bell::{Bell, Listener};
pub use board::{Claimant, Ended, MAX_SUBJECT_BYTES, MAX_TASKS, MAX_TEXT_BYTES, NewTask, Status, Task, TaskEdit};
pub use calls::{Output, PendingCall};
pub use clock::{Clock, Millis, SystemClock, millis};
pub use deliveries::{Complaint, Delivery, Destination, Heard, Intake, Response, Retry};
pub use ending::{Ending, Exit};
pub use error::{Error, Result};
pub use events::{Event, Logged};
pub use halt::Halt;
pub use host_lock::HostLock;
pub use ids::{AgentId, CallId};
pub use inbox::Letter;
pub use job::{Job, JobKind, JobStatus};
pub use jobs::{NewJob, Owner};
pub use mail::{Mail, OpenRequest};
pub use news::{News, message_id};
pub use queue::{Cause, Proof, Queued, Refusal, Stacking, Stage};
pub use reviews::{Judgement, Reverted, Review};
pub use schedules::{LastAnswer, NewSchedule, Schedule};
pub use sessions::{Flags, Meter, OnAsk, PullRequests, Results, Session, SessionKind};
pub use slots::{Checking, Slot, SlotKind, SlotStage};
pub use store::{Change, Db, Store, Tx};
pub use transcript::{Entry, EntryKind};
pub use verdicts::{CheckKey, CheckVerdict};
