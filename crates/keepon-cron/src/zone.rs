//! Time zones, by the text that is stored with a schedule: an IANA name or, for a zone with none, a POSIX rule.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::error::{Error, trimmed};

const LOCAL_FILE: &str = "/etc/localtime";

pub(crate) fn zone(name: &str) -> Result<TimeZone, Error> {
    let name = trimmed(name)?;
    // UTC needs no database, which is slow to open and may be missing.
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let named = TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some());
    named.or_else(|| TimeZone::posix(name).ok()).ok_or_else(|| Error::Zone(name.into()))
}

/// The text to store for the given zone, or for the local one.
pub fn zone_name(given: Option<&str>) -> Result<String, Error> {
    let Some(given) = given else {
        return match TimeZone::try_system().ok().as_ref().and_then(TimeZone::iana_name) {
            Some(name) => Ok(name.into()),
            None => local_rule(std::env::var("TZ").ok().as_deref()),
        };
    };
    // As a POSIX rule, UTC+2 is two hours behind UTC, which is never what a person means by it.
    let is_offset = ["UTC+", "UTC-", "GMT+", "GMT-"].iter().any(|start| given.trim().to_uppercase().starts_with(start));
    match zone(given)?.iana_name() {
        Some(name) => Ok(name.into()),
        None if is_offset => Err(Error::Zone(given.trim().into())),
        None => Ok(given.trim().into()),
    }
}

/// The rule of a local zone that has no name: `tz` itself, or the one that ends the zone's file.
pub(crate) fn local_rule(tz: Option<&str>) -> Result<String, Error> {
    let file = match tz.map(str::trim) {
        Some("") => return Ok("UTC".into()),
        None if !Path::new(LOCAL_FILE).exists() => return Ok("UTC".into()),
        None => LOCAL_FILE,
        Some(rule) if TimeZone::posix(rule).is_ok() => return Ok(rule.into()),
        Some(path) => path.trim_start_matches(':'),
    };
    match closing_rule(Path::new(file)) {
        Some(rule) if rule == "UTC0" => Ok("UTC".into()),
        rule => rule.ok_or_else(|| Error::LocalZone(file.into())),
    }
}

/// A zone file's last line is the rule for all times to come (RFC 8536).
fn closing_rule(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|about| about.is_file() && about.len() < 1 << 20)?;
    let bytes = std::fs::read(file).ok().filter(|bytes| bytes.starts_with(b"TZif"))?;
    let rule = str::from_utf8(bytes.strip_suffix(b"\n")?.rsplit(|&byte| byte == b'\n').next()?).ok()?;
    TimeZone::posix(rule).is_ok().then(|| rule.into())
}
