//! The lines around an edit, so that the model sees what it made with no further call.

use std::ops::Range;

use bstr::ByteSlice;
use keepon_text::clip;

use crate::text::BOM;

const AROUND: usize = 3;
/// Of a long edit, whose middle the model has just written itself, only this many lines at each end are shown.
const ENDS: usize = 8;
const MAX_LINE_CHARS: usize = 200;

/// The numbered lines around `changed`, and those of them that are shown uncut.
pub fn around(content: &[u8], changed: Range<usize>) -> (String, Vec<Range<usize>>) {
    let (first, end) = (changed.start.saturating_sub(AROUND).max(1), changed.end + AROUND);
    let (mut text, mut whole) = (String::new(), Vec::new());
    let lines = content.strip_prefix(BOM).unwrap_or(content).lines().zip(1..end);
    for (line, number) in lines.skip(first - 1) {
        if number < first + ENDS || number + ENDS >= end {
            let line = line.to_str_lossy();
            let shown = clip(&line, MAX_LINE_CHARS);
            whole.extend((shown == line).then_some(number..number + 1));
            text += &format!("\n{number:>6}\t{shown}");
        } else if number == first + ENDS {
            text += "\n     …";
        }
    }
    (text, whole)
}
