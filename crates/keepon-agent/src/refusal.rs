//! What follows when a request cannot be made to succeed: whom that stops, and what is left of the history.

use keepon_model::{Fault, FaultKind, Reach};
use keepon_store::{Halt, Kind, News, Tx};
use keepon_text::shorten;

use crate::memo::Setup;
use crate::step::Step;

const DROPPED: &str = "Your earlier history was dropped, since the model's provider would not take it. If you take \
                       up the same work again, go about it another way.";
const RESTATED_BYTES: usize = 8_000;

impl Step<'_> {
    /// The request was refused, and no wait or change mends that.
    pub(crate) fn refused(&mut self, fault: Fault) -> Result<(), Halt> {
        let again = std::mem::replace(&mut self.memo.refused, true);
        let is_its_own = self.terms.expendable && (again || self.agent.profile.model.is_some());
        if self.reach(fault.kind) == Reach::Run && !is_its_own {
            self.commit(|_, _| Ok(()))?;
            return Err(Halt::failed(fault));
        }
        let why = match (self.agent.kind, fault.kind) {
            (Kind::Lead, FaultKind::Content) => {
                format!("{}. It refuses this history: start a new session, or pick another --model", fault.message)
            }
            _ => fault.message,
        };
        self.commit(|step, tx| step.give_up_history(tx, why))
    }

    fn reach(&self, kind: FaultKind) -> Reach {
        let has_answered_it = self.memo.answered_by == Some(Setup::of(&self.model));
        kind.reach(has_answered_it || self.engine.gate.has_answered(&self.model.name()))
    }

    /// Ends the turn. Only the lead keeps its history: a person can decide what becomes of that, while another agent
    /// would carry it into its next task and be refused again.
    pub(crate) fn give_up_history(&mut self, tx: &Tx, why: String) -> keepon_store::Result<()> {
        if self.agent.kind != Kind::Lead {
            // If the model has answered nothing since the last drop, what was restated may be the very cause.
            self.memo.restate = self.history.last_step().is_some();
            (self.memo.refused, self.memo.compact_again_at) = (false, 0);
            tx.rewrite_history(self.agent.id, Some(&News::notice(DROPPED).render(0)), &[])?;
        }
        self.abandon(tx, why, false)
    }

    /// Gives back what a dropped history had of the records, such as the spawn prompt, as they stand by now.
    pub(crate) async fn restate_records(&mut self) -> Result<(), Halt> {
        let facts = shorten(&self.around.restate(&self.agent).await?, RESTATED_BYTES);
        self.commit(|step, tx| {
            step.memo.restate = false;
            if facts.is_empty() { Ok(()) } else { tx.tell(&step.agent, &format!("From keepon's records:\n\n{facts}")) }
        })
    }
}
