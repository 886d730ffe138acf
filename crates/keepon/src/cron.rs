//! `keepon cron`: the project's durable schedules.

use std::path::Path;

use keepon_backlog::ImportedSchedule;
use keepon_cron::Cron;
use keepon_host::Place;
use keepon_store::{Clock, NewSchedule, Schedule, Store, SystemClock, Tx};
use keepon_text::{brief, count};

use crate::cli::{CronCommand, Format, NewCron};
use crate::failure::Failure;
use crate::{hosting, input, out};

const MAX_MIB: u64 = 64;
const CLAUDE_FILE: &str = ".claude/scheduled_tasks.json";
const USUAL_FILE: &str = ".scheduled_tasks.json";
const WHO_FIRES: &str = "`keepon serve` fires durable schedules while it runs; times that it missed make one firing.";

pub fn run(place: &Place, command: CronCommand) -> Result<u8, Failure> {
    let done = match command {
        CronCommand::Run { id } => return fire(place, &id),
        CronCommand::Add(new) => add(&place.store()?, &new),
        CronCommand::List(format) => list(&place.store()?, format),
        CronCommand::Rm { id } => {
            place.store()?.write(|tx| tx.remove_schedule(&id))?;
            out::say(format!("Removed {id}."))
        }
        CronCommand::Next { expr, from, tz, count, format } => {
            let zone = keepon_cron::zone_name(tz.as_deref())?;
            let (cron, now) = (Cron::parse(&expr, &zone)?, SystemClock.now());
            let from = from.map_or(Ok(now), |from| keepon_cron::parse_at(&from, now, &zone))?;
            let times = std::iter::successors(cron.next_after(from), |&time| cron.next_after(time));
            let times: Vec<_> = times.take(count as usize).map(|time| keepon_cron::rfc3339(time, &zone)).collect();
            if format.json { out::json(&times) } else { out::lines(times) }
        }
        CronCommand::Import { path } => {
            let usual = [USUAL_FILE, CLAUDE_FILE].map(|name| place.project.root.join(name));
            let paths = match path {
                Some(path) => vec![path],
                None => usual.into_iter().filter(|path| path.exists()).collect(),
            };
            if paths.is_empty() {
                return Err(Failure::failed(format!(
                    "this project has no {USUAL_FILE} or {CLAUDE_FILE}; give a file's path"
                )));
            }
            paths.iter().try_for_each(|path| import(&place.store()?, path))
        }
        CronCommand::Export { path } => export(&place.store()?, path.as_deref().filter(|path| *path != Path::new("-"))),
    };
    done.map(|()| 0)
}

fn fire(place: &Place, id: &str) -> Result<u8, Failure> {
    let store = place.store()?;
    let said = match store.schedule_named(id)?.session {
        None if !keepon_host::is_served(&store)? => {
            drop(store);
            return hosting::fire_once(place, id);
        }
        None => "`keepon serve` fires it now, and `keepon report` will have its answer.".into(),
        Some(session) if store.host_of(&session)?.is_some() => format!("Session {session} fires it now."),
        Some(session) => format!("It is due, and fires when its session goes on: keepon run --resume {session}"),
    };
    store.write(|tx| tx.make_due(id))?;
    out::say(said).map(|()| 0)
}

fn add(store: &Store, new: &NewCron) -> Result<(), Failure> {
    let (cron, prompt) = match (new.words.as_slice(), &new.at) {
        ([cron, prompt], None) => (Some(cron.as_str()), prompt),
        ([prompt], Some(_)) => (None, prompt),
        _ => {
            return Err(Failure::usage(
                "give an expression and a prompt, each in quotes, as in `keepon cron add \"0 9 * * *\" \"Run the \
                 tests\"`, or --at WHEN and only a prompt",
            ));
        }
    };
    let (id, at, timezone) = (new.id.as_deref(), new.at.as_deref(), new.tz.as_deref());
    let recurring = new.once.then_some(false);
    let schedule =
        store.write(|tx| tx.add_schedule(NewSchedule { id, cron, at, prompt, recurring, timezone, owner: None }))?;
    let past = if schedule.next < store.now() { " That time has passed, so it is due at once." } else { "" };
    out::note(format!("Fires {}, next at {}.{past} {WHO_FIRES}", uncapitalised(&schedule), schedule.next_text()));
    if new.format.json { out::json(&schedule) } else { out::say(&schedule.id) }
}

