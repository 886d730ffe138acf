//! What this machine has to tell the hub. It has one batch under way at most, which any of its processes may send.

use std::collections::HashSet;

use super::leases::Wants;
use super::letters::outgoing_letter;
use super::membership::{Contact, Membership, OUTBOX};
use super::tasks::Outgoing;
use super::wire::{Batch, Beat, Record, RecordKind, Tell, Write};
use crate::{Db, Ending, Millis, Result, Tx};

/// The host that speaks.
#[derive(Clone, Copy, Debug)]
pub struct Speaker<'a> {
    pub session: &'a str,
    pub wants: &'a Wants,
    pub lease: Millis,
    pub budget: Option<f64>,
    /// How it has ended, and its leases with it.
    pub ending: Option<&'a Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The machine hears the hub out, and sends no new batch.
    Greeting,
    /// Only if there is something to say.
    Change,
    /// In any case, to renew the host's leases.
    Beat,
}

impl Db {
    /// Whether the hub has yet to hear of something.
    pub fn has_unsent(&self) -> Result<bool> {
        Ok(self.any("SELECT 1 FROM hub_changes", [])? || self.any("SELECT 1 FROM project WHERE key = ?", [OUTBOX])?)
    }

    /// The project's name, this store's id, and the version from which it lacks records.
    pub fn hub_cursor(&self) -> Result<(String, String, i64)> {
        self.membership().map(|hub| (hub.project, hub.store_id, hub.version))
    }
}

impl Tx<'_> {
    /// `None` where there is nothing to say. `name` is the one that the machine would like.
    pub fn prepare_tell(&self, name: &str, speaker: Option<Speaker>, occasion: Occasion) -> Result<Option<Tell>> {
        let hub = self.membership()?;
        let is_at_work = speaker.map(|speaker| self.is_at_work(speaker.session)).transpose()?.unwrap_or(false);
        let mut batch = self.project_fact::<Batch>(OUTBOX)?;
        // Its records are merged with the hub's first.
        if batch.is_none() && occasion != Occasion::Greeting && hub.id.is_some() {
            let (mut writes, is_held_back) = self.writes(&hub, speaker)?;
            if let Some(speaker) = speaker {
                let costs = occasion != Occasion::Change || !writes.is_empty();
                writes.extend(self.outgoing_summary(
                    &hub,
                    speaker.session,
                    speaker.wants,
                    speaker.ending,
                    is_at_work || is_held_back,
                    costs,
                )?);
            }
            let token = format!("{:016x}", fastrand::u64(..));
            batch = (!writes.is_empty()).then(|| Batch { number: hub.machine.applied + 1, token, writes });
            batch.as_ref().map_or(Ok(()), |batch| self.set_project_fact(OUTBOX, batch))?;
        }
        let beat = speaker.map(|speaker| self.beat(&hub, speaker, occasion, is_at_work)).transpose()?;
        let is_due =
            occasion != Occasion::Change || batch.is_some() || beat.as_ref().is_some_and(|(_, is_urgent)| *is_urgent);
        let Membership { project, store_id: machine, id, version, .. } = hub;
        let beat = beat.map(|(beat, _)| beat);
        Ok(is_due.then(|| Tell { project, machine, name: name.into(), id, version, batch, beat }))
    }

    /// With whether it cannot wait.
    fn beat(&self, hub: &Membership, speaker: Speaker, occasion: Occasion, is_at_work: bool) -> Result<(Beat, bool)> {
        let (Speaker { session, wants, lease, budget, .. }, has_ended) = (speaker, speaker.ending.is_some());
        let (spent, known) = (self.session(session)?.cost, self.contact(session)?);
        let mut contact = Contact { budget, lease, ..known.clone() };
        if occasion == Occasion::Greeting {
            contact = Contact { budget, lease, ..Contact::default() };
        }
        let (is_busy, hosts) = (is_at_work && !has_ended, hub.live.len());
        let (asks, must_ask) = (contact.asks(spent, is_busy, hosts), contact.must_ask(spent, is_busy, hosts));
        // What it gives back it must not spend while the answer is on its way.
        contact.granted = contact.granted.min(asks);
        if contact != known {
            self.set_contact(session, &contact)?;
        }
        let bids = if has_ended { Vec::new() } else { self.bids(hub, session, wants)? };
        let is_urgent = must_ask || !bids.is_empty();
        Ok((Beat { session: session.into(), lease_ms: lease, has_ended, spent, asks, budget, bids }, is_urgent))
    }

    /// All that differs from the hub's records, and whether something is held back for its commits.
    fn writes(&self, hub: &Membership, speaker: Option<Speaker>) -> Result<(Vec<Write>, bool)> {
        let sql = "SELECT kind, key, draft FROM hub_changes ORDER BY rowid";
        let mut changes: Vec<(RecordKind, String, Option<String>)> =
            self.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        let noted: HashSet<_> = changes.iter().map(|(kind, key, _)| (*kind, key.clone())).collect();
        // What is leased here is always looked at, so the queue's changes and the end of a lease need no trigger.
        for kind in [RecordKind::Task, RecordKind::Check, RecordKind::Schedule] {
            let own = self.leased(kind)?.into_iter().filter(|record| record.is_leased_to(&hub.machine.name));
            changes.extend(
                own.filter(|record| !noted.contains(&(kind, record.key.clone())))
                    .map(|record| (kind, record.key, None)),
            );
        }
        let (mut writes, mut is_held_back, mut is_relinked) = (Vec::new(), false, false);
        for (kind, key, draft) in changes {
            let (record, draft) = (self.record(kind, &key)?, draft.as_deref());
            let write = match kind {
                RecordKind::Task => match self.outgoing_task(hub, &record, self.is_wanted(&record, speaker)?)? {
                    Outgoing::Nothing => None,
                    Outgoing::HeldBack => {
                        is_held_back = true;
                        continue;
                    }
                    Outgoing::Write { write, is_relinked: relinks } => {
                        is_relinked |= relinks;
                        Some(write)
                    }
                },
                RecordKind::Check => self.outgoing_check(hub, &record, draft)?,
                RecordKind::Question => self.outgoing_question(hub, &record, draft)?,
                RecordKind::Letter => outgoing_letter(&record, draft),
                RecordKind::Schedule => self.outgoing_schedule(hub, &record, self.is_wanted(&record, speaker)?)?,
                RecordKind::Tip => draft.map(|draft| Write { over: None, ..record.replaced(Some(draft.into()), None) }),
                RecordKind::Host | RecordKind::Links => None,
            };
            if write.is_none() && self.run("DELETE FROM hub_changes WHERE kind = ? AND key = ?", (kind, &key))? > 0 {
                self.wake_hosts();
            }
            writes.extend(write);
        }
        // Two links that close a cycle together cannot both be written over the same version of this.
        if is_relinked {
            writes.push(self.record(RecordKind::Links, "")?.replaced(None, None));
        }
        Ok((writes, is_held_back))
    }

    /// Only a lease's own host knows whether it has a use for it.
    fn is_wanted(&self, record: &Record, speaker: Option<Speaker>) -> Result<bool> {
        match (&record.holder, speaker) {
            (Some(holder), Some(Speaker { session, wants, .. })) if holder == session => {
                Ok(if record.kind == RecordKind::Task { &wants.kept } else { &wants.schedules }.contains(&record.key))
            }
            (Some(holder), _) => Ok(self.host_of(holder)?.is_some()),
            (None, _) => Ok(false),
        }
    }
}
