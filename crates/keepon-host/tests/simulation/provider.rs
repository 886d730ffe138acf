//! The model's server: it judges each request, notes what it was shown, takes its time, and fails in every way.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use keepon_model::{Bill, Block, Delta, Fault, FaultKind, Message, Provider, Quirk, Reply, Request, Role, Stop, Usage};
use keepon_store::Store;

use crate::kill::Switch;
use crate::record::{Asked, Billed};
use crate::scenario::{PRICE, Scenario, pick};
use crate::{Outcome, brain, checks};

/// In the words of each fault that was made on purpose.
const PROVOKED: &str = "a simulated fault";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    RateLimit,
    Overload,
    Broken,
    Stall,
    Overflow,
    OutputCap,
    Thinking,
    Image,
    Fatal,
    Cut,
    WindowFull,
    Refusal,
    Empty,
    /// It talks, and makes none of its calls.
    Lazy,
    Malformed,
    SameIds,
    /// A stream that breaks after the server has counted its tokens.
    Billed,
    Filtered,
    Invalid,
    OverMinute,
    Amended,
    StaleKey,
    Garbled,
}

impl Mishap {
    #[rustfmt::skip]
    pub const ALL: [Self; 23] = [
        Self::RateLimit, Self::Overload, Self::Broken, Self::Stall, Self::Overflow, Self::OutputCap, Self::Thinking,
        Self::Image, Self::Fatal, Self::Cut, Self::WindowFull, Self::Refusal, Self::Empty, Self::Lazy, Self::Malformed,
        Self::SameIds, Self::Billed, Self::Filtered, Self::Invalid, Self::OverMinute, Self::Amended, Self::StaleKey,
        Self::Garbled,
    ];
}

pub struct Server {
    scenario: Rc<Scenario>,
    /// A connection of its own, to see how far a transcript had come at each request.
    store: Rc<Store>,
    session: String,
    switch: Rc<Switch>,
    dice: RefCell<Rng>,
    in_flight: Cell<usize>,
    pub asked: RefCell<Vec<Asked>>,
    pub billed: RefCell<Vec<Billed>>,
    /// How many hosts have ended or been killed.
    pub lives: Cell<usize>,
}

/// Counts a request until it ends or is dropped.
struct Flight<'a>(&'a Cell<usize>);

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

fn fault(kind: FaultKind) -> Fault {
    Fault { kind, message: format!("{PROVOKED}: {kind:?}"), retry_after: None, bill: None }
}

impl Server {
    pub fn new(scenario: Rc<Scenario>, store: Rc<Store>, session: String, switch: Rc<Switch>) -> Self {
        let dice = RefCell::new(Rng::with_seed(!scenario.seed));
        let (in_flight, asked, billed, lives) = Default::default();
        Self { scenario, store, session, switch, dice, in_flight, asked, billed, lives }
    }

    /// Faults come in bursts, as it takes several in a row to reach a fallback or the end of a guard.
    fn mishap(&self) -> Option<Mishap> {
        let (asked, dice) = (self.asked.borrow(), &mut *self.dice.borrow_mut());
        match asked.last().and_then(|last| last.mishap) {
            _ if asked.len() >= self.scenario.stormy_requests => None,
            Some(last) if dice.f64() < 0.55 => Some(last),
            _ => (dice.f64() < self.scenario.fault_rate).then(|| pick(dice, &Mishap::ALL)),
        }
    }

    fn receive(&self, request: &Request, mishap: Option<Mishap>) -> Outcome<keepon_script::Request> {
        checks::needs_no_repair(request.messages)?;
        let parsed = keepon_script::parse(self.scenario.dialect, &keepon_model::request_body(request))?;
        let agent = self.store.agent_named(&self.session, parsed.agent())?.id;
        let heard = request.messages.iter().filter(|message| message.role == Role::User).map(Message::text);
        self.asked.borrow_mut().push(Asked {
            agent,
            last_entry: self.store.last_entry(agent)?,
            shown: heard.filter(|text| !text.is_empty()).collect(),
            last_event: self.store.last_event()?,
            life: self.lives.get(),
            is_over_window: parsed.tokens * self.scenario.token_weight > self.scenario.true_window,
            is_compaction: parsed.is_compaction(),
            in_flight: self.in_flight.get(),
            mishap,
        });
        Ok(parsed)
    }

