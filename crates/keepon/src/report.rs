//! `keepon report`.

use std::path::PathBuf;

use keepon_host::Place;
use keepon_report::Report;

use crate::failure::Failure;
use crate::out;

pub fn show(place: Place, session: String, json: bool, html: Option<PathBuf>) -> Result<u8, Failure> {
    let store = place.store()?;
    if let Some(path) = &html {
        let page = keepon_report::html(&store, &session).map_err(Failure::failed)?;
        std::fs::write(path, page).map_err(Failure::file("write", path))?;
        out::note(format!("wrote {}", path.display()));
    }
    match (json, html) {
        (true, _) => out::json(&Report::gather(&store, &session)?)?,
        (false, None) => out::say(Report::gather(&store, &session)?.text().trim_end())?,
        (false, Some(_)) => {}
    }
    Ok(0)
}
