//! Stores a failure for its next try, and tells the person once that is more than a blip.

use std::cell::RefCell;
use std::collections::HashSet;

use keepon_forge::Error;
use keepon_store::{Delivery, Result, Retry, Tx, millis};
use keepon_text::shorten;

use super::next::retry;

const FAILURES_WORTH_A_WORD: u32 = 2;

#[derive(Default)]
pub(super) struct Troubles {
    told: RefCell<HashSet<String>>,
}

impl Troubles {
    pub fn with_the_remote(&self, tx: &Tx, delivery: &mut Delivery, why: &str) -> Result<()> {
        let what = format!("{} cannot be pushed yet", delivery.branch);
        delivery.push_trouble = self.count(tx, delivery, delivery.push_trouble.as_ref(), &what, why)?;
        Ok(())
    }

    pub fn with_the_forge(&self, tx: &Tx, delivery: &mut Delivery, why: &str) -> Result<()> {
        let what = format!("the pull request for {} cannot be kept current", delivery.branch);
        delivery.forge_trouble = self.count(tx, delivery, delivery.forge_trouble.as_ref(), &what, why)?;
        Ok(())
    }

    fn count(
        &self,
        tx: &Tx,
        delivery: &Delivery,
        last: Option<&Retry>,
        what: &str,
        why: &str,
    ) -> Result<Option<Retry>> {
        let Some(tip) = tx.tip(&delivery.branch)? else { return Ok(None) };
        let retry = retry(last, &tip, shorten(why, 3000), tx.now);
        let text = format!("{what}, and it will be tried again: {}", retry.why);
        if retry.failures == FAILURES_WORTH_A_WORD && self.told.borrow_mut().insert(text.clone()) {
            tx.note(&tx.lead(&delivery.session)?, text)?;
        }
        Ok(Some(retry))
    }
}

/// If the error is a rate limit, no host of the project asks the forge anything until it is over.
pub fn heed_limit(tx: &Tx, session: &str, error: &Error) -> Result<()> {
    let Error::Limited { wait_s } = error else { return Ok(()) };
    tx.keep_forge_quiet(tx.now + millis(*wait_s as f64))?;
    tx.note(&tx.lead(session)?, format!("{error}; keepon waits"))
}
