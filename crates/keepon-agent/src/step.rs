//! One step of an agent: what it works with, and how it pays and commits.

use std::rc::Rc;

use keepon_model::{Bill, Model, Reply, Usage};
use keepon_store::{Agent, Halt, Trouble, Tx};

use crate::history::{History, size, tokens};
use crate::memo::Memo;
use crate::{Engine, Surroundings, Terms};

pub(crate) struct Step<'a> {
    pub engine: &'a Engine,
    pub around: &'a dyn Surroundings,
    pub agent: Agent,
    pub history: &'a mut History,
    pub memo: Memo,
    pub terms: Terms,
    /// The first model, or its fallback.
    pub model: Rc<Model>,
}

impl<'a> Step<'a> {
    pub fn new(
        engine: &'a Engine,
        around: &'a dyn Surroundings,
        agent: Agent,
        history: &'a mut History,
    ) -> Result<Self, Halt> {
        let terms = around.terms(&agent)?;
        let model = terms.fallback.as_ref().filter(|_| engine.gate.avoids(&terms.model.name())).unwrap_or(&terms.model);
        history.refresh(&engine.store, &agent)?;
        Ok(Self {
            memo: Memo::load(&engine.store, agent.id)?,
            model: Rc::clone(model),
            engine,
            around,
            agent,
            history,
            terms,
        })
    }

    /// The guards start afresh, so that a person who resumes the turn gets a whole new try.
    pub fn abandon(&mut self, tx: &Tx, why: String, limit: bool) -> keepon_store::Result<()> {
        self.memo.reset_guards();
        tx.abandon_turn(self.agent.id, &Trouble { why, limit })
    }

    pub fn charge(&self, tx: &Tx, reply: &Reply) -> keepon_store::Result<()> {
        self.pay(tx, Bill { usage: reply.usage, cost: reply.cost, output_bytes: size(&reply.message) })
    }

    /// A server that counts no tokens is charged by estimate, or a cost limit would never be reached.
    pub fn pay(&self, tx: &Tx, bill: Bill) -> keepon_store::Result<()> {
        let usage = match bill.usage == Usage::default() {
            true => Usage { input: self.estimate(), output: tokens(bill.output_bytes), ..bill.usage },
            false => bill.usage,
        };
        tx.charge(&self.agent, &self.model.name(), usage, bill.cost.unwrap_or_else(|| self.model.cost(usage)))
    }

    /// Commits `work` with the memo, and reads back what it did to the history.
    pub fn commit(&mut self, work: impl FnOnce(&mut Self, &Tx) -> keepon_store::Result<()>) -> Result<(), Halt> {
        let store = &self.engine.store;
        store.write(|tx| {
            work(self, tx)?;
            self.memo.save(tx, self.agent.id)
        })?;
        self.agent = store.agent(self.agent.id)?;
        Ok(self.history.refresh(store, &self.agent)?)
    }

    pub fn estimate(&self) -> u64 {
        self.history.estimate(self.memo.measured)
    }

    /// The size at which the history is compacted.
    pub fn threshold(&self) -> u64 {
        (self.memo.window(&self.model) / 5 * 4).min(self.engine.compact_at)
    }

    /// A request of about `refused` tokens was too long. `named` is the window, if the server said.
    pub fn learn_window(&mut self, named: Option<u64>, refused: u64) {
        let believed = self.memo.window(&self.model);
        self.memo.learn(&self.model).window = Some(named.unwrap_or(refused / 10 * 9).min(believed));
    }
}
