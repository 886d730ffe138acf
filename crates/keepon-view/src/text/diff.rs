//! Unified diffs, with line numbers and colours.

use std::time::Duration;

use keepon_model::Call;
use ratatui::style::Style;
use ratatui::text::Span;
use similar::TextDiff;

use super::{Row, clean, hang, plain, revealed, wrap};
use crate::theme::{BAD, BOLD, FAINT, GOOD, PLAIN};

/// The lines added and removed in a diff of one file.
pub fn counts(diff: &str) -> (usize, usize) {
    let count = |sign| diff.lines().skip_while(|line| !line.starts_with("@@")).filter(|l| l.starts_with(sign)).count();
    (count('+'), count('-'))
}

/// The lines that a call would write, each after its sign. Their place in the file is not known before it runs.
pub fn proposed(call: &Call) -> Option<String> {
    let input = keepon_names::respelled(&call.name, &call.input);
    let (old, new) = match call.name.as_str() {
        "edit_file" => (input["old_text"].as_str()?, input["new_text"].as_str()?),
        "write_file" => ("", input["content"].as_str()?),
        _ => return None,
    };
    let (old, new) = (revealed(old), revealed(new));
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure().timeout(Duration::from_millis(100)).diff_slices(&old, &new);
    Some(diff.iter_all_changes().map(|change| format!("{} {}\n", change.tag(), change.value())).collect())
}

/// For lines with signs and no numbers.
pub fn sign_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        _ => PLAIN,
    }
}

pub fn rows(diff: &str, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    // The next old and new line numbers, while in a hunk.
    let mut numbers: Option<(u32, u32)> = None;
    for line in clean(diff).lines() {
        if let Some(start) = hunk_start(line) {
            rows.extend(numbers.replace(start).map(|_| Row::styled("   ⋮", FAINT)));
        } else if let Some(files) = line.strip_prefix("diff --git ") {
            numbers = None;
            rows.extend((!rows.is_empty()).then(Row::default));
            rows.extend(plain(files.rsplit(" b/").next().unwrap_or(files), BOLD, width));
        } else if let Some((old, new)) = &mut numbers
            && let Some((sign @ ("+" | "-" | " "), code)) = line.split_at_checked(1)
        {
            let (number, style) = match sign {
                "+" => (*new, GOOD),
                "-" => (*old, BAD),
                _ => (*new, PLAIN),
            };
            (*old, *new) = (old.saturating_add((sign != "+").into()), new.saturating_add((sign != "-").into()));
            let gutter = Span::styled(format!("{number:>4} {sign} "), if sign == " " { FAINT } else { style });
            let code = wrap(&[Span::styled(code.to_owned(), style)], width.saturating_sub(gutter.width()));
            rows.extend(hang(gutter, code));
        } else if line.is_empty() {
            rows.push(Row::default());
        } else if !["--- ", "+++ ", "index ", "\\ "].iter().any(|header| line.starts_with(header)) {
            rows.extend(plain(line, FAINT, width));
        }
    }
    rows
}

fn hunk_start(line: &str) -> Option<(u32, u32)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let number = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    Some((number(old)?, number(new)?))
}
