//! Durable schedules on a hub. A host leases one that is due before it fires it.

use serde::{Deserialize, Serialize};

use super::membership::Membership;
use super::records::text;
use super::wire::{Record, Write};
use crate::{Db, Millis, Result, Schedule, Tx};

/// Stored in this JSON shape.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SharedSchedule {
    cron: Option<String>,
    prompt: String,
    recurring: bool,
    timezone: String,
    next: Millis,
    last_answer: Option<String>,
}

impl Db {
    fn shared_schedule(&self, id: &str) -> Result<Option<SharedSchedule>> {
        Ok(self.schedule(id)?.filter(|schedule| schedule.session.is_none()).map(|schedule| {
            let Schedule { cron, prompt, recurring, timezone, next, last_answer, .. } = schedule;
            SharedSchedule { cron, prompt, recurring, timezone, next, last_answer }
        }))
    }

    /// `is_wanted`: a lease on it is to be kept.
    pub(super) fn outgoing_schedule(
        &self,
        hub: &Membership,
        record: &Record,
        is_wanted: bool,
    ) -> Result<Option<Write>> {
        let ours = self.shared_schedule(&record.key)?;
        let holder = record.holder.clone().filter(|_| is_wanted || !record.is_leased_to(&hub.machine.name));
        let is_news = ours != record.content()? || holder != record.holder;
        is_news.then(|| Ok(record.replaced(ours.as_ref().map(text).transpose()?, holder))).transpose()
    }
}

impl Tx<'_> {
    /// Returns what the person must hear.
    pub(super) fn receive_schedule(&self, hub: &Membership, old: &Record, new: &Record) -> Result<Option<String>> {
        let (id, mut words) = (&new.key, None);
        let (base, ours) = (old.content::<SharedSchedule>()?, self.shared_schedule(id)?);
        let merged = match (base, ours, new.content::<SharedSchedule>()?) {
            (base, ours, theirs) if base == theirs => ours,
            (Some(base), Some(ours), Some(theirs)) if base.prompt == theirs.prompt => Some(SharedSchedule {
                next: if theirs.next == base.next { ours.next } else { theirs.next },
                last_answer: if ours.last_answer == base.last_answer { theirs.last_answer } else { ours.last_answer },
                ..theirs
            }),
            (Some(_), None, _) => None,
            (None, ours, Some(theirs)) => {
                let is_twin = ours.is_some_and(|ours| (&ours.cron, &ours.prompt) == (&theirs.cron, &theirs.prompt));
                let renamed = format!("{id}-{}", hub.machine.name);
                if !is_twin && self.run("UPDATE schedules SET id = ? WHERE id = ?", [&renamed, id])? > 0 {
                    words = Some(format!("the hub has another schedule `{id}`, so this machine's is now `{renamed}`"));
                }
                Some(theirs)
            }
            (_, _, theirs) => theirs,
        };
        match merged {
            Some(SharedSchedule { cron, prompt, recurring, timezone, next, last_answer }) => {
                let sql = "REPLACE INTO schedules VALUES (?, NULL, NULL, ?, ?, ?, ?, ?, ?)";
                self.run(sql, (id, cron, prompt, recurring, timezone, next, last_answer))?
            }
            None => self.run("DELETE FROM schedules WHERE id = ? AND session IS NULL", [id])?,
        };
        Ok(words)
    }
}
