//! `run` and `serve`: the answer on standard output, progress on standard error, and an exit status that is true.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use keepon_agent::Limits;
use keepon_host::{Attendance, Backends, Place, Request, Resume, block_on, launch};
use keepon_store::{Exit, Tx};

use super::detach;
use super::printer::Printing;
use crate::cli::{RunArgs, RunFlags};
use crate::failure::Failure;
use crate::signals::stop_signal;
use crate::{input, out};

/// How long a run that was told to end waits for whoever reads its output.
const READERS_GRACE: Duration = Duration::from_secs(3);
const MAX_PROMPT_MIB: u64 = 8;

pub fn run(place: Place, RunArgs { prompt, flags }: RunArgs) -> Result<u8, Failure> {
    if flags.detach && !flags.detached_host {
        return detach::start_host(flags.json);
    }
    let has_work = flags.continue_newest || flags.resume.is_some() || flags.team || flags.workers.is_some();
    let from_input = prompt.as_deref().map_or(!has_work && !io::stdin().is_terminal(), |prompt| prompt == "-");
    // Reading it unasked could hang an unattended run on a pipe that nobody closes.
    if !from_input
        && fs::metadata("/dev/stdin")
            .is_ok_and(|input| input.file_type().is_fifo() || (input.is_file() && input.len() > 0))
    {
        out::note("standard input is not read; to send it, pipe all of the prompt and give `-` in its place");
    }
    let prompt = if from_input { Some(input::read(Path::new("-"), MAX_PROMPT_MIB)?) } else { prompt };
    if prompt.as_ref().map_or(!has_work, |prompt| prompt.trim().is_empty()) {
        let ways = "`keepon run \"PROMPT\"`, `keepon run --continue`, or `keepon run --workers 2` to work the board";
        return Err(Failure::usage(format!("the prompt is missing or empty. Use {ways}")));
    }
    block_on(host(&place, &flags, prompt, Attendance::Headless, |_, _| Ok(())))?
}

pub fn serve(place: Place, flags: RunFlags) -> Result<u8, Failure> {
    if flags.json_schema.is_some() {
        return Err(Failure::usage("--json-schema is for `keepon run`; `serve` has no end, and so no result"));
    }
    if flags.detach && !flags.detached_host {
        return detach::start_host(flags.json);
    }
    block_on(host(&place, &flags, None, Attendance::Standing, |_, _| Ok(())))?
}

/// Fires a durable schedule in a session of its own, and prints its answer.
pub fn fire_once(place: &Place, schedule: &str) -> Result<u8, Failure> {
    let mut session = String::new();
    let fire = |tx: &Tx, id: &str| {
        session = id.into();
        keepon_host::fire_now(tx, id, schedule)
    };
    let status = block_on(host(place, &RunFlags::default(), None, Attendance::Headless, fire))??;
    match place.store()?.last_answers(&session)?.pop() {
        Some(answer) if answer.is_error => Err(Failure::failed(answer.text)),
        Some(answer) => out::say(answer.text).map(|()| status),
        None => Ok(status),
    }
}

/// `begin` gets the session's id, before the host's first round.
async fn host(
    place: &Place,
    flags: &RunFlags,
    prompt: Option<String>,
    attendance: Attendance,
    begin: impl FnOnce(&Tx, &str) -> keepon_store::Result<()>,
) -> Result<u8, Failure> {
    let mut stop = pin!(stop_signal()?);
    let backends = match (&prompt, flags.resume()) {
        (Some(_), Resume::No) => Backends::for_a_first_prompt(place)?,
        _ => Backends::real(place)?,
    };
    let request = Request {
        place,
        resume: flags.resume(),
        flags: flags.flags(),
        prompt,
        attendance,
        watcher: Box::new(|_, _| {}),
    };
    let mut launched = tokio::select! {
        biased;
        launched = launch(request, backends) => launched?,
        ending = &mut stop => {
            let way_on = if attendance == Attendance::Standing { "keepon serve" } else { "keepon run --continue" };
            return Err(Failure { status: ending.code(), message: format!("{} while starting\nTo go on: {way_on}", ending.why) });
        }
    };
    let (store, settings, session) =
        (Rc::clone(&launched.store), Rc::clone(&launched.settings), launched.session.clone());
    store.write(|tx| begin(tx, &session))?;
    let mut notes = std::mem::take(&mut launched.warnings);
    if flags.detached_host {
        detach::leave_terminal(&store, &session, &notes)?;
    }
    if attendance == Attendance::Standing {
        notes.push(format!("serving session {session}; `keepon watch` shows it, and `keepon stop` ends it"));
    }
    let printing = Printing::start(&store, &session, launched.first_event, flags.json, notes);
    let ending = launched.run(stop).await;

    let now = store.session(&session).ok().filter(|_| ending.exit == Exit::Limit);
    let reached = now.and_then(|now| Some((Limits::new(&now.flags, &settings.limits).reached(&now.meter)?, now.meter)));
    let higher = reached.as_ref().map(|(reached, meter)| format!(" {}", reached.twice_as_high(meter)));
    let is_timed = store.flags(&session).is_ok_and(|flags| Limits::new(&flags, &settings.limits).max_time.is_some());
    let must_end = matches!(ending.exit, Exit::Interrupted | Exit::Stopped) || ending.exit == Exit::Limit && is_timed;
    let printed = tokio::select! {
        printed = printing.finish(&ending, higher.unwrap_or_default()) => printed,
        () = tokio::time::sleep(READERS_GRACE), if must_end => Ok(()),
        ending = stop_signal()? => return Ok(ending.code()),
    };
    if ending.exit == Exit::Done { printed.map(|()| 0) } else { Ok(ending.code()) }
}