    fn answer(&self, request: &keepon_script::Request, mishap: Option<Mishap>) -> Result<Reply, Fault> {
        let (scenario, dice) = (&self.scenario, &mut *self.dice.borrow_mut());
        let (input, window) = (request.tokens * scenario.token_weight, scenario.true_window);
        if input > window {
            let kind = FaultKind::Overflow { window: dice.bool().then_some(window) };
            return Err(Fault { message: "the prompt is too long".into(), ..fault(kind) });
        }
        // No two bills have the same output, so each can be told in the meter.
        let usage = Usage { input, output: 100 + self.billed.borrow().len() as u64, ..Usage::default() };
        let mut reply = Reply {
            message: Message { role: Role::Assistant, blocks: brain::think(scenario, request), origin: None },
            stop: Stop::Finished,
            usage,
            cost: dice.bool().then(|| dice.f64() / 100.0),
        };
        let spoiled = mishap.map_or(Ok(()), |mishap| spoil(&mut reply, mishap, dice));
        if spoiled.as_ref().err().is_none_or(|fault| fault.bill.is_some()) {
            let listed = (usage.input as f64 * PRICE.0 + usage.output as f64 * PRICE.1) / 1e6;
            let (life, is_to_the_dead) = (self.lives.get(), self.switch.dead.get());
            self.billed.borrow_mut().push(Billed { usage, cost: reply.cost.unwrap_or(listed), life, is_to_the_dead });
        }
        spoiled.map(|()| reply)
    }
}

fn spoil(reply: &mut Reply, mishap: Mishap, dice: &mut Rng) -> Result<(), Fault> {
    let calls = reply.message.blocks.iter_mut().filter_map(|block| match block {
        Block::Call(call) => Some(call),
        _ => None,
    });
    match mishap {
        Mishap::RateLimit => {
            let retry_after = dice.bool().then(|| Duration::from_secs(dice.u64(1..100)));
            return Err(Fault { retry_after, ..fault(FaultKind::RateLimited) });
        }
        Mishap::Overload => return Err(fault(FaultKind::Overloaded)),
        Mishap::Broken | Mishap::Stall => return Err(fault(FaultKind::Transient)),
        Mishap::Overflow => return Err(fault(FaultKind::Overflow { window: None })),
        Mishap::OutputCap => return Err(fault(FaultKind::OutputCap { most: dice.bool().then_some(2000) })),
        Mishap::Thinking => return Err(fault(FaultKind::Thinking)),
        Mishap::Image => return Err(fault(FaultKind::Image)),
        Mishap::Fatal => return Err(fault(FaultKind::Fatal)),
        Mishap::Billed => {
            let bill = Bill { usage: reply.usage, cost: reply.cost, output_bytes: 400 };
            return Err(Fault { bill: Some(bill.into()), ..fault(FaultKind::Transient) });
        }
        Mishap::Filtered => return Err(fault(FaultKind::Content)),
        Mishap::Invalid => return Err(fault(FaultKind::Invalid)),
        Mishap::OverMinute => return Err(fault(FaultKind::OverMinute { limit: 30_000, excess: dice.u64(1..3000) })),
        Mishap::Amended => return Err(fault(FaultKind::Amended(Quirk::NoCacheKey))),
        Mishap::StaleKey => return Err(fault(FaultKind::StaleKey)),
        Mishap::Garbled => reply.stop = Stop::Garbled,
        Mishap::Cut => reply.stop = Stop::Cut,
        Mishap::WindowFull => reply.stop = Stop::WindowFull,
        Mishap::Refusal => reply.stop = Stop::Refused(PROVOKED.into()),
        Mishap::Empty => reply.message.blocks.truncate(dice.usize(..=1)),
        Mishap::Lazy => reply.message.blocks = vec![Block::text("I will get to it.")],
        Mishap::Malformed => {
            calls.for_each(|call| (call.input, call.malformed) = (serde_json::json!({}), Some(PROVOKED.into())))
        }
        Mishap::SameIds => calls.for_each(|call| call.id = pick(dice, &["", "call_0"]).into()),
    }
    Ok(())
}

#[async_trait::async_trait(?Send)]
impl Provider for Server {
    async fn send(&self, request: Request<'_>, on_delta: &dyn for<'d> Fn(Delta<'d>)) -> Result<Reply, Fault> {
        self.switch.unwind_if_dead();
        self.in_flight.update(|count| count + 1);
        let (_flight, mishap) = (Flight(&self.in_flight), self.mishap());
        let parsed = match self.receive(&request, mishap) {
            Ok(parsed) => parsed,
            Err(why) => self.switch.fail(format!("a request is not valid: {why}")),
        };
        let latency = Duration::from_millis(pick(&mut self.dice.borrow_mut(), &[0, 1, 300, 1000, 1000, 4000]));
        if matches!(mishap, None | Some(Mishap::Broken | Mishap::Stall)) {
            on_delta(Delta::Text("Well"));
        }
        tokio::time::sleep(if mishap == Some(Mishap::Stall) { request.stall_timeout } else { latency }).await;
        self.answer(&parsed, mishap)
    }
}
