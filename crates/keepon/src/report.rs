//! `keepon report`.

use std::path::PathBuf;

use keepon_host::Place;
use keepon_report::Report;
use keepon_store::Store;

use crate::cli::Look;
use crate::failure::Failure;
use crate::hub::Visit;
use crate::out;

pub fn show(
    place: &Place,
    store: &Store,
    visit: Option<&mut Visit>,
    look: &Look,
    html: Option<PathBuf>,
) -> Result<u8, Failure> {
    let given = look.which.session.as_deref();
    let session = match keepon_report::session_on_the_hub(store, given)? {
        Some(session) => session,
        None => place.session(store, given)?.id,
    };
    if let Some(visit) = visit {
        visit
            .fetch(store.host_summary(&session)?.and_then(|host| host.branch).as_deref())?
            .into_iter()
            .for_each(out::note);
    }
    if let Some(path) = &html {
        let page = keepon_report::html(store, &session).map_err(Failure::failed)?;
        std::fs::write(path, page).map_err(Failure::file("write", path))?;
        out::note(format!("wrote {}", path.display()));
    }
    match (look.json, html) {
        (true, _) => out::json(&Report::gather(store, &session)?)?,
        (false, None) => out::say(Report::gather(store, &session)?.text().trim_end())?,
        (false, Some(_)) => {}
    }
    Ok(0)
}
