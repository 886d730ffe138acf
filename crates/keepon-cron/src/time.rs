//! Moments and durations as people write them.

use std::time::Duration;

use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::error::{Error, trimmed};
use crate::zone::zone;

/// Keeps a deadline far from overflow wherever it is added to a clock.
const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// Reads RFC 3339, a local date and time in the zone, or a delay from `now_ms` such as `+90s`.
pub fn parse_at(text: &str, now_ms: i64, zone_name: &str) -> Result<i64, Error> {
    let text = trimmed(text)?;
    let moment = match text.strip_prefix('+') {
        Some(delay) => {
            let delay = parse_duration(delay)?;
            Timestamp::from_millisecond(now_ms).and_then(|now| now.checked_add(delay)).ok()
        }
        None => moment(text, &zone(zone_name)?),
    };
    moment.map(|moment| moment.as_millisecond()).ok_or_else(|| Error::Time(text.into()))
}

fn moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    if let Some(offset) = pieces.to_numeric_offset() {
        return offset.to_timestamp(local).ok();
    }
    let zone = pieces.to_time_zone().ok()?.unwrap_or_else(|| zone.clone());
    let candidates = zone.to_ambiguous_timestamp(local);
    let skipped = matches!(candidates.offset(), AmbiguousOffset::Gap { .. });
    let earlier = candidates.earlier().ok()?;
    if skipped { zone.following(earlier).next().map(|change| change.timestamp()) } else { Some(earlier) }
}

/// Reads `90s`, `1h30m`, `7d` or bare seconds. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let text = trimmed(text)?;
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (text.to_ascii_lowercase().parse::<Span>())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .ok(),
    };
    duration.filter(|duration| *duration <= MAX_DURATION).ok_or_else(|| Error::Duration(text.into()))
}

/// Whole seconds with the zone's offset. An unknown zone is shown as UTC, which names the same moment.
pub fn rfc3339(ms: i64, zone_name: &str) -> String {
    let second = ms.div_euclid(1000).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    let moment = Timestamp::from_second(second).unwrap_or_default();
    let offset = zone(zone_name).unwrap_or(TimeZone::UTC).to_offset(moment);
    moment.display_with_offset(offset).to_string()
}
