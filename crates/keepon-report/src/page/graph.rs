//! The task graph, in columns from left to right: each task stands to the right of all that it waits for.

use std::collections::HashMap;

use keepon_store::{Status, Task};

use crate::words::line;

const MAX_TASKS: usize = 1500;
const MAX_LINKS: usize = 4000;
/// Up to this many, each task is a card with its subject.
const MAX_CARDS: usize = 36;
const WIDTH: usize = 1000;
/// Above and below, for links that bend around a card.
const MARGIN: usize = 20;

pub(super) struct Graph {
    pub width: usize,
    pub height: usize,
    pub size: Size,
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    pub tasks_left_out: usize,
    pub links_left_out: usize,
}

pub(super) struct Node {
    pub x: usize,
    pub y: usize,
    pub status: Status,
    pub id: String,
    pub subject: String,
    pub tip: String,
}

pub(super) struct Link {
    pub path: String,
    /// It comes from a task that failed or was cancelled.
    pub broken: bool,
}

/// A node's box, and the distance from one to the next.
pub(super) struct Size {
    pub is_card: bool,
    pub width: usize,
    pub height: usize,
    across: usize,
    down: usize,
}

impl Size {
    fn fitting(is_card: bool, columns: usize) -> Self {
        let across = (WIDTH / columns).clamp(if is_card { 164 } else { 20 }, if is_card { 270 } else { 200 });
        match is_card {
            true => Self { is_card, width: across * 4 / 5, height: 46, across, down: 62 },
            false => Self { is_card, width: across * 2 / 3, height: 16, across, down: 21 },
        }
    }
}

impl Graph {
    /// `None` for no tasks.
    pub fn of(all: &[Task]) -> Option<Self> {
        let tasks = chosen(all);
        let places: HashMap<_, _> = tasks.iter().map(|task| &task.id).zip(0..).collect();
        let known = |task: &&Task| task.blocked_by.iter().filter_map(|id| places.get(id).copied()).collect();
        let blockers: Vec<Vec<usize>> = tasks.iter().map(known).collect();
        let is_card = tasks.len() <= MAX_CARDS;
        let columns = columns(&blockers, if is_card { 14 } else { 40.max(tasks.len() / 20) });
        let rows = columns.iter().map(Vec::len).max()?;
        let size = Size::fitting(is_card, columns.len());
        let mut nodes: Vec<_> = tasks.iter().map(|task| node(task, &size)).collect();
        for (across, column) in columns.iter().enumerate() {
            for (down, &task) in column.iter().enumerate() {
                nodes[task].x = 1 + across * size.across;
                nodes[task].y = MARGIN + down * size.down + (rows - column.len()) * size.down / 2;
            }
        }
        let pairs = blockers.iter().enumerate().flat_map(|(to, blockers)| blockers.iter().map(move |&from| (from, to)));
        Some(Self {
            width: (columns.len() - 1) * size.across + size.width + 2,
            height: (rows - 1) * size.down + size.height + 2 * MARGIN,
            tasks_left_out: all.len() - tasks.len(),
            links_left_out: pairs.clone().count().saturating_sub(MAX_LINKS),
            links: pairs.take(MAX_LINKS).map(|(from, to)| link(&nodes[from], &nodes[to], &size)).collect(),
            nodes,
            size,
        })
    }
}

/// The tasks to draw, in the board's order. Of too many, those that need attention are kept.
fn chosen(all: &[Task]) -> Vec<&Task> {
    let by_need = [Status::Failed, Status::InProgress, Status::Completed, Status::Pending, Status::Cancelled];
    let with = |status| (0..all.len()).filter(move |&place| all[place].status == status);
    let mut places: Vec<_> = by_need.into_iter().flat_map(with).take(MAX_TASKS).collect();
    places.sort_unstable();
    places.into_iter().map(|place| &all[place]).collect()
}

/// Peels off the tasks whose blockers are all placed. Each goes near the middle of its blockers, so that few links
/// cross, and a layer of more than `most` is split.
fn columns(blockers: &[Vec<usize>], most: usize) -> Vec<Vec<usize>> {
    let mut waiters = vec![Vec::new(); blockers.len()];
    for (task, blockers) in blockers.iter().enumerate() {
        blockers.iter().for_each(|&blocker| waiters[blocker].push(task));
    }
    let mut unplaced: Vec<_> = blockers.iter().map(Vec::len).collect();
    let mut pull = vec![0.0; blockers.len()];
    let mut layer: Vec<_> = (0..blockers.len()).filter(|&task| unplaced[task] == 0).collect();
    let mut columns = Vec::new();
    while !layer.is_empty() {
        layer.sort_by(|&a, &b| f64::total_cmp(&pull[a], &pull[b]).then(a.cmp(&b)));
        let parts = layer.len().div_ceil(most);
        columns.extend((0..parts).map(|part| layer.iter().copied().skip(part).step_by(parts).collect()));
        let mut next = Vec::new();
        for (place, &task) in layer.iter().enumerate() {
            let row = (place as f64 - (layer.len() - 1) as f64 / 2.0) / parts as f64;
            for &waiter in &waiters[task] {
                pull[waiter] += row / blockers[waiter].len() as f64;
                unplaced[waiter] -= 1;
                next.extend((unplaced[waiter] == 0).then_some(waiter));
            }
        }
        layer = next;
    }
    columns
}

fn node(task: &Task, size: &Size) -> Node {
    let room = size.width.saturating_sub(if size.is_card { 20 } else { 6 });
    let fits = size.is_card || room / 6 >= task.id.len().min(8);
    Node {
        x: 0,
        y: 0,
        status: task.status,
        id: if fits { line(&task.id, room / if size.is_card { 7 } else { 6 }) } else { String::new() },
        subject: line(&task.subject, room * 2 / 13),
        tip: format!("{} ({}): {}", line(&task.id, 80), task.status, line(&task.subject, 160)),
    }
}

fn link(from: &Node, to: &Node, size: &Size) -> Link {
    let (left, right, half) = (from.x + size.width, to.x, size.height / 2);
    let (middle, start, end) = (left.midpoint(right), from.y + half, to.y + half);
    // Run straight behind a card, it would seem to end there.
    let path = if size.is_card && right - left > size.across && start.abs_diff(end) < size.down {
        let bend = if end < start { end.saturating_sub(size.height) } else { end + size.height };
        format!("M{left} {start}C{} {bend} {} {bend} {right} {end}", left + 20, right - 20)
    } else {
        format!("M{left} {start}C{middle} {start} {middle} {end} {right} {end}")
    };
    Link { path, broken: matches!(from.status, Status::Failed | Status::Cancelled) }
}
