//! A lane for each agent. What falls on one pixel is drawn once, which bounds the drawing for any length of session.

use std::collections::{BTreeMap, BTreeSet};

use keepon_store::{Agent, Millis, State, Status};
use keepon_text::{duration, line};

use super::axis::{Axis, Tick};
use crate::FaultKind;
use crate::history::{Attempt, History, Lane};

const MAX_LANES: usize = 48;
const TOP: i64 = 26;
const LANE_HEIGHT: i64 = 42;
const LETTER_WIDTH: i64 = 7;

pub(super) struct Timeline {
    pub height: i64,
    pub ticks: Vec<Tick>,
    pub lanes: Vec<Row>,
    /// Where a new host took over, and whether the last was killed.
    pub restarts: BTreeSet<(i64, bool)>,
    pub left_out: usize,
}

pub(super) struct Row {
    pub y: i64,
    pub name: String,
    pub role: String,
    pub working: String,
    pub waiting: String,
    pub bars: Vec<Bar>,
    pub marks: Vec<Mark>,
}

pub(super) struct Bar {
    pub x: i64,
    pub width: i64,
    pub status: Status,
    pub label: String,
    pub tip: String,
}

pub(super) struct Mark {
    pub x: i64,
    pub is_retry: bool,
    pub tip: String,
}

impl Timeline {
    pub fn of(history: &History, agents: &[Agent]) -> Self {
        let (axis, end, empty) = (Axis::new(history.elapsed), history.elapsed, Lane::default());
        let row = |(place, agent): (i64, &Agent)| {
            let lane = history.lanes.get(&agent.name).unwrap_or(&empty);
            Row {
                y: TOP + place * LANE_HEIGHT,
                name: line(&agent.name, 13),
                role: line(&agent.profile.role, 16),
                working: stretches(lane, State::Working, &axis, end),
                waiting: stretches(lane, State::Waiting, &axis, end),
                bars: bars(lane, &axis, end),
                marks: marks(lane, &axis),
            }
        };
        let lanes: Vec<_> = (0..).zip(agents).take(MAX_LANES).map(row).collect();
        Self {
            height: TOP + lanes.len() as i64 * LANE_HEIGHT,
            ticks: axis.ticks(),
            restarts: history.restarts.iter().map(|&(time, killed)| (axis.x(time), killed)).collect(),
            left_out: agents.len() - lanes.len(),
            lanes,
        }
    }
}

/// A path along the times that the agent spent in `state`.
fn stretches(lane: &Lane, state: State, axis: &Axis, end: Millis) -> String {
    let ends = lane.states.iter().skip(1).map(|change| change.0).chain([end]);
    let mut joined: Vec<(i64, i64)> = Vec::new();
    for (&(start, _), end) in lane.states.iter().zip(ends).filter(|(change, _)| change.1 == state) {
        let (left, right) = (axis.x(start), axis.x(end).max(axis.x(start) + 1));
        match joined.last_mut() {
            Some(last) if last.1 >= left => last.1 = right,
            _ => joined.push((left, right)),
        }
    }
    joined.iter().map(|(left, right)| format!("M{left} 33H{right}")).collect()
}

fn bars(lane: &Lane, axis: &Axis, end: Millis) -> Vec<Bar> {
    let bar = |Attempt { task, start, end: ended }: &Attempt| {
        let (end, status) = ended.unwrap_or((end, Status::InProgress));
        let (x, width) = (axis.x(*start), (axis.x(end) - axis.x(*start) - 1).max(1));
        let (room, id) = (((width - 8).max(0) / LETTER_WIDTH) as usize, line(task, 80));
        let label = if room >= 8 || id.len() <= room { line(task, room) } else { String::new() };
        let outcome = if status == Status::Pending { "given back".into() } else { status.as_str().replace('_', " ") };
        ((x / 2, status), Bar { x, width, status, label, tip: format!("{id}: {outcome}, {}", duration(end - start)) })
    };
    lane.attempts.iter().map(bar).collect::<BTreeMap<_, _>>().into_values().collect()
}

fn marks(lane: &Lane, axis: &Axis) -> Vec<Mark> {
    let apart: BTreeMap<_, _> = lane.faults.iter().map(|fault| ((axis.x(fault.0) / 4, fault.1), fault)).collect();
    let mark = |(time, kind, cause): &(Millis, FaultKind, String)| Mark {
        x: axis.x(*time),
        is_retry: *kind == FaultKind::Retry,
        tip: format!("{}: {}", duration(*time), line(cause, 120)),
    };
    apart.into_values().map(mark).collect()
}
