//! `keepon status`: who does what, and what waits.

use std::collections::BTreeMap;

use keepon_host::Place;
use keepon_report::Delivered;
use keepon_store::hub::{AgentSummary, HostSummary};
use keepon_store::{Agent, Approval, Kind, Millis, Session, State, Status, Store};
use keepon_text::{brief, dollars, duration};
use serde::Serialize;

use crate::cli::Look;
use crate::failure::Failure;
use crate::{approvals, history, out, steer, task};

#[derive(Default, Serialize)]
struct Overview {
    session: Option<String>,
    pid: Option<i32>,
    state: Option<&'static str>,
    cost_usd: f64,
    tasks: BTreeMap<Status, usize>,
    agents: Vec<Member>,
    landing: Vec<Landing>,
    deliveries: Vec<Delivered>,
    approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hub: Option<Hub>,
}

#[derive(Serialize)]
struct Hub {
    project: String,
    machine: String,
    /// By all machines, in all runs.
    cost_usd: f64,
}

#[derive(Serialize)]
struct Member {
    name: String,
    role: String,
    state: State,
    task: Option<String>,
    kind: Kind,
    waiting_for: Option<String>,
    cost_usd: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
    /// Not known of one on another machine.
    #[serde(skip)]
    since: Option<Millis>,
}

#[derive(Serialize)]
struct Landing {
    task: String,
    owner: Option<String>,
    progress: String,
    /// 1 lands next. One that waits, or was refused, has none.
    place: Option<usize>,
}

pub fn status(place: &Place, store: &Store, look: &Look) -> Result<(), Failure> {
    let session = place.session_if_any(store, look.which.session.as_deref())?;
    let overview = gather(store, session.as_ref())?;
    if look.json {
        return out::json(&overview);
    }
    match &session {
        Some(session) => show_session(store, session, &overview)?,
        None => out::say("No session yet. Start one with `keepon run PROMPT`.")?,
    }
    if let Some(Hub { project, machine, cost_usd }) = &overview.hub {
        out::say(format!("Project {project} on the hub: {} so far. This machine is {machine}.", dollars(*cost_usd)))?;
    }
    let now = session.filter(|_| overview.pid.is_none()).map_or(store.now(), |session| session.updated);
    if !overview.agents.is_empty() {
        show_agents(&overview.agents, now)?;
    }
    if overview.tasks.values().any(|&count| count > 0) {
        out::say(format!("\n{}", task::counts_in_words(&overview.tasks)))?;
    }
    if !overview.landing.is_empty() {
        out::say("")?;
        let row = |Landing { task, owner, progress, place }| {
            [place.map(|place| place.to_string()).unwrap_or_default(), task, owner.unwrap_or_default(), progress]
        };
        out::table(["PLACE", "LANDING", "OWNER", "PROGRESS"], overview.landing.into_iter().map(row))?;
    }
    if !overview.deliveries.is_empty() {
        out::say("")?;
        out::table(["BRANCH", "DELIVERY"], overview.deliveries.iter().map(|it| [it.branch.clone(), it.in_words()]))?;
    }
    out::lines(overview.approvals.iter().map(|question| format!("\n{}", approvals::in_words(question))))
}

fn gather(store: &Store, session: Option<&Session>) -> Result<Overview, Failure> {
    let held = store.tasks_with(Status::InProgress, u32::MAX)?.into_iter();
    let mut landing: Vec<_> = held
        .filter_map(|task| {
            Some(Landing { progress: task.landing?, place: task.queue_place, task: task.id, owner: task.owner })
        })
        .collect();
    landing.sort_by_key(|landing| landing.place.unwrap_or(usize::MAX));
    let hub = store.hub()?.map(|hub| Hub { project: hub.project, machine: hub.machine.name, cost_usd: hub.spent });
    let (machine, hosts) = (hub.as_ref().map(|hub| hub.machine.clone()), store.hosts_elsewhere()?.into_iter());
    let board = Overview {
        tasks: store.task_counts()?,
        landing,
        agents: hosts.flat_map(members_elsewhere).collect(),
        approvals: store.approvals_elsewhere(false)?,
        hub,
        ..Overview::default()
    };
    let Some(session) = session else { return Ok(board) };
    let pid = store.host_of(&session.id)?;
    let agents = store.present_agents(&session.id)?.into_iter().map(|agent| member(store, agent, machine.clone()));
    Ok(Overview {
        session: Some(session.id.clone()),
        pid,
        state: Some(history::state(session, pid)),
        cost_usd: session.cost,
        agents: agents.chain(board.agents.into_iter().map(Ok)).collect::<Result<_, _>>()?,
        approvals: [store.open_approvals(Some(&session.id))?, board.approvals].concat(),
        deliveries: Delivered::list(store, &session.id)?,
        ..board
    })
}

fn member(store: &Store, agent: Agent, machine: Option<String>) -> Result<Member, Failure> {
    let Agent { id, name, kind, profile, state, waiting_for, cost, since, .. } = agent;
    let role = if profile.role.is_empty() { kind.to_string() } else { profile.role };
    let task = store.held_task(id)?.map(|task| task.id);
    Ok(Member { name, role, state, task, kind, waiting_for, cost_usd: cost, machine, since: Some(since) })
}

fn members_elsewhere(HostSummary { machine, agents, .. }: HostSummary) -> impl Iterator<Item = Member> {
    agents.into_iter().map(move |AgentSummary { name, kind, role, state, task, waiting_for, cost }| {
        let (name, role) = (format!("{name}@{machine}"), if role.is_empty() { kind.to_string() } else { role });
        Member {
            name,
            role,
            state,
            task,
            kind,
            waiting_for,
            cost_usd: cost,
            machine: Some(machine.clone()),
            since: None,
        }
    })
}

fn show_session(store: &Store, session: &Session, overview: &Overview) -> Result<(), Failure> {
    let state = match overview.pid {
        Some(pid) => format!("running as process {pid}"),
        None => history::state(session, None).into(),
    };
    out::say(format!("Session {}: {state}, {}  {}", session.id, dollars(session.cost), session.title).trim_end())?;
    if let Some(ending) = session.ending.as_ref().filter(|ending| !ending.why.is_empty()) {
        out::say(&ending.why)?;
    }
    if let Some(command) = steer::way_on(store, session)?.filter(|_| state != "done") {
        out::say(format!("No host runs. `{command}` goes on from here."))?;
    }
    Ok(())
}

fn show_agents(agents: &[Member], now: Millis) -> Result<(), Failure> {
    out::say("")?;
    let row = |agent: &Member| {
        [
            agent.name.clone(),
            brief(&agent.role, 24),
            agent.state.to_string(),
            agent.since.map(|since| duration(now - since)).unwrap_or_default(),
            agent.task.clone().unwrap_or_default(),
            dollars(agent.cost_usd),
            agent.waiting_for.clone().unwrap_or_default(),
        ]
    };
    out::table(["AGENT", "ROLE", "STATE", "FOR", "TASK", "COST", "WAITS FOR"], agents.iter().map(row))
}
