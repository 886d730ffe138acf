//! How much of a file an agent has been shown, which decides whether it may replace all of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Seen {
    /// All of the file with this fingerprint.
    Whole(String),
    /// Only these lines, numbered from 1, of the `total` that it has.
    Part { fingerprint: String, lines: Vec<Range<usize>>, total: Option<usize> },
}

impl Seen {
    pub(crate) fn lines(fingerprint: String, mut shown: Vec<Range<usize>>, total: Option<usize>) -> Self {
        shown.retain(|range| !range.is_empty());
        shown.sort_by_key(|range| range.start);
        shown.dedup_by(|next, held| {
            let touches = next.start <= held.end;
            if touches {
                held.end = held.end.max(next.end);
            }
            touches
        });
        match total {
            Some(total) if first_gap(&shown) > total => Self::Whole(fingerprint),
            _ => Self::Part { fingerprint, lines: shown, total },
        }
    }

    pub fn fingerprint(&self) -> &str {
        let (Self::Whole(fingerprint) | Self::Part { fingerprint, .. }) = self;
        fingerprint
    }

    /// The first line that was not shown in full.
    pub(crate) fn first_unseen(&self) -> Option<usize> {
        match self {
            Self::Whole(_) => None,
            Self::Part { lines, .. } => Some(first_gap(lines)),
        }
    }

    /// This together with what was shown earlier, if that was of the same content.
    pub fn and(self, earlier: Option<Self>) -> Self {
        match (earlier.filter(|earlier| earlier.fingerprint() == self.fingerprint()), self) {
            (Some(Self::Part { lines: before, .. }), Self::Part { fingerprint, lines, total }) => {
                Self::lines(fingerprint, [before, lines].concat(), total)
            }
            (Some(whole @ Self::Whole(_)), _) => whole,
            (_, now) => now,
        }
    }
}

fn first_gap(lines: &[Range<usize>]) -> usize {
    lines.first().filter(|range| range.start == 1).map_or(1, |range| range.end)
}
