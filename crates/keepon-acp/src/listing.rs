//! `session/list`: the sessions that an editor can load, the one that was used last first.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use agent_client_protocol_schema::v1::{Error, ListSessionsRequest, ListSessionsResponse, SessionInfo};
use keepon_host::Place;
use keepon_settings::Env;
use keepon_store::{Session, SessionKind, Store, SystemClock};

use crate::error::{failed, invalid};

const PAGE: usize = 100;

pub fn list(env: &Env, request: ListSessionsRequest) -> Result<ListSessionsResponse, Error> {
    let start: usize = (request.cursor.as_deref().map_or(Ok(0), str::parse))
        .map_err(|_| invalid("`cursor` must be the `nextCursor` of an earlier answer"))?;
    let mut sessions = match &request.cwd {
        Some(cwd) => in_folder(env, cwd)?,
        None => everywhere(env)?,
    };
    sessions.retain(|session| session.kind == SessionKind::Run && is_used(session));
    sessions.sort_by_key(|session| Reverse(session.updated));
    let next = start.checked_add(PAGE).filter(|next| *next < sessions.len()).map(|next| next.to_string());
    let info = |session: Session| {
        let updated = jiff::Timestamp::from_millisecond(session.updated).unwrap_or_default();
        // The client knows the folder by the path that it gave, which may lead through a link.
        SessionInfo::new(session.id, request.cwd.clone().unwrap_or(session.folder))
            .title(Some(session.title).filter(|title| !title.is_empty()))
            .updated_at(updated.to_string())
    };
    Ok(ListSessionsResponse::new(sessions.into_iter().skip(start).take(PAGE).map(info).collect()).next_cursor(next))
}

/// Editors open a session for each empty panel.
pub fn is_used(session: &Session) -> bool {
    !session.title.is_empty() || session.meter.steps > 0
}

pub fn place_of(env: &Env, cwd: &Path) -> Result<Place, Error> {
    if !cwd.is_absolute() {
        return Err(invalid(format!("`cwd` must be an absolute path, not {cwd:?}")));
    }
    let place = Place::at(env.clone(), cwd).map_err(invalid)?;
    match place.cwd.to_str() {
        Some(_) => Ok(place),
        None => Err(invalid(format!("`cwd` leads to {:?}, which is not UTF-8; rename that folder", place.cwd))),
    }
}

fn in_folder(env: &Env, cwd: &Path) -> Result<Vec<Session>, Error> {
    let place = place_of(env, cwd)?;
    let mut sessions = sessions_in(&place.state_folder().map_err(failed)?).map_err(failed)?;
    sessions.retain(|session| session.folder == place.cwd);
    Ok(sessions)
}

/// One project's store that cannot be read must not hide the others'.
fn everywhere(env: &Env) -> Result<Vec<Session>, Error> {
    let projects = env.state_dir().map_err(failed)?.read_dir().into_iter().flatten().flatten();
    let of = |folder: PathBuf| {
        sessions_in(&folder).unwrap_or_else(|error| {
            let line = format!("keepon: the sessions in {} are not listed: {error}\n", folder.display());
            let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
            Vec::new()
        })
    };
    Ok(projects.flat_map(|project| of(project.path())).filter(|session| session.folder.is_dir()).collect())
}

/// Looking makes no store.
fn sessions_in(folder: &Path) -> keepon_store::Result<Vec<Session>> {
    if Store::is_in(folder) { Store::open(folder, Rc::new(SystemClock))?.sessions() } else { Ok(Vec::new()) }
}
