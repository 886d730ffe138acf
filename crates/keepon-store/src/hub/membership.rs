//! Whether the project is on a hub, what this machine last saw of it, and how each of its hosts stands with it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::wire::Machine;
use crate::board::TASK_SERIES;
use crate::column::Json;
use crate::schedules::SCHEDULE_SERIES;
use crate::{Db, Millis, Result, Tx, refuse};

const MEMBERSHIP: &str = "hub";
pub(super) const OUTBOX: &str = "hub outbox";
pub(super) const REMOTE: &str = "hub remote";
/// Each machine numbers its tasks, schedules and questions in a range of its own, so no number means two things.
const RANGE: i64 = 1_000_000;

/// Stored in this JSON shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Membership {
    pub project: String,
    /// The project folder.
    pub folder: PathBuf,
    pub machine: Machine,
    /// What all hosts have spent, in US dollars.
    pub spent: f64,
    /// False once the settings name no hub. Changes are still noted, for its return.
    pub(super) is_active: bool,
    pub(super) store_id: String,
    /// The project's id at the hub, and the version up to which this machine has all records.
    pub(super) id: Option<String>,
    pub(super) version: i64,
    pub(super) live: Vec<String>,
    /// The hub's clock less this machine's.
    pub(super) clock_offset: Millis,
}

/// How one host stands with the hub. Stored in this JSON shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Contact {
    /// Its leases last at least until then, by this machine's clock.
    pub until: Millis,
    pub lease: Millis,
    /// After an outage the others may be a moment late too, so it takes nothing over before this time.
    pub steady_at: Millis,
    /// It cannot reach the git remote.
    pub is_cut_off: bool,
    pub budget: Option<f64>,
    /// What the session may have spent in all.
    pub granted: f64,
    /// The hub gave less than it was asked for, and then nothing at all.
    pub is_short: bool,
    pub is_spent: bool,
}

impl Membership {
    pub fn is_live(&self, session: &str) -> bool {
        self.live.iter().any(|live| live == session)
    }

    /// What the other machines call an agent of this one.
    pub(super) fn qualify(&self, name: &str) -> String {
        if name.contains('@') { name.into() } else { format!("{name}@{}", self.machine.name) }
    }
}

impl Db {
    /// `None` where the project is on no hub.
    pub fn hub(&self) -> Result<Option<Membership>> {
        Ok(self.project_fact::<Membership>(MEMBERSHIP)?.filter(|hub| hub.is_active))
    }

    pub(super) fn membership(&self) -> Result<Membership> {
        self.hub()?.map_or_else(|| refuse!("the project has left its hub, since the settings name none"), Ok)
    }

    pub(super) fn contact(&self, session: &str) -> Result<Contact> {
        let found = self.value::<Json<_>>("SELECT contact FROM hub_contacts WHERE session = ?", [session])?;
        Ok(found.map(|json| json.0).unwrap_or_default())
    }
}

impl Tx<'_> {
    /// From now on the project is on a hub. All that the store holds goes there with the first batch.
    pub fn join_hub(&self, project: &str, folder: &Path) -> Result<()> {
        let known = self.project_fact::<Membership>(MEMBERSHIP)?;
        match &known {
            Some(hub) if hub.id.is_some() && hub.project != project => refuse!(
                "this folder's board belongs to the hub's project `{}`, and `hub.project` is now `{project}`. Set it \
                 back, or use a new clone for `{project}`",
                hub.project
            ),
            Some(_) => {}
            None => self.script(include_str!("watch.sql")).and_then(|()| self.offer_everything())?,
        }
        let hub = known.unwrap_or_else(|| Membership {
            store_id: format!("{:032x}", fastrand::u128(..)),
            ..Membership::default()
        });
        self.set_membership(&Membership { project: project.into(), folder: folder.into(), is_active: true, ..hub })
    }

    /// The machine goes on with its own copy of the board.
    pub fn leave_hub(&self) -> Result<()> {
        self.set_membership(&Membership { is_active: false, ..self.membership()? })?;
        self.run("DELETE FROM hub_contacts", []).map(drop)
    }

    pub(super) fn set_membership(&self, hub: &Membership) -> Result<()> {
        self.set_project_fact(MEMBERSHIP, hub)
    }

    pub(super) fn set_contact(&self, session: &str, contact: &Contact) -> Result<()> {
        self.run("REPLACE INTO hub_contacts VALUES (?, ?)", (session, Json(contact))).map(drop)
    }

    /// The hub is a new one, or has lost commits. This machine's copy is merged with it as on the first day.
    pub(super) fn start_over(&self) -> Result<()> {
        // Their holders will say so themselves, if they still run. From here they would look claimed by a person.
        self.run(
            "UPDATE tasks SET status = 'pending', owner = NULL WHERE status = 'in_progress' AND session IS NULL
             AND id IN (SELECT key FROM hub_records WHERE kind = 'task' AND holder IS NOT NULL)",
            [],
        )?;
        self.run("DELETE FROM hub_records", [])?;
        self.run("DELETE FROM project WHERE key IN (?, ?)", [OUTBOX, REMOTE])?;
        self.run("UPDATE queue SET turn = NULL", [])?;
        self.offer_everything()
    }

    fn offer_everything(&self) -> Result<()> {
        self.script(
            "INSERT OR IGNORE INTO hub_changes (kind, key) SELECT 'task', id FROM tasks ORDER BY seq;
             INSERT OR IGNORE INTO hub_changes (kind, key) SELECT 'schedule', id FROM schedules WHERE session IS NULL;
             INSERT OR IGNORE INTO hub_changes (kind, key) SELECT 'question', id FROM approvals WHERE verdict = 'pending';",
        )
    }

    pub(super) fn take_range(&self, machine: &Machine) -> Result<()> {
        let start = (machine.number - 1) * RANGE;
        for series in [TASK_SERIES, SCHEDULE_SERIES] {
            self.set_project_fact(series, &self.project_fact::<i64>(series)?.unwrap_or(0).max(start))?;
        }
        if self.run("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'approvals'", [start])? == 0 {
            self.run("INSERT INTO sqlite_sequence VALUES ('approvals', ?)", [start])?;
        }
        Ok(())
    }

    /// The time that machines agree on: the hub's, where there is one.
    pub fn shared_now(&self) -> Result<Millis> {
        Ok(self.now + self.hub()?.map_or(0, |hub| hub.clock_offset))
    }

    /// Whether the session's leases are known to last.
    pub fn is_heard(&self, session: &str) -> Result<bool> {
        Ok(self.now < self.contact(session)?.until)
    }

    /// Whether that is so, and its remote is there.
    pub fn is_in_touch(&self, session: &str) -> Result<bool> {
        Ok(self.is_heard(session)? && !self.contact(session)?.is_cut_off)
    }

    /// The host could not reach the hub. Returns whether that is news.
    pub fn lose_touch(&self, session: &str) -> Result<bool> {
        let contact = self.contact(session)?;
        if contact.until > 0 {
            self.stir();
            self.set_contact(session, &Contact { until: 0, ..contact })?;
        }
        Ok(contact.until > 0)
    }

    /// Says whether the host is cut off from the git remote. Returns whether that is news.
    pub fn set_cut_off(&self, session: &str, is_cut_off: bool) -> Result<bool> {
        let contact = self.contact(session)?;
        if contact.is_cut_off != is_cut_off {
            self.stir();
            self.set_contact(session, &Contact { is_cut_off, ..contact })?;
        }
        Ok(contact.is_cut_off != is_cut_off)
    }
}
