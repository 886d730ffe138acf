//! Cron expressions and one-shot times in a named time zone. Times are Unix milliseconds.

mod cron;
mod error;
#[cfg(test)]
mod tests;
mod time;
mod zone;

pub use cron::Cron;
pub use error::Error;
pub use time::{parse_at, parse_duration, rfc3339};
pub use zone::zone_name;
