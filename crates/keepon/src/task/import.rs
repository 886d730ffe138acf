//! `task import`: from a file, a folder or standard input onto the board, whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use keepon_backlog::{Backlog, MAX_MIB, OnBoard, Options, Plan, Remark, Remarks};
use keepon_store::{Status, Store, Tx};
use keepon_text::count;
use serde_json::json;

use super::export::note_if_dot_tasks;
use super::show;
use crate::cli::Import;
use crate::failure::Failure;
use crate::{input, out};

/// How many things a line of standard error names. `--dry-run` and `--json` name them all.
const MOST_NAMED: usize = 10;

struct Imported {
    added: Vec<String>,
    known: usize,
    remarks: Remarks,
}

pub fn run(store: &Store, args: &Import) -> Result<(), Failure> {
    let mut backlog = read(args)?;
    args.prefix.iter().for_each(|prefix| backlog.prefix_ids(prefix));
    let format = backlog.format;
    let work = |tx: &Tx| {
        let outcome = add(tx, backlog, &args.path)?;
        Ok((outcome, if args.dry_run { tx.tasks()? } else { Vec::new() }))
    };
    let done: Result<_, Failure> = if args.dry_run { store.rehearse(work) } else { store.write(work) };
    let (Imported { added, known, remarks }, board) = done?;
    if args.output.json {
        let mut all = json!({"format": format.as_str(), "added": added, "known": known, "remarks": remarks});
        if args.dry_run {
            all["board"] = json!(board);
        }
        return out::json(&all);
    }
    if !board.is_empty() {
        show::table(&board, &[])?;
    }
    let most = if args.dry_run { usize::MAX } else { MOST_NAMED };
    for Remark { what, which } in remarks.iter() {
        out::note(format!("{what}: {}", keepon_text::some_of(which, most)));
    }
    let kept = if known > 0 { format!("; {known} on the board already") } else { String::new() };
    let verb = if args.dry_run { "Would import" } else { "Imported" };
    out::say(format!("{verb} {} from {format}{kept}.", count(added.len(), "task")))
}

fn add(tx: &Tx, backlog: Backlog, path: &Path) -> Result<Imported, Failure> {
    let tasks = tx.tasks()?;
    let board = Vec::from_iter(tasks.iter().map(|task| OnBoard {
        id: &task.id,
        subject: &task.subject,
        description: &task.description,
        status: task.status,
    }));
    let Plan { new, known, mut remarks } = keepon_backlog::plan(backlog, &board).map_err(refusal(path))?;
    let statuses = Vec::from_iter(new.iter().map(|task| task.status));
    note_if_dot_tasks(tx, path)?;
    let added = tx.add_tasks(new, None).map_err(|error| Failure::failed(format!("{}: {error}", input::name(path))))?;
    for (id, _) in added.iter().zip(statuses).filter(|(_, status)| *status == Status::InProgress) {
        remarks.add("In progress, so nobody takes them until `keepon task retry ID`", id);
    }
    Ok(Imported { added, known, remarks })
}

fn refusal(path: &Path) -> impl Fn(String) -> Failure {
    move |problem| Failure::failed(format!("{}: {problem}. Nothing was imported", input::name(path)))
}

fn read(args: &Import) -> Result<Backlog, Failure> {
    let options = Options { format: args.format, tag: args.tag.as_deref(), now: jiff::Timestamp::now() };
    if !args.path.is_dir() {
        return keepon_backlog::read(&input::read(&args.path, MAX_MIB)?, options).map_err(refusal(&args.path));
    }
    let (mut all, mut bytes) = (Backlog::default(), 0);
    for file in json_files(&args.path, &mut all.remarks)? {
        let text = input::read(&file, MAX_MIB)?;
        bytes += text.len() as u64;
        if bytes > MAX_MIB << 20 {
            return Err(refusal(&file)(format!("with this file the folder passes the limit of {MAX_MIB} MiB")));
        }
        keepon_backlog::read(&text, options).and_then(|one| all.join(one)).map_err(refusal(&file))?;
    }
    all.items.sort_by_key(|item| item.position.unwrap_or(i64::MAX));
    Ok(all)
}

/// Hidden files are passed over: editors and macOS keep their own beside the real ones.
fn json_files(folder: &Path, remarks: &mut Remarks) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(Failure::file("read", folder))? {
        let entry = entry.map_err(Failure::file("read", folder))?;
        files.push((entry.file_name().to_string_lossy().to_lowercase(), entry.path()));
    }
    files.retain(|(name, _)| !name.starts_with('.'));
    files.sort_by(|left, right| keepon_backlog::natural_order(&left.0, &right.0));
    for (_, path) in files.extract_if(.., |(name, path)| !name.ends_with(".json") || !path.is_file()) {
        remarks.add("Left out, as a folder gives only its .json files; import these by name", input::name(&path));
    }
    Ok(files.into_iter().map(|file| file.1).collect())
}
