//! `keepon trust`: allows exactly what it has shown.

use std::io::{self, IsTerminal};

use keepon_host::{Place, TRUST};

use crate::failure::Failure;
use crate::out;

pub fn grant(place: &Place) -> Result<(), Failure> {
    let store = place.store()?;
    let gated = place.settings(&store, false)?.gated;
    if gated.items.is_empty() {
        return out::say("Nothing in this project's files needs trust.");
    }
    let items: String = gated.items.iter().map(|item| format!("\n  {item}")).collect();
    let shown = format!("The files in {} want to:{items}", place.project.checkout.display());
    if gated.trusted {
        return out::say(format!("{shown}\nAll of this is trusted already. `keepon trust --revoke` takes that back."));
    }
    if io::stdin().is_terminal() {
        // On standard error, so that the question is seen even if the output goes to a file.
        out::note(format!("{shown}\nAllow all of this? [y/N]"));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Err(Failure::failed("nothing was trusted"));
        }
    } else {
        // A reader that has left must not make it look as if trust had been given.
        out::say(shown).map_err(|_| Failure::failed("cannot show what needs trust, so nothing was trusted"))?;
    }
    store.write(|tx| tx.set_project_fact(TRUST, &gated.digest))?;
    out::say("Trusted, until any of it changes. A host that is running takes it up at its next start.")
}

pub fn revoke(place: &Place) -> Result<(), Failure> {
    place.store()?.write(|tx| tx.set_project_fact(TRUST, &None::<String>))?;
    out::say("This project is no longer trusted. A host that is running keeps its settings until `keepon stop`.")
}
