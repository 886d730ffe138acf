//! Checks across machines. A host leases a check before it runs it, and its verdict serves all.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::membership::Membership;
use super::records::{parse, text};
use super::wire::{Bid, Record, RecordKind, Write};
use crate::{CheckKey, CheckVerdict, Db, Result, Tx};

/// Stored in this JSON shape.
#[derive(PartialEq, Serialize, Deserialize)]
struct SharedCheck {
    tree: String,
    command: String,
    setup: String,
    verdict: CheckVerdict,
}

/// The live host that has the lease on a check.
pub struct Checker {
    pub session: String,
    /// On another machine.
    pub is_elsewhere: bool,
}

fn name(key: CheckKey) -> String {
    let digest = Sha256::digest([key.tree, key.command, key.setup].join("\0"));
    hex::encode(&digest[..20])
}

impl Db {
    pub fn checker(&self, hub: &Membership, key: CheckKey) -> Result<Option<Checker>> {
        let record = self.record(RecordKind::Check, &name(key))?;
        let is_elsewhere = !record.is_leased_to(&hub.machine.name);
        Ok(record.holder.filter(|holder| hub.is_live(holder)).map(|session| Checker { session, is_elsewhere }))
    }

    /// The records of the checks that the queue's checkouts are taken for, each with its session.
    fn checks_in_hand(&self) -> Result<Vec<(String, Option<String>)>> {
        let lanes = self.checking_slots()?.into_iter();
        Ok(lanes
            .filter_map(|lane| Some((name(lane.checking.filter(|check| !check.is_stopping)?.key()), lane.session)))
            .collect())
    }

    pub(super) fn check_bids(&self, hub: &Membership, session: &str) -> Result<Option<Bid>> {
        let mut records = Vec::new();
        for (name, _) in self.checks_in_hand()?.into_iter().filter(|(_, owner)| owner.as_deref() == Some(session)) {
            let record = self.record(RecordKind::Check, &name)?;
            if self.is_to_be_had(hub, &record)? {
                records.push((name, record.version));
            }
        }
        Ok((!records.is_empty()).then_some(Bid { kind: RecordKind::Check, most: records.len(), records }))
    }

    pub(super) fn outgoing_check(
        &self,
        hub: &Membership,
        record: &Record,
        draft: Option<&str>,
    ) -> Result<Option<Write>> {
        let is_in_hand = self.checks_in_hand()?.iter().any(|(name, _)| *name == record.key);
        let holder = record.holder.clone().filter(|_| is_in_hand || !record.is_leased_to(&hub.machine.name));
        let has_passed =
            record.content::<SharedCheck>()?.is_some_and(|known| matches!(known.verdict, CheckVerdict::Passed { .. }));
        let body = match draft.filter(|_| !has_passed) {
            Some(draft) => Some(text(&parse::<SharedCheck>(draft)?)?),
            None => record.body.clone(),
        };
        Ok(((&body, &holder) != (&record.body, &record.holder)).then(|| record.replaced(body, holder)))
    }
}

impl Tx<'_> {
    pub(crate) fn share_verdict(&self, key: CheckKey, verdict: &CheckVerdict) -> Result<()> {
        if self.hub()?.is_none() {
            return Ok(());
        }
        let (tree, command, setup) = (key.tree.into(), key.command.into(), key.setup.into());
        self.draft(RecordKind::Check, &name(key), &SharedCheck { tree, command, setup, verdict: verdict.clone() })
    }

    /// The other machine may lack a tool, so its failure is never the last word: the task's own host tries again.
    pub(super) fn receive_check(&self, old: &Record, new: &Record) -> Result<()> {
        let Some(check) = new.content::<SharedCheck>()?.filter(|_| new.body != old.body) else { return Ok(()) };
        let key = CheckKey { tree: &check.tree, command: &check.command, setup: &check.setup };
        match (self.check_verdict(key)?, check.verdict.clone()) {
            (None, CheckVerdict::Failed { output, .. }) => {
                let output = format!("On the machine {}:\n{output}", new.machine.as_deref().unwrap_or_default());
                self.keep_verdict(key, &CheckVerdict::Failed { output, is_certain: false })
            }
            (Some(_), CheckVerdict::Failed { .. }) => Ok(()),
            (_, passed) => self.keep_verdict(key, &passed),
        }
    }
}
