//! `run` and `serve`: the answer on standard output, progress on standard error, and an exit status that is true.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;

use keepon_agent::Limits;
use keepon_report::Report;
use keepon_store::{Ending, Event, Exit, LEAD, Logged, SessionKind, Store};
use keepon_team::Attendance;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use super::launch::{Request, block_on, launch};
use crate::cli::{RunArgs, RunFlags};
use crate::failure::Failure;
use crate::place::Place;
use crate::{input, out, progress};

const MAX_PROMPT_MIB: u64 = 8;

pub fn run(place: Place, RunArgs { prompt, flags }: RunArgs) -> Result<u8, Failure> {
    let has_work = flags.continue_newest || flags.resume.is_some() || flags.team || flags.workers.is_some();
    let from_input = prompt.as_deref().map_or(!has_work && !io::stdin().is_terminal(), |prompt| prompt == "-");
    // Reading it unasked could hang an unattended run on a pipe that nobody closes.
    if !from_input && fs::metadata("/dev/stdin").is_ok_and(|input| input.file_type().is_fifo()) {
        out::note("standard input is not read; to send it, pipe all of the prompt and give `-` in its place");
    }
    let prompt = if from_input { Some(input::read(Path::new("-"), MAX_PROMPT_MIB)?) } else { prompt };
    if prompt.as_ref().map_or(!has_work, |prompt| prompt.trim().is_empty()) {
        let ways = "`keepon run \"PROMPT\"`, `keepon run --continue`, or `keepon run --workers 2` to work the board";
        return Err(Failure::usage(format!("the prompt is missing or empty. Use {ways}")));
    }
    block_on(host(&place, &flags, prompt, Attendance::Headless))
}

pub fn serve(place: Place, flags: RunFlags) -> Result<u8, Failure> {
    block_on(host(&place, &flags, None, Attendance::Standing))
}

async fn host(place: &Place, flags: &RunFlags, prompt: Option<String>, attendance: Attendance) -> Result<u8, Failure> {
    let mut stop = pin!(stop_signal()?);
    let launched = tokio::select! {
        biased;
        launched = launch(Request { place, flags, prompt, attendance, watcher: Box::new(|_, _| {}) }) => launched?,
        Ending { exit, why } = &mut stop => {
            let way_on = if attendance == Attendance::Standing { "keepon serve" } else { "keepon run --continue" };
            return Err(Failure { status: exit.code(), message: format!("{why} while starting\nTo go on: {way_on}") });
        }
    };
    launched.warnings.iter().for_each(out::note);
    let (store, session) = (Rc::clone(&launched.site.store), launched.session.clone());
    if attendance == Attendance::Standing {
        out::note(format!("serving session {session}; `keepon watch` shows it, and `keepon stop` ends it"));
    }
    let mut printer =
        Printer { store: &store, session: &session, json: flags.json, seen: launched.first_event, result: None };
    let limits = launched.site.settings.limits.clone();
    let ending = tokio::select! {
        biased;
        ending = launched.run(stop) => ending,
        never = printer.follow() => match never {},
    };
    let higher = store.session(&session).ok().filter(|_| ending.exit == Exit::Limit).and_then(|now| {
        Some(format!(" {}", Limits::new(&now.flags, &limits).reached(&now.meter)?.twice_as_high(&now.meter)))
    });
    let printed = printer.finish(&ending, &higher.unwrap_or_default());
    if ending.exit == Exit::Done { printed.map(|()| 0) } else { Ok(ending.exit.code()) }
}

fn stop_signal() -> io::Result<impl Future<Output = Ending>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Ending::new(Exit::Interrupted, "interrupted"),
            _ = terminate.recv() => Ending::new(Exit::Stopped, "stopped by a signal"),
        }
    })
}

/// Prints the event log as it grows. A reader that has gone away must not end the work, so failed writes are passed over.
struct Printer<'a> {
    store: &'a Store,
    session: &'a str,
    json: bool,
    seen: i64,
    /// Held back, since nothing may follow it.
    result: Option<Logged>,
}

impl Printer<'_> {
    async fn follow(&mut self) -> std::convert::Infallible {
        let grown = Rc::new(Notify::new());
        let notify = Rc::clone(&grown);
        // Events of other processes come with a nudge, which the host answers with a commit of its own.
        self.store.observe(move |_| notify.notify_one());
        loop {
            grown.notified().await;
            // The agent's next command or request goes out first.
            tokio::task::yield_now().await;
            self.print();
        }
    }

    fn print(&mut self) {
        while let Some(events) =
            self.store.events(self.session, self.seen, 256).ok().filter(|events| !events.is_empty())
        {
            self.seen = events.last().map_or(self.seen, |logged| logged.id);
            let (results, events): (Vec<_>, Vec<_>) =
                events.into_iter().partition(|logged| matches!(logged.event, Event::Result { .. }));
            self.result = results.into_iter().next_back().or(self.result.take());
            if self.json {
                let _ = out::lines(events.iter().filter_map(progress::json));
            }
            let for_people =
                |logged: &&Logged| !self.json || matches!(logged.event, Event::Note { .. } | Event::Paused { .. });
            let lines: Vec<_> = events.iter().filter(for_people).filter_map(progress::line).collect();
            if !lines.is_empty() {
                out::note(lines.join("\n"));
            }
        }
    }

    /// `higher` is the flag that lifts a limit, if one was reached. Fails if the result could not be written.
    fn finish(mut self, ending: &Ending, higher: &str) -> Result<(), Failure> {
        self.print();
        let result = self.result.take().unwrap_or_else(|| self.unstored_result(ending));
        if !self.json
            && self.store.has_teammates(self.session).is_ok_and(|has| has)
            && let Ok(report) = Report::gather(self.store, self.session)
        {
            out::note(format!("\n{}", report.text()));
        }
        let printed = match &result.event {
            _ if self.json => out::lines(progress::json(&result)),
            Event::Result { text, .. } if !text.is_empty() => out::say(text.trim_end()),
            _ => Ok(()),
        };
        if ending.exit != Exit::Done {
            out::note(format!("keepon: {}\nTo go on: {}{higher}", ending.why, self.way_on()));
        }
        printed
    }

    /// A store that has failed cannot say so itself.
    fn unstored_result(&self, ending: &Ending) -> Logged {
        let (cost_usd, usage) =
            self.store.session(self.session).map(|session| (session.cost, session.usage)).unwrap_or_default();
        let (status, reason, session) = (ending.exit, ending.why.clone(), self.session.into());
        let event =
            Event::Result { status, exit_code: status.code(), reason, text: String::new(), session, cost_usd, usage };
        Logged { id: 0, time: self.store.now(), agent: LEAD.into(), event }
    }

    fn way_on(&self) -> String {
        let is_newest =
            |kind| self.store.newest_session(kind).ok().flatten().is_some_and(|newest| newest.id == self.session);
        match (is_newest(SessionKind::Serve), is_newest(SessionKind::Run)) {
            (true, _) => "keepon serve".into(),
            (_, true) => "keepon run --continue".into(),
            _ => format!("keepon run --resume {}", self.session),
        }
    }
}
