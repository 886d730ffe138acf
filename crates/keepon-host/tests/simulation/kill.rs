//! The paused clock, and killing a host at an exact commit.
//!
//! The commit's observer unwinds the code that made it. Other tasks of that host may still be polled once, but each
//! transaction reads the clock before it does anything, and a dead host's clock unwinds too.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use keepon_store::{Clock, Millis};
use tokio::sync::Notify;
use tokio::time::Instant;

pub const EPOCH: Millis = 1_800_000_000_000;
/// Far more than any scenario needs, so that a host that spins fails its seed.
const MOST_COMMITS: u64 = 20_000;

#[derive(Default)]
pub struct Switch {
    /// The commits at which the host dies.
    fatal: Vec<u64>,
    pub commits: Cell<u64>,
    pub dead: Cell<bool>,
    pub died: Notify,
    pub failure: RefCell<Option<String>>,
}

impl Switch {
    pub fn new(gaps: &[u64]) -> Self {
        Self { fatal: (1..=gaps.len()).map(|count| gaps[..count].iter().sum()).collect(), ..Self::default() }
    }

    pub fn committed(&self) {
        self.commits.update(|count| count + 1);
        if self.dead.get() {
            self.fail("a dead host made a commit".into());
        } else if self.commits.get() > MOST_COMMITS {
            self.fail(format!("the run does not end: it has made {MOST_COMMITS} commits"));
        } else if self.fatal.contains(&self.commits.get()) {
            self.kill();
        }
    }

    /// Fails the seed from inside the host.
    pub fn fail(&self, why: String) -> ! {
        self.failure.borrow_mut().get_or_insert(why);
        self.kill()
    }

    pub fn unwind_if_dead(&self) {
        if self.dead.get() {
            self.kill();
        }
    }

    fn kill(&self) -> ! {
        self.dead.set(true);
        self.died.notify_waiters();
        // Unlike a panic, this prints nothing.
        std::panic::resume_unwind(Box::new("killed"))
    }
}

pub struct PausedClock {
    pub start: Instant,
    /// Set on a host's clock.
    pub switch: Option<Rc<Switch>>,
}

impl Clock for PausedClock {
    fn now(&self) -> Millis {
        self.switch.iter().for_each(|switch| switch.unwind_if_dead());
        EPOCH + self.start.elapsed().as_millis() as Millis
    }
}
