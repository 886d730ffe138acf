//! Money, lengths of time and counts.

/// In cents, unless that would show a cost as none.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// A length of time in its two largest units, such as `1h 30m`.
pub fn duration(millis: i64) -> String {
    let millis = millis.max(0);
    let seconds = millis / 1000;
    let pair = |size: i64, large: &str, part: i64, small: &str| match seconds % size / part {
        0 => format!("{}{large}", seconds / size),
        rest => format!("{}{large} {rest}{small}", seconds / size),
    };
    match seconds {
        ..10 => format!("{}s", (millis / 100) as f64 / 10.0),
        10..60 => format!("{seconds}s"),
        60..3600 => pair(60, "m", 1, "s"),
        3600..86_400 => pair(3600, "h", 60, "m"),
        _ => pair(86_400, "d", 3600, "h"),
    }
}

/// Such as `950`, `40k`, `12.3k` or `1.2M`.
pub fn tokens(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{}k", (number as f64 / 1e2).round() / 10.0),
        _ => format!("{}M", (number as f64 / 1e5).round() / 10.0),
    }
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    count_as(number, noun, &format!("{noun}s"))
}

/// For a plural that takes more than an `s`.
pub fn count_as(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_at_most_two_units() {
        let shown = [-5, 750, 5000, 59_999, 60_000, 65_000, 5_400_000, 90_000_000].map(duration);
        assert_eq!(shown, ["0s", "0.7s", "5s", "59s", "1m", "1m 5s", "1h 30m", "1d 1h"]);
    }

    #[test]
    fn a_small_cost_does_not_read_as_none() {
        assert_eq!([0.0, 0.0042, 0.0168, 12.5].map(dollars), ["$0.00", "$0.0042", "$0.02", "$12.50"]);
    }

    #[test]
    fn counts_take_the_right_form() {
        assert_eq!([0, 1, 2].map(|number| count(number, "task")), ["0 tasks", "1 task", "2 tasks"]);
        assert_eq!([999, 12_345, 999_949, 999_950].map(tokens), ["999", "12.3k", "999.9k", "1M"]);
    }
}
