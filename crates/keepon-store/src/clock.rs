//! Wall-clock time, behind a trait so that tests can move it.

use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub trait Clock {
    fn now(&self) -> Millis;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Millis {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
    }
}

/// A span in seconds as milliseconds, held to a century so that adding it to a time cannot overflow.
pub fn millis(seconds: f64) -> Millis {
    (seconds.clamp(0.0, 100.0 * 365.0 * 86_400.0) * 1000.0) as Millis
}
