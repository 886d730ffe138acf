//! `task import` and `task export`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use keepon_store::{NewTask, Status, Store, Task, Tx};
use serde::Serialize;

use crate::failure::Failure;
use crate::import::{self, ImportedTask};
use crate::{input, out};

const MAX_MIB: u64 = 256;

pub fn import(store: &Store, path: &Path) -> Result<(), Failure> {
    let found = read(path)?;
    let total = found.len();
    let (added, held) = store
        .write(|tx| {
            let new = only_new(tx, found)?;
            let held = new.iter().filter(|task| task.status == Status::InProgress).count();
            note_if_dot_tasks(tx, path)?;
            tx.add_tasks(new, None).map(|ids| (ids.len(), held))
        })
        .map_err(|error| Failure::failed(format!("{}: {error}", input::name(path))))?;
    if held > 0 {
        out::note(format!("{held} came as in progress, so nobody takes them. `keepon task retry ID` frees one."));
    }
    let kept = if added < total { format!("; {} on the board already", total - added) } else { String::new() };
    out::say(format!("Imported {}{kept}.", out::count(added, "task")))
}

/// A `.tasks` folder that the board has been read from or written to needs no hint.
fn note_if_dot_tasks(tx: &Tx, path: &Path) -> keepon_store::Result<()> {
    if path.ends_with(".tasks") { tx.set_project_fact("imported_tasks", &true) } else { Ok(()) }
}

fn read(path: &Path) -> Result<Vec<NewTask>, Failure> {
    let files = if path.is_dir() { json_files(path)? } else { vec![path.into()] };
    let (mut found, mut ids, mut bytes) = (Vec::<ImportedTask>::new(), HashSet::new(), 0);
    for file in files {
        let wrong = |problem| Failure::failed(format!("{}: {problem}. Nothing was imported", input::name(&file)));
        let text = input::read(&file, MAX_MIB)?;
        bytes += text.len() as u64;
        if bytes > MAX_MIB << 20 {
            return Err(wrong(format!("with this file the folder passes the limit of {MAX_MIB} MiB")));
        }
        let tasks = import::tasks(&text).map_err(wrong)?;
        if let Some(id) = tasks.iter().filter_map(|found| found.task.id.as_ref()).find(|&id| !ids.insert(id.clone())) {
            return Err(wrong(format!("the id `{id}` is given to two tasks")));
        }
        found.extend(tasks);
    }
    if path.is_dir() {
        found.sort_by_key(|found| found.position.unwrap_or(i64::MAX));
    }
    Ok(found.into_iter().map(|found| found.task).collect())
}

/// Hidden files are left out: editors and macOS keep their own beside the real ones.
fn json_files(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(Failure::file("read", folder))? {
        let entry = entry.map_err(Failure::file("read", folder))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".json") && !name.starts_with('.') && entry.path().is_file() {
            files.push((name, entry.path()));
        }
    }
    files.sort_by(|left, right| import::natural_order(&left.0, &right.0));
    Ok(files.into_iter().map(|file| file.1).collect())
}

/// A task without an id is known by its subject and description.
fn only_new(tx: &Tx, found: Vec<NewTask>) -> keepon_store::Result<Vec<NewTask>> {
    let board = if found.iter().any(|task| task.id.is_none()) { tx.tasks()? } else { Vec::new() };
    let texts: HashSet<_> = board.iter().map(|task| (task.subject.as_str(), task.description.as_str())).collect();
    let mut new = Vec::new();
    for task in found {
        let known = match &task.id {
            Some(id) => tx.find_task(id)?.is_some(),
            None => texts.contains(&(task.subject.trim(), task.description.as_str())),
        };
        new.extend((!known).then_some(task));
    }
    Ok(new)
}

pub fn export(store: &Store, folder: &Path) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Exported<'a> {
        #[serde(flatten)]
        task: &'a Task,
        /// File names cannot keep the board's order, which decides what is taken first.
        position: usize,
    }
    fs::create_dir_all(folder).map_err(Failure::file("make", folder))?;
    let tasks = store.tasks()?;
    for (task, position) in tasks.iter().zip(1..) {
        let file = folder.join(format!("{}.json", task.id));
        let text = serde_json::to_string_pretty(&Exported { task, position }).map_err(Failure::failed)?;
        fs::write(&file, text + "\n").map_err(Failure::file("write", &file))?;
    }
    store.write(|tx| note_if_dot_tasks(tx, folder))?;
    out::say(format!("Wrote {} to {}.", out::count(tasks.len(), "task"), folder.display()))
}
