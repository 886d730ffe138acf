//! Takes in what the hub says, all in one transaction.

use super::membership::{Contact, Membership, OUTBOX};
use super::records::DELETED;
use super::wire::{Batch, Beat, Look, Record, RecordKind};
use crate::{Millis, Result, Tx};

#[derive(Debug, Default)]
pub struct Received {
    /// What the person must hear.
    pub words: Vec<String>,
    /// The hub is not the one that this machine knew, so it must be looked at again from the start.
    pub starts_over: bool,
}

impl Tx<'_> {
    /// `look` has the records past the version `after`. Several processes may bring looks, in any order.
    pub fn receive_look(&self, mut look: Look, after: i64) -> Result<Received> {
        let known = self.membership()?;
        if known.id.as_ref().is_some_and(|id| *id != look.id || look.version < after) {
            self.start_over()?;
            self.set_membership(&Membership { id: None, version: 0, ..known })?;
            let words =
                vec!["the hub has lost what it had, or is another, so this machine's board is merged into it".into()];
            return Ok(Received { words, starts_over: true });
        }
        if after > known.version
            || (look.version, look.machine.applied) < (known.version, known.machine.applied) && known.id.is_some()
        {
            return Ok(Received::default());
        }
        if known.id.is_none() {
            self.take_range(&look.machine)?;
        }
        look.live.sort();
        let Look { id, version, now, machine, live, spent, mut records } = look;
        let hub =
            Membership { id: Some(id), version, machine, live, spent, clock_offset: now - self.now, ..known.clone() };
        self.set_membership(&hub)?;
        self.settle_outbox(&hub)?;
        records.retain(|record| record.version > known.version);
        records.sort_by_key(|record| record.kind);
        let mut words = Vec::new();
        for new in &records {
            words.extend(self.receive_record(&hub, &self.record(new.kind, &new.key)?, new)?);
        }
        if records.iter().any(|record| record.kind == RecordKind::Links) {
            words.extend(self.break_cycles()?);
        }
        if records.iter().any(|record| record.kind == RecordKind::Task) {
            self.touch_board()?;
        } else if !records.is_empty() || hub.live != known.live {
            self.wake_hosts();
        }
        Ok(Received { words, starts_over: false })
    }

    fn receive_record(&self, hub: &Membership, old: &Record, new: &Record) -> Result<Option<String>> {
        self.keep_record(new, None)?;
        match new.kind {
            RecordKind::Task => self.receive_task(hub, old, new),
            RecordKind::Check => self.receive_check(old, new).map(|()| None),
            RecordKind::Question => self.receive_question(hub, new).map(|()| None),
            RecordKind::Letter => self.receive_letter(hub, new),
            RecordKind::Schedule => self.receive_schedule(hub, old, new),
            RecordKind::Host | RecordKind::Links | RecordKind::Tip => Ok(None),
        }
    }

    /// What the hub has taken becomes the base of the next merge. What it has refused is still noted as a change.
    fn settle_outbox(&self, hub: &Membership) -> Result<()> {
        let Some(batch) = self.project_fact::<Batch>(OUTBOX)?.filter(|batch| batch.number <= hub.machine.applied)
        else {
            return Ok(());
        };
        self.run("DELETE FROM project WHERE key = ?", [OUTBOX])?;
        self.wake_hosts();
        for write in batch.writes.into_iter().filter(|_| hub.machine.token.as_ref() == Some(&batch.token)) {
            let sql = "DELETE FROM hub_changes WHERE kind = ? AND key = ? AND draft = ?";
            self.run(sql, (write.kind, &write.key, write.body.as_deref().unwrap_or(DELETED)))?;
            let old = self.record(write.kind, &write.key)?;
            // As the hub's own function does.
            let is_anew = write.holder.is_some() && write.holder != old.holder && !old.is_leased_to(&hub.machine.name);
            let machine = if is_anew { Some(hub.machine.name.clone()) } else { old.machine.clone() };
            let epoch = old.epoch + i64::from(is_anew);
            self.keep_record(&Record { body: write.body, holder: write.holder, machine, epoch, ..old }, None)?;
        }
        Ok(())
    }

    /// The hub has heard the `beat`, which was made at `sent`, and has `granted` this much. Returns whether the host
    /// is back in touch after it had lost it.
    pub fn receive_grant(&self, beat: &Beat, sent: Millis, granted: f64, is_first: bool) -> Result<bool> {
        let known = self.contact(&beat.session)?;
        let is_back = !is_first && known.until <= self.now;
        let steady_at = if is_back { self.now + known.lease } else { known.steady_at };
        let until = if beat.has_ended { 0 } else { sent + beat.lease_ms };
        let contact = Contact { until, steady_at, ..known.clone() }.after(beat.spent, beat.asks, granted);
        if is_back || contact != (Contact { until, ..known }) {
            self.wake_hosts();
        }
        self.set_contact(&beat.session, &contact).map(|()| is_back)
    }
}
