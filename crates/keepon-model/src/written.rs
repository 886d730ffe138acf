//! The JSON of the turns that an agent sent last, kept so that a step writes only its new ones.
//!
//! A turn is found by a hash of its content, so nothing has to say when a history has changed.

use std::cell::{Ref, RefCell};
use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// It is as large as the history, and belongs with it. An empty one gives the same request.
#[derive(Default)]
pub struct Written {
    hasher: RandomState,
    turns: RefCell<Vec<WrittenTurn>>,
}

pub(crate) struct WrittenTurn {
    hash: u64,
    pub items: Vec<Box<RawValue>>,
}

impl Written {
    /// What `write` makes of each turn, given whether it is one of the last three. `form` is all else that it goes by.
    pub(crate) fn update<'t, Turn: Hash, Item: Serialize>(
        &self,
        form: impl Hash,
        turns: &'t [Turn],
        write: impl Fn(&'t Turn, bool) -> Vec<Item>,
    ) -> serde_json::Result<Ref<'_, Vec<WrittenTurn>>> {
        let mut before = self.turns.take().into_iter();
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
        self.turns.replace(now.collect::<serde_json::Result<_>>()?);
        Ok(self.turns.borrow())
    }
}
