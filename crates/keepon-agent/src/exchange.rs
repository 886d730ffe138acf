//! One request, tried until the provider answers it or says what is wrong with it.

use std::rc::Rc;
use std::time::Duration;

use keepon_model::{Fault, FaultKind, Message, Model, Reply, Request};
use keepon_store::hub::Allowance;
use keepon_store::{Ending, Event, Exit, Halt, Millis, SessionKind, State};
use tokio::time::sleep;

use crate::Live;
use crate::gate::Pass;
use crate::hold::{self, Hold, LONG_WAIT};
use crate::recovery::{Cutback, Outage, backoff, fit_a_minute, lower_budget};
use crate::step::Step;

const MAX_BUDGET_REFUSALS: u32 = 8;

pub(crate) enum Exchanged {
    Reply(Reply),
    /// The history must change first.
    Rejected(Rejection, Fault),
    /// It will not take this request.
    Refused(Fault),
    /// The agent was asked to shut down while it waited.
    CalledOff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    TooLong { window: Option<u64> },
    Thinking,
    Image,
}

/// What one request has been through.
#[derive(Default)]
struct Tries {
    failures: u32,
    first_failure: Option<Millis>,
    budget_refusals: u32,
    key_renewed: bool,
}

/// What follows a fault.
enum Remedy {
    Again,
    /// `shared`: every agent on the provider waits.
    Wait {
        shared: bool,
    },
    Hand(Rejection),
    Refuse,
}

