//! `task export`.

use std::fs;
use std::path::Path;

use keepon_store::{Store, Task, Tx};
use keepon_text::count;
use serde::Serialize;

use crate::failure::Failure;
use crate::out;

/// A `.tasks` folder that the board has been read from or written to needs no hint.
pub fn note_if_dot_tasks(tx: &Tx, path: &Path) -> keepon_store::Result<()> {
    if path.ends_with(".tasks") { tx.set_project_fact("imported_tasks", &true) } else { Ok(()) }
}

pub fn run(store: &Store, folder: &Path) -> Result<(), Failure> {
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
    out::say(format!("Wrote {} to {}.", count(tasks.len(), "task"), folder.display()))
}
