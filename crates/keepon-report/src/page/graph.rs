//! The task graph, in columns from left to right: each task stands to the right of all that it waits for.

use std::collections::HashMap;

use keepon_store::{Status, Task};
use keepon_text::line;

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
            links: pairs.take(MAX_LINKS).map(|(from, to)| link(&nodes[from], &nodes[to], &nodes, &size)).collect(),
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

fn link(from: &Node, to: &Node, all: &[Node], size: &Size) -> Link {
    let (left, right, half) = (from.x + size.width, to.x, size.height / 2);
    let (start, end) = (from.y + half, to.y + half);
    let curve = |(x0, y0): (usize, usize), (x1, y1)| format!("C{x} {y0} {x} {y1} {x1} {y1}", x = x0.midpoint(x1));
    // Behind a card, it would seem to end there.
    let path = if size.is_card && right - left > size.across {
        let between: Vec<_> = all.iter().filter(|node| from.x < node.x && node.x < to.x).collect();
        let way = clear_way(&between, size, [start, end]);
        let (first, last) = (from.x + size.across, to.x - size.across + size.width);
        format!("M{left} {start}{}H{last}{}", curve((left, start), (first, way)), curve((last, way), (right, end)))
    } else {
        format!("M{left} {start}{}", curve((left, start), (right, end)))
    };
    Link { path, broken: matches!(from.status, Status::Failed | Status::Cancelled) }
}

/// The height at which a link passes all of `cards` with the least detour.
fn clear_way(cards: &[&Node], size: &Size, ends: [usize; 2]) -> usize {
    let gap = (size.down - size.height) / 2;
    let beside = cards.iter().flat_map(|card| [card.y - gap, card.y + size.height + gap]);
    let is_clear = |&y: &usize| cards.iter().all(|card| y + gap <= card.y || y >= card.y + size.height + gap);
    let detour = |y: &usize| y.abs_diff(ends[0]) + y.abs_diff(ends[1]);
    ends.into_iter().chain(beside).filter(is_clear).min_by_key(detour).unwrap_or(ends[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_link_passes_between_or_beside_cards() {
        let card = |y| Node { x: 0, y, status: Status::Pending, id: "".into(), subject: "".into(), tip: "".into() };
        let (size, cards) = (Size::fitting(true, 3), [card(20), card(82)]);
        let way = |ends| clear_way(&Vec::from_iter(&cards), &size, ends);
        assert_eq!([[43, 105], [110, 120], [200, 43]].map(way), [74, 136, 200]);
    }
}
