//! Why a schedule's text cannot be read.

/// Why an expression, a zone, a time or a duration was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the text is longer than {MAX_BYTES} bytes, too long for a schedule or a time; shorten it")]
    TooLong,
    #[error("unknown time zone {0:?}; give an IANA name such as Europe/Berlin or UTC")]
    Zone(String),
    #[error("the local time zone, {0:?}, cannot be read; give an IANA name such as Europe/Berlin or UTC, or mend TZ")]
    LocalZone(String),
    #[error(
        "a cron expression has five fields (minute, hour, day of month, month, day of week), \
         but {expression:?} has {found}; for example, \"0 9 * * 1-5\" is 09:00 on weekdays"
    )]
    FieldCount { expression: String, found: usize },
    #[error("the {field} field {text:?} is wrong; use {allowed}, as *, a, a-b (low to high), a,b or */n (n from 1)")]
    Field { field: &'static str, text: String, allowed: &'static str },
    #[error("{0:?} never fires, since none of its months has such a day; change the day of month or the month")]
    NeverFires(String),
    #[error("{0:?} is not a time; write 2030-01-31T09:00:00Z, a local 2030-01-31 09:00, or a delay such as +90s")]
    Time(String),
    #[error("{0:?} is not a duration of at most 100 years; write it as 90s, 15m, 1h30m or 7d")]
    Duration(String),
}

/// Well above an expression that lists every value of every field.
pub(crate) const MAX_BYTES: usize = 1024;

pub(crate) fn trimmed(text: &str) -> Result<&str, Error> {
    if text.len() > MAX_BYTES { Err(Error::TooLong) } else { Ok(text.trim()) }
}
