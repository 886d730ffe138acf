//! The guard against an agent that makes the same calls, and gets the same results, again and again.

use std::hash::{DefaultHasher, Hash, Hasher};

use keepon_model::{Block, Message};
use serde::{Deserialize, Serialize};

pub(crate) const WARN_AT: u32 = 5;
pub(crate) const STOP_AT: u32 = 10;
/// A round of up to this many different steps counts as repetition too.
const LONGEST_ROUND: usize = 4;
/// The middle of long output names the file with the rest, which differs each time.
const COMPARED_BYTES: usize = 8_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Repeats {
    /// The entry of the newest reply that has been counted.
    counted: i64,
    recent: Vec<(u64, u32)>,
}

impl Repeats {
    /// How often this step has come with nothing new between; 0 if it has been counted already or made no call.
    pub fn count(&mut self, entry: i64, step: &[Message]) -> u32 {
        if entry <= self.counted || step.iter().all(|message| message.calls().next().is_none()) {
            return 0;
        }
        self.counted = entry;
        let print = fingerprint(step);
        if let Some((_, count)) = self.recent.iter_mut().find(|(seen, _)| *seen == print) {
            *count += 1;
            return *count;
        }
        self.recent.iter_mut().for_each(|(_, count)| *count = 0);
        self.recent.insert(0, (print, 1));
        self.recent.truncate(LONGEST_ROUND);
        1
    }

    pub fn forget(&mut self) {
        self.recent.clear();
    }
}

fn fingerprint(step: &[Message]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for block in step.iter().flat_map(|message| &message.blocks) {
        match block {
            Block::Call(call) => (&call.name, call.input.to_string()).hash(&mut hasher),
            Block::Result(result) => {
                let bytes = result.text.as_bytes();
                let part = bytes.len().min(COMPARED_BYTES);
                (&bytes[..part], &bytes[bytes.len() - part..]).hash(&mut hasher);
                result.images.iter().for_each(|image| image.data.hash(&mut hasher));
            }
            Block::Text { .. } | Block::Image(_) | Block::Thinking { .. } => {}
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use keepon_model::Call;

    use super::*;

    fn highest(steps: &str) -> u32 {
        let mut repeats = Repeats::default();
        let count = |(entry, name): (i64, char)| {
            let call = Call {
                id: entry.to_string(),
                name: name.into(),
                input: serde_json::json!({}),
                malformed: None,
                extra: None,
            };
            repeats.count(entry, &[Message::user(vec![Block::Call(call)])])
        };
        (1..).zip(steps.chars()).map(count).max().unwrap()
    }

    #[test]
    fn counts_rounds_with_nothing_new() {
        assert_eq!(highest("aaaaa"), 5);
        assert_eq!(highest("ababababab"), 5);
        assert_eq!(highest("atbtctdtetft"), 1, "the same failing test between different edits is progress");
    }
}
