//! A session's limits on cost, steps and time.

use std::fmt;

use keepon_store::{Flags, Meter, Millis, millis};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub max_cost: Option<f64>,
    pub max_steps: Option<u64>,
    pub max_time: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reached {
    Cost { spent: f64, limit: f64 },
    Steps(u64),
    Time(Millis),
}

impl Limits {
    pub fn new(flags: &Flags, settings: &keepon_settings::Limits) -> Self {
        Self {
            max_cost: flags.max_cost.or(settings.max_cost),
            max_steps: flags.max_steps.or(settings.max_steps),
            max_time: flags.max_time_s.or(settings.max_time_s).map(millis),
        }
    }

    pub fn reached(&self, meter: &Meter) -> Option<Reached> {
        let cost =
            self.max_cost.filter(|&limit| meter.cost >= limit).map(|limit| Reached::Cost { spent: meter.cost, limit });
        let steps = self.max_steps.filter(|&limit| meter.steps >= limit).map(Reached::Steps);
        cost.or(steps).or(self.max_time.filter(|&limit| meter.elapsed >= limit).map(Reached::Time))
    }
}

impl Reached {
    /// The flag that allows as much again as was used.
    pub fn twice_as_high(self, used: &Meter) -> String {
        match self {
            Self::Cost { spent, .. } => format!("--max-cost {:.2}", (spent * 2.0).max(0.01)),
            Self::Steps(_) => format!("--max-steps {}", used.steps.saturating_mul(2).max(1)),
            Self::Time(_) => format!("--max-time {}s", (used.elapsed / 500).max(1)),
        }
    }
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Cost { spent, limit } => {
                write!(
                    f,
                    "the cost limit of ${limit} is reached ({} spent); going on needs a higher --max-cost",
                    keepon_text::dollars(spent)
                )
            }
            Self::Steps(limit) => {
                write!(f, "the step limit of {limit} is reached; going on needs a higher --max-steps")
            }
            Self::Time(limit) => {
                write!(
                    f,
                    "the time limit of {} s is reached; going on needs a higher --max-time",
                    limit as f64 / 1000.0
                )
            }
        }
    }
}
