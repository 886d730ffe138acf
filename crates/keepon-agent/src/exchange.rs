//! One request, tried until the provider answers it or says what is wrong with it.

use std::rc::Rc;
use std::time::Duration;

use keepon_model::{Fault, FaultKind, Message, Model, Reply, Request};
use keepon_store::{Ending, Event, Exit, Halt, SessionKind};
use tokio::time::sleep;

use crate::Live;
use crate::gate::Pass;
use crate::recovery::{Outage, backoff, lower_budget};
use crate::step::Step;

const MAX_BUDGET_REFUSALS: u32 = 8;

pub(crate) enum Exchanged {
    Reply(Reply),
    /// The history must change first.
    Rejected(Rejection, Fault),
    /// It will not take this request.
    Refused(Fault),
    /// The outage has outlasted all tries.
    GaveUp(String),
    /// The agent was asked to shut down while it waited.
    CalledOff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    TooLong { window: Option<u64> },
    Thinking,
    Image,
}

impl Step<'_> {
    /// Sends `messages`, or else the history. `self.model` is left as the model that was asked last.
    pub(crate) async fn exchange(&mut self, messages: Option<&[Message]>) -> Result<Exchanged, Halt> {
        let (mut failures, mut refusals, mut began) = (0, 0, None);
        loop {
            self.choose_model()?;
            let (engine, model) = (self.engine, Rc::clone(&self.model));
            let Some(pass) = self.unless_dismissed(self.admit(&model)).await?.transpose()? else {
                return Ok(Exchanged::CalledOff);
            };
            let outcome = self.send(messages.unwrap_or(&self.history.messages), &pass).await;
            engine.gate.record(&model.name(), outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::Overloaded));
            let fault = match outcome {
                Ok(reply) => {
                    pass.answered();
                    return Ok(Exchanged::Reply(reply));
                }
                Err(fault) => fault,
            };
            let shared = match fault.kind {
                FaultKind::RateLimited | FaultKind::Overloaded => true,
                FaultKind::Transient => false,
                FaultKind::Overflow { window } => return Ok(Exchanged::Rejected(Rejection::TooLong { window }, fault)),
                FaultKind::Thinking => return Ok(Exchanged::Rejected(Rejection::Thinking, fault)),
                FaultKind::Image => return Ok(Exchanged::Rejected(Rejection::Image, fault)),
                FaultKind::Account => return Err(Halt::failed(fault)),
                FaultKind::Fatal => return Ok(Exchanged::Refused(fault)),
                FaultKind::OutputCap { most } => {
                    refusals += 1;
                    let lower =
                        lower_budget(self.memo.budget(&model), most).filter(|_| refusals <= MAX_BUDGET_REFUSALS);
                    let Some(lower) = lower else {
                        return Ok(Exchanged::Rejected(Rejection::TooLong { window: None }, fault));
                    };
                    self.memo.learn(&model).output_cap = Some(lower);
                    self.log_retry(
                        format!("the output budget was refused, and is now {lower}: {fault}"),
                        refusals,
                        Duration::ZERO,
                    )?;
                    continue;
                }
            };
            failures += 1;
            let now = engine.store.now();
            let outage = Outage { failures, lasted: now - *began.get_or_insert(now), retry_after: fault.retry_after };
            let jitter = engine.dice.borrow_mut().f64();
            let Some(wait) = backoff(&engine.recovery, self.terms.patience, outage, jitter) else {
                let advice = "`recovery.patience_s` makes keepon wait longer";
                return Ok(Exchanged::GaveUp(format!(
                    "gave up after {failures} failures in a row ({advice}): {fault}"
                )));
            };
            if shared {
                engine.gate.cool_down(&model.provider, wait);
            }
            drop(pass);
            self.log_retry(fault.message, failures, wait)?;
            if self.unless_dismissed(sleep(wait)).await?.is_none() {
                return Ok(Exchanged::CalledOff);
            }
        }
    }

    /// Gives up `wait` as soon as the agent is asked to shut down, since no new request may follow it.
    async fn unless_dismissed<T>(&self, wait: impl Future<Output = T>) -> Result<Option<T>, Halt> {
        let is_dismissed = || Ok::<_, Halt>(self.engine.store.agent(self.agent.id)?.dismiss_at.is_some());
        let dismissal = async {
            while !is_dismissed()? {
                self.engine.dismissals.notified().await;
            }
            Ok(None)
        };
        tokio::select! {
            biased;
            done = wait => Ok((!is_dismissed()?).then_some(done)),
            dismissed = dismissal => dismissed,
        }
    }

    fn choose_model(&mut self) -> Result<(), Halt> {
        self.terms = self.around.terms(&self.agent)?;
        let first = &self.terms.model;
        let chosen = self.terms.fallback.as_ref().filter(|_| self.engine.gate.avoids(&first.name())).unwrap_or(first);
        if chosen.name() != self.model.name() && chosen.name() != first.name() {
            let text = format!("{} is overloaded: using {} for five minutes", first.name(), chosen.name());
            self.engine.store.write(|tx| tx.note(&self.agent, text))?;
        }
        self.model = Rc::clone(chosen);
        Ok(())
    }

    /// Waits for the gate, then checks the limits: in that order, so that only requests in flight can pass them.
    async fn admit<'m>(&self, model: &'m Model) -> Result<Pass<'m>, Halt>
    where
        Self: 'm,
    {
        let store = &self.engine.store;
        let mut told = false;
        loop {
            let pass = self.engine.gate.enter(&model.provider).await;
            let session = store.session(&self.agent.session)?;
            let meter = session.meter.at(session.kind, store.now());
            let Some(reached) = self.terms.limits.reached(&meter) else { return Ok(pass) };
            drop(pass);
            let (SessionKind::Serve, Some(tomorrow)) = (session.kind, meter.until) else {
                return Err(Halt::End(Ending::new(Exit::Limit, reached.to_string())));
            };
            if !std::mem::replace(&mut told, true) {
                store.write(|tx| {
                    tx.log(
                        &self.agent,
                        &Event::Paused { reason: format!("paused until midnight: for today, {reached}") },
                    )
                })?;
            }
            // Timers stop while a laptop sleeps, so look at the clock once a minute.
            sleep(Duration::from_millis((tomorrow - store.now()).clamp(1, 60_000) as u64)).await;
        }
    }

    async fn send(&self, messages: &[Message], pass: &Pass<'_>) -> Result<Reply, Fault> {
        let request = Request {
            model: &self.model,
            system: &self.history.system,
            tools: &self.history.tools,
            messages,
            max_tokens: self.memo.budget(&self.model),
            cache_key: &format!("{}-{}", self.agent.session, self.agent.id),
            stall_timeout: Duration::from_secs_f64(self.engine.recovery.stall_timeout_s),
        };
        self.around.live(&self.agent, Live::Sent);
        let on_delta = |delta: keepon_model::Delta<'_>| {
            pass.answered();
            self.around.live(&self.agent, Live::Delta(delta));
        };
        self.engine.provider.send(request, &on_delta).await
    }

    pub(crate) fn log_retry(&self, cause: String, attempt: u32, wait: Duration) -> Result<(), Halt> {
        let event = Event::Retry { cause, attempt, wait_ms: wait.as_millis() as u64 };
        Ok(self.engine.store.write(|tx| tx.log(&self.agent, &event))?)
    }
}
