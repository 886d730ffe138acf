//! `keepon send` and `keepon stop`. Both commit to the store, which nudges the host.

use std::path::Path;

use keepon_host::Place;
use keepon_store::{Ending, Exit, JobKind, JobStatus, News, Session, SessionKind, Store};

use crate::cli::{Send, Which};
use crate::failure::Failure;
use crate::{input, job, out};

const MAX_MIB: u64 = 8;

pub fn send(place: &Place, args: Send) -> Result<(), Failure> {
    if let Some(from) = &args.from {
        keepon_settings::check_agent_name(from).map_err(|problem| Failure::usage(format!("--from: {problem}")))?;
    }
    let store = place.store()?;
    let session = place.session(&store, args.which.session.as_deref())?;
    let text = if args.text == "-" { input::read(Path::new("-"), MAX_MIB)? } else { args.text };
    store.write(|tx| {
        for to in tx.receivers(&session.id, &args.to)? {
            match &args.from {
                Some(from) => tx.send_from_outside(from, &to, &text),
                None => tx.post(to.id, &News::prompt(&text)),
            }?;
        }
        Ok::<_, Failure>(())
    })?;
    if let Some(command) = way_on(&store, &session)? {
        out::note(format!("No host runs. The message is kept, and is read after `{command}`."));
    }
    Ok(())
}

/// The command that goes on with a session, if it has no host.
pub fn way_on(store: &Store, session: &Session) -> Result<Option<String>, Failure> {
    Ok(store.host_of(&session.id)?.is_none().then(|| match session.kind {
        SessionKind::Run => format!("keepon run --resume {}", session.id),
        SessionKind::Serve => "keepon serve".into(),
    }))
}

pub fn stop(place: &Place, which: &Which) -> Result<(), Failure> {
    let store = place.store()?;
    let Some(Session { id, .. }) = place.session_if_any(&store, which.session.as_deref())? else {
        return out::say("Nothing runs in this project.");
    };
    let host = store.host_of(&id)?;
    if host.is_some() {
        store.write(|tx| tx.halt(&id, &Ending::new(Exit::Stopped, "stopped by `keepon stop`")))?;
        store.waiter_for_no_host(&id)()?;
    }
    // Also after a host, which may have ended for a reason of its own that leaves jobs running.
    let mut jobs = store.live_jobs(&id)?;
    jobs.retain(|job| job.kind != JobKind::Git);
    let stopped = jobs.iter().filter(|job| job::state(&store, job).0 == JobStatus::Running).count();
    job::stop(&store, &jobs)?;
    out::say(match (host, stopped) {
        (Some(pid), _) => format!("Stopped session {id} (process {pid})."),
        (None, 0) => format!("Session {id} has no host, and no command of it runs."),
        (None, jobs) => format!("Session {id} has no host. Stopped {}.", out::count(jobs, "command")),
    })
}
