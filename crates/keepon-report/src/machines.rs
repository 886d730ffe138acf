//! On a hub, a report is of all the hosts that ran together with its session, on whichever machines.

use keepon_store::hub::{HostSummary, Membership};
use keepon_store::{Db, Flags, Millis, Result, Session};
use serde::Serialize;

use crate::host_state::HostState;

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    pub machine: String,
    pub session: String,
    pub status: HostState,
    pub reason: String,
    pub cost_usd: f64,
}

impl Host {
    pub(crate) fn of(hub: &Membership, host: &HostSummary) -> Self {
        let status = match &host.ending {
            Some(ending) => HostState::Ended(ending.exit),
            None if hub.is_live(&host.session) => HostState::Running,
            None => HostState::Killed,
        };
        let reason = host.ending.as_ref().map(|ending| ending.why.clone()).unwrap_or_default();
        Self { machine: host.machine.clone(), session: host.session.clone(), status, reason, cost_usd: host.cost }
    }
}

/// The hosts in groups whose times overlap, the oldest first.
pub(crate) fn nights(db: &Db, hub: &Membership) -> Result<Vec<Vec<HostSummary>>> {
    let (mut nights, mut end): (Vec<Vec<_>>, _) = (Vec::new(), Millis::MIN);
    for host in db.host_summaries()? {
        let (is_apart, until) =
            (host.started > end, if hub.is_live(&host.session) { Millis::MAX } else { host.updated });
        end = end.max(until);
        match nights.last_mut().filter(|_| !is_apart) {
            Some(night) => night.push(host),
            None => nights.push(vec![host]),
        }
    }
    Ok(nights)
}

/// The session that begins with `given`, else one of the last hosts: this machine's own, if it took part.
pub fn session_on_the_hub(db: &Db, given: Option<&str>) -> Result<Option<String>> {
    let Some(hub) = db.hub()? else { return Ok(None) };
    let mut nights = nights(db, &hub)?;
    let hosts = match given {
        Some(start) => nights.concat().into_iter().filter(|host| host.session.starts_with(start)).collect(),
        None => nights.pop().unwrap_or_default(),
    };
    let is_clear = given.is_none() || hosts.len() == 1;
    Ok(hosts
        .into_iter()
        .max_by_key(|host| host.machine == hub.machine.name)
        .filter(|_| is_clear)
        .map(|host| host.session))
}

/// All that this machine knows of another's session.
pub(crate) fn session_of(hub: &Membership, host: &HostSummary) -> Session {
    let HostSummary { session, kind, title, branch, started, updated, cost, ending, .. } = host.clone();
    Session {
        id: session,
        kind,
        folder: hub.folder.clone(),
        title,
        flags: Flags { branch, ..Flags::default() },
        created: started,
        updated,
        cost,
        usage: Default::default(),
        meter: Default::default(),
        halt: None,
        ending,
        failed_in_a_row: Vec::new(),
    }
}