impl Step<'_> {
    /// Sends `messages`, or else the history. `self.model` is left as the model that was asked last.
    /// An outage that outlasts all tries halts the run, and leaves the history as it is.
    pub(crate) async fn exchange(&mut self, messages: Option<&[Message]>) -> Result<Exchanged, Halt> {
        let exchanged = self.keep_trying(messages).await?;
        let store = &self.engine.store;
        if store.agent(self.agent.id)?.waiting_for.is_some() {
            store.write(|tx| tx.wake(self.agent.id))?;
        }
        Ok(exchanged)
    }

    async fn keep_trying(&mut self, messages: Option<&[Message]>) -> Result<Exchanged, Halt> {
        let mut tries = Tries::default();
        loop {
            self.choose_model()?;
            let (engine, model) = (self.engine, Rc::clone(&self.model));
            let Some(pass) = self.unless_dismissed(self.admit(&model)).await?.transpose()? else {
                return Ok(Exchanged::CalledOff);
            };
            let outcome = self.send(messages, &pass).await;
            engine.gate.record(&model.name(), outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::Overloaded));
            let fault = match outcome {
                Ok(reply) => {
                    pass.answered();
                    engine.gate.record_reply(model.name());
                    return Ok(Exchanged::Reply(reply));
                }
                Err(fault) => fault,
            };
            if let Some(bill) = &fault.bill {
                engine.store.write(|tx| self.pay(tx, **bill))?;
            }
            let wait = match self.remedy(&fault, &mut tries)? {
                Remedy::Again => continue,
                Remedy::Wait { shared } => self.plan_wait(fault, shared, &mut tries)?,
                Remedy::Hand(rejection) => return Ok(Exchanged::Rejected(rejection, fault)),
                Remedy::Refuse => return Ok(Exchanged::Refused(fault)),
            };
            drop(pass);
            if self.unless_dismissed(sleep(wait)).await?.is_none() {
                return Ok(Exchanged::CalledOff);
            }
        }
    }

    fn remedy(&mut self, fault: &Fault, tries: &mut Tries) -> Result<Remedy, Halt> {
        let budget = self.memo.budget(&self.model);
        let again = |what: &str| self.log_retry(format!("{what}: {fault}"), 1, Duration::ZERO).map(|()| Remedy::Again);
        match fault.kind {
            FaultKind::RateLimited | FaultKind::Overloaded => Ok(Remedy::Wait { shared: true }),
            FaultKind::Transient => Ok(Remedy::Wait { shared: false }),
            FaultKind::Overflow { window } => Ok(Remedy::Hand(Rejection::TooLong { window })),
            FaultKind::Thinking => Ok(Remedy::Hand(Rejection::Thinking)),
            FaultKind::Image => Ok(Remedy::Hand(Rejection::Image)),
            FaultKind::OutputCap { most } => self.lower(lower_budget(budget, most), fault, tries),
            FaultKind::OverMinute { limit, excess } => match fit_a_minute(budget, limit, excess) {
                Cutback::Budget(lower) => self.lower(Some(lower), fault, tries),
                Cutback::Window(window) => Ok(Remedy::Hand(Rejection::TooLong { window: Some(window) })),
            },
            FaultKind::Amended(_) => again("the request is changed as the server asks"),
            FaultKind::StaleKey if !std::mem::replace(&mut tries.key_renewed, true) => {
                again("the key is fetched again")
            }
            FaultKind::StaleKey | FaultKind::Account => Err(Halt::failed(fault)),
            FaultKind::Content | FaultKind::Invalid | FaultKind::Fatal => Ok(Remedy::Refuse),
        }
    }

    fn lower(&mut self, budget: Option<u32>, fault: &Fault, tries: &mut Tries) -> Result<Remedy, Halt> {
        tries.budget_refusals += 1;
        let Some(budget) = budget.filter(|_| tries.budget_refusals <= MAX_BUDGET_REFUSALS) else {
            return Ok(Remedy::Hand(Rejection::TooLong { window: None }));
        };
        self.memo.learn(&self.model).output_cap = Some(budget);
        let cause = format!("the output budget was refused, and is now {budget}: {fault}");
        self.log_retry(cause, tries.budget_refusals, Duration::ZERO).map(|()| Remedy::Again)
    }

    /// Records the wait after a failure, and returns how much of it to sleep through: a long one is spent in `admit`.
    fn plan_wait(&mut self, fault: Fault, shared: bool, tries: &mut Tries) -> Result<Duration, Halt> {
        let (engine, now) = (self.engine, self.engine.store.now());
        // A key may run out again during the wait.
        (tries.failures, tries.key_renewed) = (tries.failures + 1, false);
        let (failures, lasted) = (tries.failures, now - *tries.first_failure.get_or_insert(now));
        let outage = Outage { failures, lasted, retry_after: fault.retry_after };
        let jitter = engine.dice.borrow_mut().f64();
        let Some(wait) = backoff(&engine.recovery, self.terms.patience, outage, jitter) else {
            let advice = "`recovery.patience_s` makes keepon wait longer";
            return Err(Halt::failed(format!("gave up after {failures} failures in a row ({advice}): {fault}")));
        };
        let (is_long, until) = (wait >= LONG_WAIT, now + wait.as_millis() as Millis);
        match (is_long, shared) {
            (true, true) => engine.store.write(|tx| engine.holds.begin(tx, &self.agent, &self.model, until))?,
            (true, false) => {
                self.memo.hold = Some(Hold::new(&self.model, until));
                engine.store.write(|tx| self.memo.save(tx, self.agent.id))?;
            }
            _ if lasted >= LONG_WAIT.as_millis() as Millis => self.show_wait("failing since", now - lasted)?,
            _ => {}
        }
        let slept = if is_long { Duration::ZERO } else { wait };
        if shared {
            engine.gate.cool_down(&self.model.provider, slept);
        }
        self.log_retry(fault.message, failures, wait).map(|()| slept)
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
        let engine = self.engine;
        engine.hide(self.model.secrets());
        if let Some(until) = engine.holds.recall(&engine.store, &self.agent, &self.model, engine.store.now())? {
            engine.gate.cool_down(&self.model.provider, Duration::ZERO);
            let text = format!("still waiting, as it was told to, for {}", hold::in_words(&self.model, "until", until));
            engine.store.write(|tx| tx.note(&self.agent, text))?;
        }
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
            let Some(reached) = self.terms.limits.reached(&meter) else {
                let allowance = store.allowance(&session.id, session.cost)?;
                if allowance == Allowance::Enough && self.held_until().is_none() {
                    return Ok(pass);
                }
                drop(pass);
                match allowance {
                    Allowance::Enough => self.sit_out_hold().await?,
                    Allowance::Awaited => self.engine.grants.notified().await,
                    Allowance::Spent { budget } => {
                        let why = format!(
                            "the project's budget of ${budget} is spent; going on needs a higher `hub.max_cost`"
                        );
                        return Err(Halt::End(Ending::new(Exit::Limit, why)));
                    }
                }
                continue;
            };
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
            self.doze(tomorrow).await;
        }
    }

    fn held_until(&self) -> Option<Millis> {
        let now = self.engine.store.now();
        self.engine.holds.until(&self.model, now).max(self.memo.hold.and_then(|hold| hold.until(&self.model, now)))
    }

    async fn sit_out_hold(&self) -> Result<(), Halt> {
        while let Some(until) = self.held_until() {
            self.show_wait("until", until)?;
            self.doze(until).await;
        }
        Ok(self.engine.store.write(|tx| tx.wake(self.agent.id))?)
    }

    /// The agent stays `working`, since that is what keeps it running, and says what it waits for.
    fn show_wait(&self, how: &str, time: Millis) -> Result<(), Halt> {
        let what = hold::in_words(&self.model, how, time);
        Ok(self.engine.store.write(|tx| tx.set_state(self.agent.id, State::Working, Some(&what)))?)
    }

    /// Timers stop while a laptop sleeps, so look at the clock once a minute.
    async fn doze(&self, until: Millis) {
        sleep(Duration::from_millis((until - self.engine.store.now()).clamp(1, 60_000) as u64)).await;
    }

    async fn send(&self, messages: Option<&[Message]>, pass: &Pass<'_>) -> Result<Reply, Fault> {
        let fetched = self.engine.provider.authorise(&self.model).await?;
        self.engine.hide(fetched.iter().map(String::as_str));
        let request = Request {
            model: &self.model,
            system: &self.history.system,
            tools: &self.history.tools,
            messages: messages.unwrap_or(&self.history.messages),
            written: &self.history.written,
            max_tokens: self.memo.budget(&self.model),
            cache_key: &format!("{}-{}", self.agent.session, self.agent.id),
            stall_timeout: Duration::from_secs_f64(self.engine.recovery.stall_timeout_s),
        };
        self.around.live(&self.agent, Live::Sent { is_for_summary: messages.is_some() });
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
