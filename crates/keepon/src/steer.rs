//! `keepon send` and `keepon stop`. Both commit to the store, which nudges the host.

use std::path::Path;

use keepon_host::Place;
use keepon_store::{Ending, Exit, JobKind, JobStatus, News, Session, Store};
use keepon_text::count;

use crate::cli::{Send, Which};
use crate::failure::Failure;
use crate::{input, job, out};

const MAX_MIB: u64 = 8;

pub fn send(place: &Place, store: &Store, args: Send) -> Result<(), Failure> {
    if let Some(from) = &args.from {
        keepon_settings::check_agent_name(from).map_err(|problem| Failure::usage(format!("--from: {problem}")))?;
    }
    let elsewhere = address_elsewhere(place, store, &args)?;
    let session = elsewhere.is_none().then(|| place.session(store, args.which.session.as_deref())).transpose()?;
    let text = if args.text == "-" { input::read(Path::new("-"), MAX_MIB)? } else { args.text };
    let session = store.write(|tx| {
        let Some(session) = session else {
            return tx.send_elsewhere(&elsewhere.unwrap_or_default(), args.from.as_deref(), &text);
        };
        for to in tx.receivers(&session.id, &args.to)? {
            match &args.from {
                Some(from) => tx.send_from_outside(from, &to, &text),
                None => tx.post(to.id, &News::prompt(&text)),
            }?;
        }
        Ok(session.id)
    })?;
    if let Some(command) = way_on_anywhere(store, &session)? {
        out::note(format!("No host runs. The message is kept, and is read after {command}."));
    }
    Ok(())
}

/// On a hub: an address that names its machine, or with no host here that agent of the one host elsewhere.
fn address_elsewhere(place: &Place, store: &Store, Send { to, which, .. }: &Send) -> Result<Option<String>, Failure> {
    if store.hub()?.is_none() || which.session.is_some() && !to.contains('@') {
        return Ok(None);
    } else if to.contains('@') {
        return Ok(Some(to.clone()));
    }
    let here = place.session_if_any(store, None)?.map(|session| store.host_of(&session.id)).transpose()?.flatten();
    let names: Vec<_> = store.hosts_elsewhere()?.iter().map(|host| format!("{to}@{}", host.machine)).collect();
    match names.as_slice() {
        _ if here.is_some() => Ok(None),
        [] | [_] => Ok(names.into_iter().next()),
        _ => Err(Failure::usage(format!("several machines have a host; pick one with --to: {}", names.join(", ")))),
    }
}

/// The command that goes on with a session, if it has no host.
pub fn way_on(store: &Store, session: &Session) -> Result<Option<String>, Failure> {
    Ok(store.host_of(&session.id)?.is_none().then(|| session.kind.way_on(&session.id)))
}

/// Likewise for a session of any machine, in quotes and with that machine.
pub fn way_on_anywhere(store: &Store, session: &str) -> Result<Option<String>, Failure> {
    match store.hub()?.zip(store.host_summary(session)?) {
        Some((hub, host)) if host.machine != hub.machine.name => {
            Ok((!hub.is_live(session)).then(|| format!("`{}` on {}", host.kind.way_on(session), host.machine)))
        }
        _ => Ok(way_on(store, &store.session(session)?)?.map(|command| format!("`{command}`"))),
    }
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
        (None, jobs) => format!("Session {id} has no host. Stopped {}.", count(jobs, "command")),
    })
}
