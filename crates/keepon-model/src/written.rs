//! The JSON of the turns that were sent last, kept so that a step writes only its new ones.
//!
//! A turn is found by a hash of all that goes into its JSON, so nothing has to say when a history has changed.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::repair::Turn;

/// Each is as large as its history. The agents of a larger team write all of their turns at each step.
const MOST_HISTORIES: usize = 8;

#[derive(Default)]
pub(crate) struct Written {
    hasher: RandomState,
    /// By the request's `cache_key`, the newest first.
    histories: VecDeque<(String, Vec<WrittenTurn>)>,
}

struct WrittenTurn {
    hash: u64,
    items: Vec<Box<RawValue>>,
}

impl Written {
    /// What `write` makes of each turn, given whether it is one of the last three. `form` is all else that it goes by.
    pub fn items<'t, 'a, Item: Serialize>(
        &mut self,
        key: &str,
        form: impl Hash,
        turns: &'t [Turn<'a>],
        write: impl Fn(&'t Turn<'a>, bool) -> Vec<Item>,
    ) -> serde_json::Result<Vec<&RawValue>> {
        let place = self.histories.iter().position(|(own, _)| own == key);
        let mut before = place.and_then(|place| self.histories.remove(place)).unwrap_or_default().1.into_iter();
        let now = turns.iter().enumerate().map(|(place, turn)| {
            let is_recent = place + 3 >= turns.len();
            let hash = self.hasher.hash_one((&form, is_recent, turn));
            match before.next().filter(|written| written.hash == hash) {
                Some(written) => Ok(written),
                None => {
                    let items = write(turn, is_recent).iter().map(to_raw_value).collect::<Result<_, _>>()?;
                    Ok(WrittenTurn { hash, items })
                }
            }
        });
        let now = now.collect::<serde_json::Result<_>>()?;
        self.histories.truncate(MOST_HISTORIES - 1);
        self.histories.push_front((key.into(), now));
        Ok(self.histories[0].1.iter().flat_map(|turn| &turn.items).map(Box::as_ref).collect())
    }
}
