//! Five-field cron expressions.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{Error, trimmed};
use crate::zone::zone;

const FIELDS: [(&str, &str); 5] = [
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of month", "1-31"),
    ("month", "1-12 or JAN-DEC"),
    ("day of week", "0-7 or SUN-SAT"),
];

/// About five weeks of a schedule that fires every minute.
const MAX_COUNT: usize = 50_000;

/// A checked expression in its time zone.
///
/// A local time that a clock change skips fires when the gap ends, and one that it repeats fires once.
/// An expression that takes every hour names no time of day, so it keeps its pace through both changes.
#[derive(Debug, Clone)]
pub struct Cron {
    pattern: croner::Cron,
    zone: TimeZone,
}

impl Cron {
    pub fn parse(expression: &str, zone_name: &str) -> Result<Cron, Error> {
        let expression = trimmed(expression)?;
        let fields: Vec<&str> = expression.split_whitespace().collect();
        if fields.len() != FIELDS.len() {
            return Err(Error::FieldCount { expression: expression.into(), found: fields.len() });
        }
        for (index, (text, (field, allowed))) in fields.iter().zip(FIELDS).enumerate() {
            if !is_valid_alone(index, text) {
                return Err(Error::Field { field, text: (*text).into(), allowed });
            }
        }
        let never = || Error::NeverFires(expression.into());
        let mut pattern = compile(&fields, FixedTimeRule::All).ok_or_else(never)?;
        if (0..24).all(|hour| pattern.pattern.hour_match(hour) == Ok(true)) {
            pattern = compile(&fields, FixedTimeRule::SingleValue).ok_or_else(never)?;
        }
        if pattern.find_next_occurrence(&jiff::civil::datetime(2000, 1, 1, 0, 0, 0, 0), true).is_err() {
            return Err(never());
        }
        Ok(Cron { pattern, zone: zone(zone_name)? })
    }

    /// The first firing strictly after `ms`.
    pub fn next_after(&self, ms: i64) -> Option<i64> {
        let from = Timestamp::from_second(ms.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        let next = self.pattern.find_next_occurrence(&from, false).ok()?;
        Some(next.timestamp().as_millisecond())
    }

    /// How many firings lie after `after_ms`, up to and including `until_ms`. Counting stops at 50,000.
    pub fn count_between(&self, after_ms: i64, until_ms: i64) -> u64 {
        let firings = std::iter::successors(self.next_after(after_ms), |&ms| self.next_after(ms));
        firings.take(MAX_COUNT).take_while(|&ms| ms <= until_ms).count() as u64
    }

    /// The expression in plain words.
    pub fn describe(&self) -> String {
        self.pattern.describe().trim_end_matches('.').to_owned()
    }
}

fn compile(fields: &[&str], rule: FixedTimeRule) -> Option<croner::Cron> {
    CronParser::builder().sloppy_ranges(true).fixed_time_rule(rule).build().parse(&fields.join(" ")).ok()
}

/// The parser's errors do not name the field, so each is tried among wildcards.
fn is_valid_alone(index: usize, text: &str) -> bool {
    let fields: [&str; 5] = std::array::from_fn(|at| if at == index { text } else { "*" });
    !text.split(',').any(str::is_empty) && compile(&fields, FixedTimeRule::All).is_some()
}
