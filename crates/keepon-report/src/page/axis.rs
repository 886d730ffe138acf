//! The time axis that the timeline and the cost curve share, so that one can be read against the other.

use keepon_store::Millis;
use keepon_text::duration;

pub(super) const LEFT: i64 = 110;
pub(super) const RIGHT: i64 = 980;

const STEPS_S: [i64; 18] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
const MAX_TICKS: i64 = 9;

pub(super) struct Axis {
    length: Millis,
}

pub(super) struct Tick {
    pub at: i64,
    pub label: String,
}

impl Axis {
    pub fn new(length: Millis) -> Self {
        Self { length: length.max(1000) }
    }

    pub fn x(&self, time: Millis) -> i64 {
        LEFT + (time as f64 / self.length as f64 * (RIGHT - LEFT) as f64).round() as i64
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let least = self.length / MAX_TICKS;
        let whole_days = (least / 86_400_000 + 1) * 86_400_000;
        let step = STEPS_S.iter().map(|seconds| seconds * 1000).find(|&step| step > least).unwrap_or(whole_days);
        (0..=self.length / step).map(|n| Tick { at: self.x(n * step), label: duration(n * step) }).collect()
    }
}
