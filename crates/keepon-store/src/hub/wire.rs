//! What a machine and the hub say to each other. The hub's functions read and make these JSON shapes.

use serde::{Deserialize, Serialize};

use crate::Millis;

word_enum! {
    /// They are merged in this order.
    RecordKind {
        Host = "host",
        Task = "task",
        /// One for the board, which is written with each change of what an old task waits for.
        Links = "links",
        Check = "check",
        /// The last commit that was landed on a branch.
        Tip = "tip",
        Question = "question",
        Letter = "letter",
        Schedule = "schedule",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub kind: RecordKind,
    pub key: String,
    /// Counts up through the project, in the order of the commits. 0 is one that the hub does not have.
    pub version: i64,
    /// JSON, as text, so that PostgreSQL keeps all of it as it is. `None` once it is deleted.
    pub body: Option<String>,
    /// The session that has the lease. The lease lasts as long as that session's host is heard from.
    pub holder: Option<String>,
    /// That of the last holder.
    pub machine: Option<String>,
    /// Counts up each time that it is leased anew.
    pub epoch: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub kind: RecordKind,
    pub key: String,
    /// The version that it replaces. `None` replaces any.
    pub over: Option<i64>,
    pub body: Option<String>,
    pub holder: Option<String>,
}

/// The outbox, stored in this JSON shape until the hub has taken or refused it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub number: i64,
    /// Tells it from another batch of that number, which a store that was restored from a backup would make.
    pub token: String,
    pub writes: Vec<Write>,
}

/// Asks for the first `most` of these records that are still at their versions, and that no live host holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Bid {
    pub kind: RecordKind,
    pub records: Vec<(String, i64)>,
    pub most: usize,
}

/// A host's sign of life, which renews all of its leases.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Beat {
    pub session: String,
    pub lease_ms: Millis,
    pub has_ended: bool,
    /// US dollars: what the session has spent, what it asks to be allowed in all, and the project's budget.
    pub spent: f64,
    pub asks: f64,
    pub budget: Option<f64>,
    pub bids: Vec<Bid>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tell {
    pub project: String,
    /// The store's id, and the name that it would like.
    pub machine: String,
    pub name: String,
    /// The project's id and version as the machine knows them. A hub that knows others takes no batch and no bid.
    pub id: Option<String>,
    pub version: i64,
    pub batch: Option<Batch>,
    pub beat: Option<Beat>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// From 1, in the order of joining.
    pub number: i64,
    pub name: String,
    /// The last batch that was taken or refused, and the token of the last that was taken.
    pub applied: i64,
    pub token: Option<String>,
}

/// The hub at one moment.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Look {
    pub id: String,
    pub version: i64,
    pub now: Millis,
    pub machine: Machine,
    /// The sessions whose leases last.
    pub live: Vec<String>,
    pub spent: f64,
    /// Those past the version that was asked from, in the order of their making.
    pub records: Vec<Record>,
}
