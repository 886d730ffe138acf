//! Adding and editing tasks. The graph never has a cycle or an unknown id.

use std::collections::{HashMap, HashSet};

use super::task::{Status, Task};
use crate::column::Json;
use crate::{Agent, Error, News, Result, Stage, Tx, refuse};

pub const MAX_TASKS: usize = 1_000_000;
pub const MAX_SUBJECT_BYTES: usize = 2000;
pub const MAX_TEXT_BYTES: usize = 256 << 10;
/// The project fact that counts the ids which keepon has given to tasks.
pub(crate) const TASK_SERIES: &str = "last_task";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewTask {
    pub id: Option<String>,
    pub subject: String,
    pub description: String,
    pub blocked_by: Vec<String>,
    pub needs: Vec<String>,
    pub check: Option<String>,
    pub priority: i64,
    /// An import brings the rest.
    pub status: Status,
    pub owner: Option<String>,
    pub attempts: u32,
    pub result: Option<String>,
    pub notes: Vec<String>,
}

/// `None` leaves a field as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskEdit {
    pub subject: Option<String>,
    pub description: Option<String>,
    pub blocked_by: Option<Vec<String>>,
    pub needs: Option<Vec<String>>,
    /// Empty removes the check.
    pub check: Option<String>,
    pub priority: Option<i64>,
    pub note: Option<String>,
}

impl Tx<'_> {
    /// Adds a batch whole or not at all. It may refer to its own ids in any order. Returns the ids.
    pub fn add_tasks(&self, mut batch: Vec<NewTask>, by: Option<&Agent>) -> Result<Vec<String>> {
        if self.count("SELECT max(seq) FROM tasks", [])? + batch.len() > MAX_TASKS {
            refuse!("a board holds at most {MAX_TASKS} tasks");
        }
        batch.iter_mut().for_each(|task| task.blocked_by = distinct(&task.blocked_by));
        let ids = self.name_batch(&batch)?;
        let places: HashMap<&str, usize> = ids.iter().map(String::as_str).zip(0..).collect();
        let edges: Vec<Vec<usize>> = batch
            .iter()
            .map(|task| task.blocked_by.iter().filter_map(|id| places.get(id.as_str()).copied()).collect())
            .collect();
        if let Some(cycle) = find_cycle(&edges) {
            return Err(cycle_error(cycle.into_iter().map(|place| ids[place].as_str()).collect()));
        }
        for (id, task) in ids.iter().zip(&batch) {
            check_texts(id, &task.subject, &task.description)?;
            let unmet =
                self.link(id, &task.blocked_by, |blocker| places.get(blocker).map(|&place| batch[place].status))?;
            self.run(
                "INSERT INTO tasks (id, subject, description, status, blocked_by, unmet, needs, check_command, priority,
                 attempts, result, notes, owner) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    id,
                    self.scrub(task.subject.trim().into()),
                    self.scrub(task.description.clone()),
                    task.status,
                    Json(&task.blocked_by),
                    unmet,
                    Json(distinct(&task.needs)),
                    task.check.clone().filter(|check| !check.trim().is_empty()).map(|check| self.scrub(check)),
                    task.priority,
                    task.attempts,
                    task.result.clone().map(|result| self.scrub(result)),
                    self.scrubbed(&task.notes)?,
                    task.owner.as_ref().filter(|_| task.status != Status::Pending),
                ),
            )?;
            if by.is_some() {
                self.announce(id, by, Some("created"))?;
            }
        }
        self.touch_board()?;
        Ok(ids)
    }

    fn name_batch(&self, batch: &[NewTask]) -> Result<Vec<String>> {
        let exists = |id: &str| self.any("SELECT 1 FROM tasks WHERE id = ?", [id]);
        let mut given = HashSet::new();
        for id in batch.iter().filter_map(|task| task.id.as_deref()) {
            keepon_git::check_task_id(id).map_err(Error::Refused)?;
            if !given.insert(id) || exists(id)? {
                refuse!("the task id `{id}` is in use. Pick another; nothing was stored");
            }
        }
        let name = |task: &NewTask| match &task.id {
            Some(id) => Ok(id.clone()),
            None => self.fresh_id(TASK_SERIES, |n| format!("task_{n}"), |id| Ok(given.contains(id) || exists(id)?)),
        };
        batch.iter().map(name).collect()
    }

    /// Stores the edges into `id`, and counts the prerequisites that are not completed.
    fn link(&self, id: &str, blockers: &[String], in_batch: impl Fn(&str) -> Option<Status>) -> Result<u32> {
        let mut unmet = 0;
        for blocker in blockers {
            let status = match in_batch(blocker) {
                Some(status) => Some(status),
                None => self.value("SELECT status FROM tasks WHERE id = ?", [blocker])?,
            };
            let Some(status) = status else {
                refuse!(
                    "task `{id}` is blocked by `{blocker}`, and there is no such task. Add it or drop it; nothing was stored"
                );
            };
            unmet += u32::from(status != Status::Completed);
            self.run("INSERT INTO edges VALUES (?, ?)", [blocker, id])?;
        }
        Ok(unmet)
    }

    pub fn edit_task(&self, id: &str, edit: TaskEdit, by: Option<&Agent>) -> Result<Task> {
        let task = self.task(id)?;
        self.before_edit(&task, &edit, by)?;
        if let Some(blockers) = edit.blocked_by {
            self.relink(&task, &distinct(&blockers))?;
        }
        let (subject, description) =
            (edit.subject.unwrap_or(task.subject), edit.description.unwrap_or(task.description));
        check_texts(id, &subject, &description)?;
        let check = edit.check.or(task.check).filter(|check| !check.trim().is_empty()).map(|check| self.scrub(check));
        let (needs, priority) = (distinct(&edit.needs.unwrap_or(task.needs)), edit.priority.unwrap_or(task.priority));
        self.run(
            "UPDATE tasks SET subject = ?, description = ?, needs = ?, check_command = ?, priority = ? WHERE id = ?",
            (self.scrub(subject.trim().into()), self.scrub(description), Json(needs), check, priority, id),
        )?;
        self.add_note(id, edit.note.as_deref())?;
        self.announce(id, by, Some("edited"))
    }

    pub(crate) fn before_edit(&self, task: &Task, edit: &TaskEdit, by: Option<&Agent>) -> Result<()> {
        if let Some((holder, text)) =
            task.holder.filter(|&holder| by.is_none_or(|by| by.id != holder)).zip(what_changes(task, edit))
        {
            self.post_quietly(holder, &News::notice(text))?;
        }
        // Its candidate has the old words in its message.
        if self.queued(&task.id)?.is_some_and(|row| row.stage == Stage::InLine) {
            self.set_stacking(&task.id, None)?;
        }
        Ok(())
    }

    fn relink(&self, task: &Task, blockers: &[String]) -> Result<()> {
        self.refuse_cycle(&task.id, blockers)?;
        for old in &task.blocked_by {
            self.run("DELETE FROM edges WHERE blocker = ? AND task = ?", [old, &task.id])?;
        }
        let unmet = self.link(&task.id, blockers, |_| None)?;
        self.run("UPDATE tasks SET blocked_by = ?, unmet = ? WHERE id = ?", (Json(blockers), unmet, &task.id)).map(drop)
    }

    /// Searches what waits for `id`, however indirectly, for one of its new `blockers`.
    pub(crate) fn refuse_cycle(&self, id: &str, blockers: &[String]) -> Result<()> {
        let blockers: HashSet<_> = blockers.iter().collect();
        let mut waits_for: HashMap<String, String> = HashMap::new();
        let mut open = vec![id.to_owned()];
        while let Some(current) = open.pop() {
            if blockers.contains(&current) {
                let chain =
                    std::iter::successors(Some(current.as_str()), |task| waits_for.get(*task).map(String::as_str));
                return Err(cycle_error(chain.collect()));
            }
            for waiter in self.values::<String>("SELECT task FROM edges WHERE blocker = ?", [&current])? {
                if !waits_for.contains_key(&waiter) {
                    waits_for.insert(waiter.clone(), current.clone());
                    open.push(waiter);
                }
            }
        }
        Ok(())
    }

    pub fn add_note(&self, id: &str, note: Option<&str>) -> Result<()> {
        let Some(note) = note.filter(|note| !note.trim().is_empty()) else { return Ok(()) };
        let note = self.scrub(note[..note.floor_char_boundary(MAX_TEXT_BYTES)].into());
        self.run("UPDATE tasks SET notes = json_insert(notes, '$[#]', ?) WHERE id = ?", [&note, id]).map(drop)
    }
}

