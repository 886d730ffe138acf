//! The loop itself: read the facts, decide, act, again.

use std::rc::Rc;

use keepon_store::{Agent, AgentId, Db, Halt, Output, PendingCall};

use crate::compaction::without_thinking;
use crate::history::History;
use crate::next::{CallFacts, Facts, Next, next};
use crate::step::Step;
use crate::tool::job_key;
use crate::{Engine, Invocation, Surroundings};

impl Engine {
    /// Runs an agent until it rests. Dropping the future at any point is the same as a kill.
    pub async fn drive(&self, around: &dyn Surroundings, id: AgentId) -> Result<(), Halt> {
        let mut history = None;
        // Before any call is collected, since its result could hold a header's value. Wrong terms come out at the request.
        if let Ok(terms) = around.terms(&self.store.agent(id)?) {
            self.hide(terms.model.secrets());
        }
        loop {
            // Only news that `prepare` has had the chance to see may be delivered.
            let horizon = self.store.last_letter()?;
            around.prepare(&self.store.agent(id)?).await?;
            // What it has posted itself, such as a hook's words on a prompt, must not miss this request.
            if self.store.last_letter()? > horizon
                && self.store.unread(id)?.last().is_some_and(|last| last.id > horizon)
            {
                continue;
            }
            let agent = self.store.agent(id)?;
            let calls = self.store.pending_calls(id)?;
            match decide(&self.store, around, &agent, &calls)? {
                Next::Call(place) => self.call(around, &agent, &calls[place]).await?,
                Next::Compact => Box::pin(self.step(around, agent, &mut history)?.compact_on_request()).await?,
                Next::Ask => Box::pin(self.step(around, agent, &mut history)?.ask(horizon)).await?,
                Next::EndTurn => around.end_turn(&agent).await?,
                Next::Rest if self.rest(around, id)? => return Ok(()),
                Next::Rest => {}
            }
            // A model that only calls tools of the store must not keep the other agents from their turn.
            tokio::task::consume_budget().await;
        }
    }

    /// Decides again inside the transaction: another process may have posted news since.
    fn rest(&self, around: &dyn Surroundings, id: AgentId) -> Result<bool, Halt> {
        self.store.write(|tx| {
            let agent = tx.agent(id)?;
            let resting = decide(tx, around, &agent, &tx.pending_calls(id)?)? == Next::Rest;
            if resting {
                tx.rest(&agent)?;
            }
            Ok(resting)
        })
    }

    async fn call(&self, around: &dyn Surroundings, agent: &Agent, pending: &PendingCall) -> Result<(), Halt> {
        let Some(problem) = &pending.call.malformed else {
            return around.call(Invocation { store: &self.store, agent, pending, input: &pending.call.input }).await;
        };
        let text = format!("The call did not run: {problem}\nCall it again with one JSON object as its arguments.");
        Ok(self.store.write(|tx| tx.answer(pending.id, &Output::error(text)))?)
    }

    fn step<'a>(
        &'a self,
        around: &'a dyn Surroundings,
        mut agent: Agent,
        history: &'a mut Option<History>,
    ) -> Result<Step<'a>, Halt> {
        let history = match history {
            Some(history) => history,
            None => {
                let blank = self.blank_history(around, &agent)?;
                agent = self.store.agent(agent.id)?;
                history.insert(blank)
            }
        };
        Step::new(self, around, agent, history)
    }

    /// The prompt and the tools are fixed at an agent's first request, so that caches and signatures hold.
    fn blank_history(&self, around: &dyn Surroundings, agent: &Agent) -> Result<History, Halt> {
        let (system, toolset) = loop {
            if let Some(fixed) = self.store.prompt(agent.id)? {
                break fixed;
            }
            let (system, tools) = around.compose(agent)?;
            self.store.write(|tx| {
                // After a change of `--tools`, earlier thinking is signed with a prompt that is gone.
                let entries = tx.entries(agent.id, agent.window_start)?;
                let messages: Vec<_> = entries.into_iter().map(|entry| entry.message).collect();
                let kept = without_thinking(&messages);
                if kept != messages {
                    tx.rewrite_history(agent.id, None, &kept)?;
                }
                tx.fix_prompt(agent.id, &system, &tools)
            })?;
        };
        let mut toolsets = self.toolsets.borrow_mut();
        let tools = match toolsets.get(&toolset) {
            Some(tools) => Rc::clone(tools),
            None => Rc::clone(toolsets.entry(toolset).or_insert(self.store.toolset(toolset)?.into())),
        };
        Ok(History::new(system, tools))
    }
}

fn decide(db: &Db, around: &dyn Surroundings, agent: &Agent, calls: &[PendingCall]) -> Result<Next, Halt> {
    let leaving = agent.dismiss_at.is_some();
    let about = |call: &PendingCall| {
        Ok(CallFacts {
            parked: call.waiting_for.is_some(),
            side_by_side: around.side_by_side(&call.call.name),
            begun: leaving && db.job_with_key(&job_key(call))?.is_some(),
        })
    };
    Ok(next(&Facts {
        phase: agent.phase,
        calls: calls.iter().map(about).collect::<Result<_, Halt>>()?,
        waking_news: db.has_waking_news(agent.id)?,
        compaction_wanted: agent.compact,
        leaving,
    }))
}
