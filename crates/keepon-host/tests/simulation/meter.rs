//! The meter equals what the server billed, but for the replies that a kill has cost.

use std::collections::HashMap;

use keepon_store::Event;

use crate::record::Record;
use crate::{Outcome, ensure};

const ROUNDING: f64 = 1e-9;

pub fn equals_the_bills(record: &Record) -> Outcome {
    let mut charged = HashMap::new();
    for logged in &record.log {
        if let Event::Usage { usage, cost_usd, .. } = logged.event {
            ensure!(charged.insert(usage.output, (usage, cost_usd)).is_none(), "a request was charged twice");
        }
    }
    let mut total = 0.0;
    for (place, bill) in record.billed.iter().enumerate() {
        let Some((usage, cost)) = charged.remove(&bill.usage.output) else {
            let next = record.billed.get(place + 1).filter(|next| next.life == bill.life && !next.is_to_the_dead);
            ensure!(record.lives[bill.life].is_none() && next.is_none(), "bill {place} was never charged");
            continue;
        };
        ensure!(usage == bill.usage && (cost - bill.cost).abs() < ROUNDING, "bill {place} was charged wrongly");
        total += bill.cost;
    }
    ensure!(charged.is_empty(), "a charge has no bill");
    ensure!((record.cost - total).abs() < ROUNDING, "the meter shows {}, and not {total}", record.cost);
    Ok(())
}
