//! `keepon undo`, and `/undo` in the view.

use keepon_host::Place;
use keepon_store::News;
use keepon_undo::{Direction, Undone};

use crate::cli::Format;
use crate::failure::Failure;
use crate::out;

pub fn run(place: &Place, redo: bool, format: Format) -> Result<(), Failure> {
    let (outcome, words) = take_back(place, redo)?;
    if format.json { out::json(&outcome) } else { out::say(words) }
}

/// Tells the lead of the turn, the newest one and those at work. Returns the words for the person too.
pub fn take_back(place: &Place, redo: bool) -> Result<(Undone, String), Failure> {
    let store = place.store()?;
    let outcome = place.history()?.go(if redo { Direction::Redo } else { Direction::Undo }).map_err(Failure::failed)?;
    let verb = if redo { "Brought back" } else { "Took back" };
    let words = format!("{verb} the changes of the turn \"{}\".\n{}", outcome.turn.title, outcome.lines().join("\n"));
    let command = if redo { "undo --redo" } else { "undo" };
    let notice =
        News::notice(format!("The person ran `{command}`. {words}\nRead these files again before you rely on them."));
    store.write(|tx| {
        for (age, session) in tx.sessions()?.iter().enumerate() {
            if age == 0 || session.id == outcome.turn.session || tx.host_of(&session.id)?.is_some() {
                tx.post_quietly(tx.lead(&session.id)?.id, &notice)?;
            }
        }
        Ok::<_, keepon_store::Error>(())
    })?;
    Ok((outcome, words))
}