fn uncapitalised(schedule: &Schedule) -> String {
    let mut words = schedule.in_words();
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    words
}

fn list(store: &Store, format: Format) -> Result<(), Failure> {
    let schedules = store.all_schedules()?;
    if format.json {
        return out::json(&schedules);
    }
    if schedules.is_empty() {
        return out::say("No schedules. Add one with `keepon cron add EXPR PROMPT`.");
    }
    let row = |schedule: &Schedule| {
        let owner = schedule.session.clone().unwrap_or_else(|| "project".into());
        [schedule.id.clone(), owner, schedule.next_text(), brief(&schedule.prompt, 40), uncapitalised(schedule)]
    };
    out::table(["ID", "BELONGS TO", "NEXT", "PROMPT", "FIRES"], schedules.iter().map(row))
}

fn import(store: &Store, path: &Path) -> Result<(), Failure> {
    let wrong = |problem| Failure::failed(format!("{}: {problem}. Nothing was imported", input::name(path)));
    let found = keepon_backlog::schedules(&input::read(path, MAX_MIB)?).map_err(wrong)?;
    let added = store.write(|tx| add_new(tx, &found)).map_err(|error| wrong(error.to_string()))?;
    note_if_usual_file(store, path)?;
    let kept = if added < found.len() { format!("; {} there already", found.len() - added) } else { String::new() };
    if added > 0 {
        out::note(WHO_FIRES);
    }
    out::say(format!("Imported {}{kept}.", count(added, "schedule")))
}

/// A file of that name that schedules have been read from or written to needs no hint.
fn note_if_usual_file(store: &Store, path: &Path) -> keepon_store::Result<()> {
    let fact = if path.ends_with(CLAUDE_FILE) { "imported_claude_schedules" } else { "imported_schedules" };
    let is_usual = path.ends_with(USUAL_FILE) || path.ends_with(CLAUDE_FILE);
    if is_usual { store.write(|tx| tx.set_project_fact(fact, &true)) } else { Ok(()) }
}

/// One without an id is known by its expression and prompt.
fn add_new(tx: &Tx, found: &[ImportedSchedule]) -> keepon_store::Result<usize> {
    let before = tx.schedules(None)?;
    let is_known = |new: &ImportedSchedule| match &new.id {
        Some(id) => before.iter().any(|old| old.id == *id),
        None => before.iter().any(|old| old.cron == new.cron && old.prompt == new.prompt),
    };
    let mut new: Vec<_> = found.iter().zip(1..).filter(|(schedule, _)| !is_known(schedule)).collect();
    // Given ids go first, so that a fresh one cannot take any of them.
    new.sort_by_key(|(schedule, _)| schedule.id.is_none());
    for (ImportedSchedule { id, cron, at, prompt, recurring, timezone }, number) in &new {
        let (id, cron, at, timezone) = (id.as_deref(), cron.as_deref(), at.as_deref(), timezone.as_deref());
        tx.add_schedule(NewSchedule { id, cron, at, prompt, recurring: *recurring, timezone, owner: None }).map_err(
            |error| {
                let name = id.map(|id| format!(" ({})", brief(id, 64))).unwrap_or_default();
                keepon_store::Error::Refused(format!("entry {number}{name}: {error}"))
            },
        )?;
    }
    Ok(new.len())
}

fn export(store: &Store, path: Option<&Path>) -> Result<(), Failure> {
    let mut schedules = store.schedules(None)?;
    schedules.sort_by(|left, right| keepon_backlog::natural_order(&left.id, &right.id));
    let Some(path) = path else { return out::json(&schedules) };
    let text = serde_json::to_string_pretty(&schedules).map_err(Failure::failed)?;
    std::fs::write(path, text + "\n").map_err(Failure::file("write", path))?;
    note_if_usual_file(store, path)?;
    out::say(format!("Wrote {} to {}.", count(schedules.len(), "schedule"), path.display()))
}
