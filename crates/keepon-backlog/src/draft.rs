//! A backlog while it is being read: what the readers of other tools' formats share.

use std::collections::HashMap;

use keepon_store::{MAX_SUBJECT_BYTES, MAX_TASKS, MAX_TEXT_BYTES, NewTask, Status};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::backlog::{Backlog, Format, Item, MAX_MIB, Remarks};
use crate::entry::{Entry, brief};

/// Two groups of tasks, one after the other, have as many links as the product of their sizes.
const MAX_DERIVED_LINKS: usize = 2_000_000;

pub const UNREAD_FIELDS: &str = "Left out, as fields that keepon does not read";

#[derive(Default)]
pub struct Draft {
    pub tasks: Vec<NewTask>,
    pub remarks: Remarks,
    /// Who waits for whom by the list's order or nesting, and not by its author's word.
    derived: Vec<(String, String)>,
    bytes: usize,
}

impl Draft {
    pub fn add(&mut self, mut task: NewTask) -> Result<(), String> {
        task.id.as_deref().map_or(Ok(()), keepon_git::check_task_id)?;
        let line = task.subject.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.is_empty() {
            return Err("a task needs a `title`".into());
        }
        if line.len() > MAX_SUBJECT_BYTES {
            task.description = paragraphs([task.subject, task.description]);
        }
        task.subject = if line.len() > MAX_SUBJECT_BYTES { brief(&line, 200) } else { line };
        // The long history of something that is done must not keep the rest out.
        if task.status == Status::Completed && task.description.len() > MAX_TEXT_BYTES {
            task.description = keepon_text::shorten(&task.description, MAX_TEXT_BYTES - 100);
            self.remarks.add("Left out, as the middle of a completed task's overlong text", name(&task));
        }
        if task.description.len() > MAX_TEXT_BYTES {
            return Err(format!("its text is over the limit of {} KiB; move some to a file", MAX_TEXT_BYTES >> 10));
        }
        self.bytes += task.description.len();
        if self.tasks.len() == MAX_TASKS || self.bytes as u64 > MAX_MIB << 20 {
            return Err(format!("it makes more than {MAX_TASKS} tasks, or {MAX_MIB} MiB of text; split it"));
        }
        self.tasks.push(task);
        Ok(())
    }

    /// The board has no status for work that is put off. A cancelled task is like it: nobody takes it, what depends on
    /// it waits, and `task retry` brings it back.
    pub fn put_off(&mut self, task: &mut NewTask, why: &str) {
        let why = brief(why, 60);
        task.status = Status::Cancelled;
        task.notes.push(format!("The list that it came from had it as: {why}."));
        let what = "Not to be done now, so cancelled until `keepon task retry ID`";
        self.remarks.add(what, format!("{} ({why})", name(task)));
    }

    /// Has `id` wait for `blocker`, if both are in the list and that closes no cycle.
    pub fn derive_link(&mut self, id: &str, blocker: &str) -> Result<(), String> {
        if self.derived.len() == MAX_DERIVED_LINKS {
            return Err(format!("its order makes more than {MAX_DERIVED_LINKS} links between tasks; split it"));
        }
        self.derived.push((id.into(), blocker.into()));
        Ok(())
    }

    /// Names the fields of `entry` that hold something, and are not among the words of `known`.
    pub fn name_unread(&mut self, entry: &Entry, known: &str) {
        entry.others(known).for_each(|(name, _)| self.remarks.add(UNREAD_FIELDS, brief(name, 40)));
    }

    pub fn finish(mut self, format: Format) -> Backlog {
        self.settle_links();
        self.remarks.tidy();
        let items = self.tasks.into_iter().map(|task| Item { task, position: None }).collect();
        Backlog { format, items, remarks: self.remarks }
    }

    /// A cycle that the author wrote between open tasks stays, and the board refuses it by name.
    fn settle_links(&mut self) {
        let ids = self.tasks.iter().zip(0..).filter_map(|(task, place)| Some((task.id.clone()?, place)));
        let places: HashMap<String, u32> = ids.collect();
        let derived = self.derived.iter().filter_map(|(id, blocker)| Some((*places.get(id)?, *places.get(blocker)?)));
        let derived: Vec<_> = derived.filter(|(task, blocker)| task != blocker).collect();
        let mut graph = DiGraph::<(), ()>::from_edges(&derived);
        for (task, place) in self.tasks.iter().zip(0..) {
            graph.extend_with_edges(task.blocked_by.iter().filter_map(|id| Some((place, *places.get(id)?))));
        }
        let mut rings = vec![None; self.tasks.len()];
        for (ring, nodes) in kosaraju_scc(&graph).into_iter().enumerate() {
            nodes.into_iter().for_each(|node| rings[node.index()] = Some(ring));
        }
        let in_one_ring = |task: u32, blocker: u32| rings[task as usize] == rings[blocker as usize];
        let what = "Left out, as links that would close a cycle";
        for (task, place) in self.tasks.iter_mut().zip(0..).filter(|(task, _)| task.status == Status::Completed) {
            let waiter = name(task);
            let closes = |id: &mut String| places.get(id).is_some_and(|&blocker| in_one_ring(place, blocker));
            task.blocked_by
                .extract_if(.., closes)
                .for_each(|id| self.remarks.add(what, format!("{waiter} after {id}")));
        }
        for (place, blocker) in derived {
            let (id, task) = (name(&self.tasks[blocker as usize]), &mut self.tasks[place as usize]);
            match in_one_ring(place, blocker) {
                true => self.remarks.add(what, format!("{} after {id}", name(task))),
                false => task.blocked_by.push(id),
            }
        }
    }
}

/// What a remark calls a task.
pub fn name(task: &NewTask) -> String {
    task.id.clone().unwrap_or_else(|| format!("\"{}\"", brief(&task.subject, 40)))
}

/// Those of `texts` that say something, with an empty line between them.
pub fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    let texts = texts.into_iter().filter(|text| !text.trim().is_empty());
    Vec::from_iter(texts.map(|text| text.replace("\r\n", "\n").trim_matches('\n').trim_end().to_owned())).join("\n\n")
}

/// `text` under a label, or nothing if it is empty.
pub fn labelled(label: &str, text: &str) -> String {
    match text.trim_end() {
        "" => String::new(),
        text if text.contains('\n') || text.starts_with("- ") => format!("{label}:\n{text}"),
        text => format!("{label}: {text}"),
    }
}

/// The fields of `entry` that are not among the words of `known`, each under its name.
pub fn other_fields(entry: &Entry, known: &str) -> Result<String, String> {
    let texts = entry.others(known).map(|(name, value)| Ok(labelled(name, &crate::entry::prose(name, value)?)));
    Ok(paragraphs(texts.collect::<Result<Vec<_>, String>>()?))
}

/// A priority in words, on the board's scale.
pub fn urgency(word: &str) -> Option<i64> {
    match word.to_lowercase().as_str() {
        "critical" | "urgent" | "highest" => Some(2),
        "high" => Some(1),
        "medium" | "normal" => Some(0),
        "low" => Some(-1),
        "lowest" => Some(-2),
        _ => None,
    }
}

/// A priority such as `1` or `P1`, where the lowest goes first.
pub fn rank(word: &str) -> Result<i64, String> {
    let number = word.trim_start_matches(['P', 'p']).parse::<i32>().map(i64::from);
    number.map_err(|_| format!("`priority` must be a whole number, not {}", brief(word, 40)))
}
