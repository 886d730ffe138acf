//! What of a backlog goes onto a board. What is there already stays as it is.

use std::collections::{HashMap, HashSet};

use keepon_store::{NewTask, Status};
use keepon_text::some_of;

use crate::backlog::{Backlog, Format, Remarks};
use crate::draft::name;
use crate::entry::brief;

#[derive(Clone, Copy)]
pub struct OnBoard<'a> {
    pub id: &'a str,
    pub subject: &'a str,
    pub description: &'a str,
    pub status: Status,
}

#[derive(Debug)]
pub struct Plan {
    pub new: Vec<NewTask>,
    /// How many are on the board already.
    pub known: usize,
    pub remarks: Remarks,
}

pub fn plan(Backlog { format, items, mut remarks }: Backlog, board: &[OnBoard]) -> Result<Plan, String> {
    let tasks = Vec::from_iter(items.into_iter().map(|item| item.task));
    let mut ids = HashSet::new();
    if let Some(id) = tasks.iter().filter_map(|task| task.id.clone()).find(|id| !ids.insert(id.clone())) {
        return Err(format!("the id `{id}` is given to two tasks"));
    }
    let twins = twins(format, &tasks, board);
    let pairs = Vec::from_iter(tasks.iter().zip(&twins).filter_map(|(task, twin)| Some((task, (*twin)?))));
    compare(format, &pairs, &mut remarks)?;
    let known = pairs.len();
    let mut new = Vec::from_iter(tasks.into_iter().zip(twins).filter(|(_, twin)| twin.is_none()).map(|(task, _)| task));

    let there: HashSet<_> = board.iter().map(|task| task.id).collect();
    let is_missing = |id: &str| !ids.contains(id) && !there.contains(id);
    match format {
        // The board refuses a link that leads nowhere.
        Format::Keepon => {}
        Format::GitHub => leave_out_waiters(&mut new, is_missing, &mut remarks),
        // These tools keep links to what was deleted, and their listings leave out what is done.
        _ => {
            for task in &mut new {
                let waiter = name(task);
                for id in task.blocked_by.extract_if(.., |id| is_missing(id)) {
                    let what = "Left out, as links to tasks that are neither in the list nor on the board";
                    remarks.add(what, format!("{waiter} after {}", brief(&id, 60)));
                }
            }
        }
    }
    remarks.tidy();
    Ok(Plan { new, known, remarks })
}

/// For each task, the one on the board that it is. One without an id is known by its subject and description.
fn twins<'a>(format: Format, tasks: &[NewTask], board: &[OnBoard<'a>]) -> Vec<Option<OnBoard<'a>>> {
    let by_id: HashMap<_, _> = board.iter().map(|task| (task.id, *task)).collect();
    let by_text: HashMap<_, _> = board.iter().map(|task| ((task.subject, task.description), *task)).collect();
    let find = |task: &NewTask| match &task.id {
        Some(id) => by_id.get(id.as_str()).copied(),
        None => by_text.get(&(task.subject.trim(), task.description.as_str())).copied(),
    };
    let mut twins = Vec::from_iter(tasks.iter().map(find));
    // A step that is ticked, or a new heading, changes a description and makes no new task.
    if format != Format::Keepon {
        let taken: HashSet<_> = twins.iter().flatten().map(|twin| twin.id).collect();
        let mut spare: HashMap<_, Vec<_>> = HashMap::new();
        let free = board.iter().rev().filter(|task| !taken.contains(task.id));
        free.for_each(|task| spare.entry(task.subject).or_default().push(*task));
        for (task, twin) in tasks.iter().zip(&mut twins).filter(|(task, twin)| task.id.is_none() && twin.is_none()) {
            *twin = spare.get_mut(task.subject.as_str()).and_then(Vec::pop);
        }
    }
    twins
}

/// Names what the list says differently from the board, and refuses another list that merely has the same ids.
fn compare(format: Format, pairs: &[(&NewTask, OnBoard)], remarks: &mut Remarks) -> Result<(), String> {
    let renamed = Vec::from_iter(pairs.iter().filter(|(task, twin)| task.subject.trim() != twin.subject));
    let numbers_anew = matches!(format, Format::SpecKit | Format::TaskMaster | Format::Ralph);
    if numbers_anew && renamed.len() * 2 > pairs.len() {
        let ids = some_of(&Vec::from_iter(renamed.iter().map(|(_, twin)| twin.id)), 5);
        return Err(format!(
            "the board has other tasks under the ids {ids}. If this is another list, give it a prefix such as \
             `--prefix b-`"
        ));
    }
    for (task, twin) in pairs {
        if task.subject.trim() != twin.subject || format != Format::Keepon && task.description != twin.description {
            remarks.add("Left as they are on the board, though the list words them differently", twin.id);
        }
        if task.status == Status::Completed && twin.status == Status::Pending {
            remarks.add("Left pending on the board, though the list has them as done", twin.id);
        }
        if task.status == Status::Pending && twin.status == Status::Completed {
            remarks.add("Left completed on the board, though the list has them as open", twin.id);
        }
    }
    Ok(())
}

/// An issue that waits for an open one which is not here cannot be done yet. A later import takes it.
fn leave_out_waiters(new: &mut Vec<NewTask>, is_missing: impl Fn(&str) -> bool, remarks: &mut Remarks) {
    let mut waiters: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut absent = Vec::new();
    for (place, task) in new.iter().enumerate() {
        for blocker in &task.blocked_by {
            waiters.entry(blocker).or_default().push(place);
            absent.extend(is_missing(blocker).then_some(blocker.as_str()));
        }
    }
    let mut is_out = vec![false; new.len()];
    while let Some(blocker) = absent.pop() {
        for place in waiters.remove(blocker).unwrap_or_default() {
            if !std::mem::replace(&mut is_out[place], true) {
                let which = format!("{} (for {})", name(&new[place]), brief(blocker, 100));
                remarks.add("Left out, as issues that wait for an open one which is not imported", which);
                absent.extend(new[place].id.as_deref());
            }
        }
    }
    let mut is_out = is_out.into_iter();
    new.retain(|_| is_out.next() == Some(false));
}
