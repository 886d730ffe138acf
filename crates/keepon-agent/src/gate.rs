//! What all agents' requests pass through: a cap on those in flight, each provider's cool-down, and the fallback.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

const OVERLOADS_BEFORE_FALLBACK: u32 = 3;
const FALLBACK_FOR: Duration = Duration::from_secs(300);

pub(crate) struct Gate {
    places: Semaphore,
    in_flight: Cell<usize>,
    cool_downs: RefCell<HashMap<String, CoolDown>>,
    overloads: RefCell<HashMap<String, (u32, Instant)>>,
    /// The models that have given a reply.
    answered: RefCell<HashSet<String>>,
    changed: Notify,
}

#[derive(Clone, Copy)]
struct CoolDown {
    until: Instant,
    /// The one request that goes first is on its way.
    probing: bool,
}

/// The right to have one request in flight.
pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    /// The provider, while this is the request that goes first after its cool-down.
    probe: Cell<Option<&'a str>>,
    _place: Option<SemaphorePermit<'a>>,
}

impl Gate {
    pub fn new(max_requests: usize) -> Self {
        Self {
            places: Semaphore::new(max_requests.clamp(1, Semaphore::MAX_PERMITS)),
            in_flight: Cell::new(0),
            cool_downs: RefCell::default(),
            overloads: RefCell::default(),
            answered: RefCell::default(),
            changed: Notify::new(),
        }
    }

    pub async fn enter<'a>(&'a self, provider: &'a str) -> Pass<'a> {
        loop {
            let place = self.places.acquire().await.ok();
            let cool_down = self.cool_downs.borrow().get(provider).copied();
            match cool_down {
                Some(CoolDown { until, .. }) if until > Instant::now() => {
                    drop(place);
                    sleep_until(until).await;
                }
                Some(CoolDown { probing: true, .. }) => {
                    drop(place);
                    self.changed.notified().await;
                }
                _ => {
                    let probe =
                        self.cool_downs.borrow_mut().get_mut(provider).map(|cool_down| cool_down.probing = true);
                    self.in_flight.update(|count| count + 1);
                    return Pass { gate: self, probe: Cell::new(probe.map(|()| provider)), _place: place };
                }
            }
        }
    }

    /// Holds every agent's requests to `provider`.
    pub fn cool_down(&self, provider: &str, wait: Duration) {
        let until = Instant::now() + wait;
        let mut cool_downs = self.cool_downs.borrow_mut();
        let cool_down = cool_downs.entry(provider.into()).or_insert(CoolDown { until, probing: false });
        cool_down.until = cool_down.until.max(until);
    }

    pub async fn drained(&self) {
        while self.in_flight.get() > 0 {
            self.changed.notified().await;
        }
    }

    /// Counts a model's overloads in a row.
    pub fn record(&self, model: &str, overloaded: bool) {
        let mut overloads = self.overloads.borrow_mut();
        let count = overloads.remove(model).map_or(0, |(count, _)| count);
        if overloaded {
            overloads.insert(model.into(), (count + 1, Instant::now()));
        }
    }

    pub fn record_reply(&self, model: String) {
        self.answered.borrow_mut().insert(model);
    }

    pub fn has_answered(&self, model: &str) -> bool {
        self.answered.borrow().contains(model)
    }

    /// Whether requests should go to the fallback instead of this model.
    pub fn avoids(&self, model: &str) -> bool {
        let overloads = self.overloads.borrow();
        overloads
            .get(model)
            .is_some_and(|(count, last)| *count >= OVERLOADS_BEFORE_FALLBACK && last.elapsed() < FALLBACK_FOR)
    }
}

impl Pass<'_> {
    /// The provider is answering, so its cool-down is over for everyone, unless a new one has begun.
    pub fn answered(&self) {
        self.end_probe(true);
    }

    fn end_probe(&self, answered: bool) {
        let Some(provider) = self.probe.take() else { return };
        let mut cool_downs = self.gate.cool_downs.borrow_mut();
        match cool_downs.get_mut(provider) {
            Some(cool_down) if !answered || cool_down.until > Instant::now() => cool_down.probing = false,
            _ => drop(cool_downs.remove(provider)),
        }
        self.gate.changed.notify_waiters();
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.end_probe(false);
        self.gate.in_flight.update(|count| count - 1);
        if self.gate.in_flight.get() == 0 {
            self.gate.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, timeout};

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn one_request_goes_first_after_a_cool_down() {
        let (gate, start) = (Gate::new(8), Instant::now());
        gate.cool_down("p", Duration::from_secs(30));
        drop(gate.enter("other").await);
        assert_eq!(start.elapsed(), Duration::ZERO);
        let first = gate.enter("p").await;
        assert_eq!(start.elapsed(), Duration::from_secs(30));
        assert!(timeout(HOUR, gate.enter("p")).await.is_err());
        first.answered();
        assert!(timeout(HOUR, gate.enter("p")).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_model_is_tried_again_after_five_minutes() {
        let gate = Gate::new(1);
        for expected in [false, false, true] {
            gate.record("m", true);
            assert_eq!(gate.avoids("m"), expected);
        }
        advance(FALLBACK_FOR).await;
        assert!(!gate.avoids("m"));
    }
}
