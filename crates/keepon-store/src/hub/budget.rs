//! The project's one budget, which hosts draw from in small grants. A host asks again when half of one is left.

use super::membership::Contact;
use crate::{Db, Result};

/// A grant is this share of the budget at most, and all grants together a quarter of it.
const SHARE: f64 = 1.0 / 50.0;

/// Whether a session may make a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Enough,
    /// The hub has yet to answer.
    Awaited,
    Spent {
        budget: f64,
    },
}

impl Contact {
    fn grant(&self, hosts: usize) -> f64 {
        self.budget.map_or(0.0, |budget| budget * SHARE.min(0.25 / hosts.max(1) as f64))
    }

    /// What the session asks to be allowed in all. One with nothing to do gives the rest of its grant back.
    pub(super) fn asks(&self, spent: f64, is_busy: bool, hosts: usize) -> f64 {
        if is_busy { spent + self.grant(hosts) } else { spent }
    }

    /// Whether that cannot wait for the next sign of life.
    pub(super) fn must_ask(&self, spent: f64, is_busy: bool, hosts: usize) -> bool {
        let left = self.granted - spent;
        match () {
            () if self.budget.is_none() => false,
            () if !is_busy => left > 0.0,
            () if self.is_short => left <= 0.0 && !self.is_spent,
            () => left < self.grant(hosts) / 2.0,
        }
    }

    pub(super) fn after(self, spent: f64, asked: f64, granted: f64) -> Self {
        // The hub's answer comes through JSON and SQL.
        let is_below = |low: f64, high: f64| low < high - 1e-9;
        let is_short = is_below(granted, asked);
        let is_spent = is_short && !is_below(spent, granted);
        Self { granted: if is_below(spent, granted) { granted } else { 0.0 }, is_short, is_spent, ..self }
    }
}

impl Db {
    /// For a session that has `spent` this much.
    pub fn allowance(&self, session: &str, spent: f64) -> Result<Allowance> {
        let contact = self.contact(session)?;
        Ok(match contact.budget {
            Some(budget) if contact.is_spent => Allowance::Spent { budget },
            Some(_) if spent >= contact.granted => Allowance::Awaited,
            _ => Allowance::Enough,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_asks_once_for_each_half_grant_and_stops_asking_when_none_is_left() {
        let contact = Contact { budget: Some(100.0), ..Contact::default() };
        assert!(contact.must_ask(0.0, true, 1) && !contact.must_ask(0.0, false, 1));
        assert_eq!([1, 50].map(|hosts| contact.asks(3.0, true, hosts)), [5.0, 3.5]);

        let granted = contact.after(0.0, 2.0, 2.0);
        assert_eq!([0.9, 1.1].map(|spent| granted.must_ask(spent, true, 1)), [false, true]);
        assert!(granted.must_ask(0.9, false, 1) && !granted.clone().after(0.9, 0.9, 0.9).must_ask(0.9, false, 1));

        let short = granted.after(1.1, 3.1, 2.0);
        assert_eq!([1.9, 2.1].map(|spent| short.must_ask(spent, true, 1)), [false, true]);
        let spent = short.after(2.1, 4.1, 2.1);
        assert!(spent.is_spent && !spent.must_ask(2.1, true, 1));
    }
}