/// What the holder of a task must hear of an edit.
fn what_changes(task: &Task, edit: &TaskEdit) -> Option<String> {
    let check = edit.check.as_ref().filter(|new| **new != task.check.clone().unwrap_or_default());
    let changes = [
        ("Its subject is now", edit.subject.clone().filter(|new| *new != task.subject)),
        ("Its description is now", edit.description.clone().filter(|new| *new != task.description)),
        ("Its check is now", check.map(|new| if new.trim().is_empty() { "none".into() } else { new.clone() })),
        (
            "It is now blocked by",
            edit.blocked_by.as_ref().filter(|new| **new != task.blocked_by).map(|new| new.join(", ")),
        ),
        ("A note", edit.note.clone()),
    ];
    let lines: String = changes.into_iter().filter_map(|(what, new)| Some(format!("\n{what}: {}", new?))).collect();
    (!lines.is_empty()).then(|| format!("Task {}, which you hold, was edited.{lines}", task.id))
}

fn distinct(names: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty() && seen.insert(*name)).map(Into::into).collect()
}

fn check_texts(id: &str, subject: &str, description: &str) -> Result<()> {
    if subject.trim().is_empty() {
        refuse!("task `{id}` has no subject: say in one line what is to be done");
    }
    if subject.len() > MAX_SUBJECT_BYTES || description.len() > MAX_TEXT_BYTES {
        refuse!(
            "task `{id}` is too long: a subject takes {MAX_SUBJECT_BYTES} bytes and a description {MAX_TEXT_BYTES}. \
             Put the rest in a file, and name it"
        );
    }
    Ok(())
}

/// The nodes of one cycle, each waiting for the next.
fn find_cycle(edges: &[Vec<usize>]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy)]
    enum Mark {
        New,
        OnPath,
        Clear,
    }
    let mut marks = vec![Mark::New; edges.len()];
    for root in 0..edges.len() {
        let mut path = vec![(root, edges[root].iter())];
        while let Some((node, rest)) = path.last_mut() {
            marks[*node] = Mark::OnPath;
            match rest.next().map(|&next| (next, marks[next])) {
                Some((next, Mark::New)) => path.push((next, edges[next].iter())),
                Some((next, Mark::OnPath)) => {
                    return Some(path.iter().map(|step| step.0).skip_while(|&n| n != next).collect());
                }
                Some((_, Mark::Clear)) => {}
                None => {
                    marks[*node] = Mark::Clear;
                    path.pop();
                }
            }
        }
    }
    None
}

fn cycle_error(mut cycle: Vec<&str>) -> Error {
    if cycle.len() > 8 {
        cycle.splice(4..cycle.len() - 3, ["…"]);
    }
    cycle.extend(cycle.first().copied());
    Error::Refused(format!(
        "these tasks would wait for each other in a cycle: {}. Drop one link; nothing was stored",
        cycle.join(" -> ")
    ))
}
