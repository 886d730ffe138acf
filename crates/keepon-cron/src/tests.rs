//! Firing times, clock changes and refusals.

use std::time::Duration;

use super::*;

const ZONE: &str = "America/New_York";

fn at(text: &str) -> i64 {
    parse_at(text, 0, ZONE).unwrap()
}

fn firings(expression: &str, from: &str) -> impl Iterator<Item = i64> + use<> {
    let cron = Cron::parse(expression, ZONE).unwrap();
    std::iter::successors(cron.next_after(at(from)), move |&ms| cron.next_after(ms))
}

#[test]
fn next_firings() {
    for (expression, from, expected) in [
        ("15 8 * * mon-FRI", "2030-01-04 08:15", "01-07T08:15:00-05:00 01-08T08:15:00-05:00"),
        ("*/45 * * * *", "2030-01-01 00:44:59.999", "01-01T00:45:00-05:00 01-01T01:00:00-05:00"),
        ("0 0 9 * 7", "2030-01-01", "01-06T00:00:00-05:00 01-09T00:00:00-05:00"),
        ("0 0 */10 * 5", "2030-01-01", "01-04T00:00:00-05:00 01-11T00:00:00-05:00 01-18T00:00:00-05:00"),
        ("0 0 30 2 1", "2030-01-01", "02-04T00:00:00-05:00"),
        ("15,45 2 * * *", "2030-03-10", "03-10T03:00:00-04:00 03-11T02:15:00-04:00"),
        ("0 2,3 * * *", "2030-03-10", "03-10T03:00:00-04:00 03-11T02:00:00-04:00"),
        ("0 */2 * * *", "2030-03-10", "03-10T03:00:00-04:00 03-10T04:00:00-04:00"),
        ("*/30 1 * * *", "2030-11-03", "11-03T01:00:00-04:00 11-03T01:30:00-04:00 11-04T01:00:00-05:00"),
        ("30 1 * * *", "2030-11-03T01:10:00-05:00", "11-04T01:30:00-05:00"),
        ("30 0-23 * * *", "2030-11-03 01:00", "11-03T01:30:00-04:00 11-03T01:30:00-05:00"),
    ] {
        for (got, wanted) in firings(expression, from).chain([0]).zip(expected.split(' ')) {
            assert_eq!(rfc3339(got, ZONE), format!("2030-{wanted}"), "{expression}");
        }
    }
}

#[test]
fn a_year_through_both_clock_changes() {
    let (start, end) = (at("2030-01-01"), at("2031-01-01"));
    for (expression, count) in [("30 1 * * *", 365), ("30 2 * * *", 365), ("30 1,2 * * *", 730), ("7 * * * *", 8760)] {
        assert_eq!(Cron::parse(expression, ZONE).unwrap().count_between(start, end), count, "{expression}");
    }
    for day in ["2030-03-10", "2030-11-03"] {
        let times: Vec<i64> = firings("*/5 * * * *", day).take(60).collect();
        assert!(times.len() == 60 && times.windows(2).all(|pair| pair[1] - pair[0] == 300_000), "{day}");
    }
}

#[test]
fn counting_is_bounded_and_includes_its_end() {
    let cron = Cron::parse("* * * * *", "utc").unwrap();
    assert_eq!([0, 59_999, 60_000, i64::MAX].map(|until| cron.count_between(0, until)), [0, 0, 1, 50_000]);
    assert_eq!([cron.next_after(i64::MAX), cron.next_after(i64::MIN)], [None, None]);
}

#[test]
fn refusals_name_the_cause() {
    for (expression, cause) in [
        ("60 * * * *", "minute field"),
        ("*/0 * * * *", "minute field"),
        (", * * * *", "minute field"),
        ("0 9-3 * * *", "hour field"),
        ("0 0 0 * *", "day of month field"),
        ("0 0 1 十 *", "the month field"),
        ("0 0 * * 8", "day of week field"),
        ("0 0 0 * * *", "has 6"),
        ("", "has 0"),
        ("0 0 31 4,6 *", "never fires"),
        (&"1,".repeat(600), "too long"),
    ] {
        let error = Cron::parse(expression, ZONE).unwrap_err().to_string();
        assert!(error.contains(cause), "{expression}: {error}");
    }
}

#[test]
fn plain_words() {
    assert_eq!(Cron::parse("0 9 * * 1", ZONE).unwrap().describe(), "At 09:00, on Monday");
}

#[test]
fn zones() {
    assert_eq!(zone_name(Some(" europe/BERLIN")).unwrap(), "Europe/Berlin");
    assert!(zone_name(Some(&zone_name(None).unwrap())).is_ok());
    for name in ["Mars/Olympus", "", "../etc/passwd", "Etc/Unknown", "UTC+2"] {
        assert_eq!(zone_name(Some(name)), Err(Error::Zone(name.into())));
    }
}

#[test]
fn moments() {
    for (text, expected) in [
        ("2030-06-01T12:00:00.9Z", "2030-06-01T08:00:00-04:00"),
        ("2030-06-01t12:00:00+02:00", "2030-06-01T06:00:00-04:00"),
        ("2030-03-10 02:30", "2030-03-10T03:00:00-04:00"),
        ("2030-11-03T01:30", "2030-11-03T01:30:00-04:00"),
        ("+2h30m", "1969-12-31T21:30:00-05:00"),
    ] {
        assert_eq!(rfc3339(at(text), ZONE), expected);
    }
    for text in ["tomorrow", "2030-02-30 09:00", "+", "+-5s", "90s"] {
        assert!(parse_at(text, 0, ZONE).is_err(), "{text}");
    }
    assert_eq!(rfc3339(0, "UTC"), "1970-01-01T00:00:00+00:00");
}

#[test]
fn durations() {
    for (text, seconds) in [("2H", 7200), (" 90 ", 90), ("1h30m", 5400), ("7d", 604_800), ("1.5h", 5400), ("0", 0)] {
        assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
    }
    for text in ["", "-1", "-2h", "2h ago", "nan", "1e30", "99999999d", "1mo", "soon"] {
        assert_eq!(parse_duration(text), Err(Error::Duration(text.into())));
    }
}

#[test]
fn a_local_zone_with_no_name_is_kept_as_its_rule() {
    let (file, rule) = (tempfile::NamedTempFile::new().unwrap(), "CET-1CEST,M3.5.0,M10.5.0/3");
    std::fs::write(&file, format!("TZif2\0\0\n{rule}\n")).unwrap();
    for tz in [rule.to_owned(), format!(":{}", file.path().display())] {
        let stored = crate::zone::local_rule(Some(&tz)).unwrap();
        assert_eq!(zone_name(Some(&stored)).unwrap(), rule);
        let nine = |day| rfc3339(Cron::parse("0 9 * * *", &stored).unwrap().next_after(at(day)).unwrap(), &stored);
        assert_eq!(["2030-01-01", "2030-07-01"].map(nine), ["2030-01-01T09:00:00+01:00", "2030-07-01T09:00:00+02:00"]);
    }
    assert_eq!(crate::zone::local_rule(Some("Mars/Olympus")), Err(Error::LocalZone("Mars/Olympus".into())));
}
