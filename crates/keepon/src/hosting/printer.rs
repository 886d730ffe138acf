//! A headless run's output, on a thread of its own: a reader that is slow, or has stopped, must not hold up the work.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use keepon_report::Report;
use keepon_store::{Ending, Event, Exit, LEAD, Logged, SessionKind, Store, SystemClock};
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::{out, progress};

/// A step has several commits. Looking once for all of them leaves the processor to the step.
const GATHERING: Duration = Duration::from_millis(15);

/// The host's end of it.
pub struct Printing {
    wake: SyncSender<()>,
    end: mpsc::Sender<(Ending, String)>,
    done: oneshot::Receiver<Result<(), Failure>>,
}

impl Printing {
    /// Prints the `notes`, and then each of the session's events after the one with the id `seen`.
    pub fn start(store: &Store, session: &str, seen: i64, json: bool, notes: Vec<String>) -> Self {
        let ((wake, woken), (end, ended), (report, done)) =
            (mpsc::sync_channel(1), mpsc::channel(), oneshot::channel());
        // Events of other processes come with a nudge, which the host answers with a commit of its own.
        let nudge = wake.clone();
        store.observe(move |_| _ = nudge.try_send(()));
        let (folder, session) = (store.folder().to_owned(), session.to_owned());
        std::thread::spawn(move || {
            notes.iter().for_each(out::note);
            report.send(follow(folder, &session, seen, json, &woken, &ended))
        });
        Self { wake, end, done }
    }

    /// `higher` is the flag that lifts a limit, if one was reached. Fails if the result could not be written.
    pub async fn finish(self, ending: &Ending, higher: String) -> Result<(), Failure> {
        let _ = (self.end.send((ending.clone(), higher)), self.wake.try_send(()));
        self.done.await.unwrap_or_else(|_| Err(Failure::failed("a bug in keepon ended its output")))
    }
}

fn follow(
    folder: PathBuf,
    session: &str,
    seen: i64,
    json: bool,
    woken: &Receiver<()>,
    ended: &Receiver<(Ending, String)>,
) -> Result<(), Failure> {
    let mut end = ended.recv_timeout(GATHERING);
    // It reads through a connection of its own, so what it has yet to print waits on the disk.
    let store =
        Store::open(&folder, Rc::new(SystemClock)).inspect_err(|error| out::note(format!("keepon: {error}")))?;
    let mut printer = Printer { store: &store, session, json, seen, result: None };
    loop {
        if let Ok((ending, higher)) = end {
            return printer.finish(&ending, &higher);
        }
        // The next look starts at the same event, and the last one reports a failure that lasts.
        let _ = printer.print();
        if woken.recv().is_err() {
            return Ok(());
        }
        end = ended.recv_timeout(GATHERING);
    }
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
    fn print(&mut self) -> keepon_store::Result<()> {
        while let events = self.store.events(self.session, self.seen, 256)?
            && !events.is_empty()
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
        Ok(())
    }

    fn finish(mut self, ending: &Ending, higher: &str) -> Result<(), Failure> {
        let read = self.print().and_then(|()| self.print_report());
        let result = self.result.take().unwrap_or_else(|| self.unstored_result(ending));
        let printed = self.print_result(&result);
        let read = read.map_err(|error| Failure::failed(format!("the output is not complete: {error}")));
        if ending.exit != Exit::Done {
            // The ending gives the exit status, and so nobody else would tell of this.
            if let Err(failure) = &read {
                out::note(format!("keepon: {}", failure.message));
            }
            out::note(format!("keepon: {}\nTo go on: {}{higher}", ending.why, self.way_on()));
        }
        read.and(printed)
    }

    fn print_report(&self) -> keepon_store::Result<()> {
        if !self.json && self.store.has_teammates(self.session)? {
            out::note(format!("\n{}", Report::gather(self.store, self.session)?.text()));
        }
        Ok(())
    }

    fn print_result(&self, result: &Logged) -> Result<(), Failure> {
        match &result.event {
            _ if self.json => out::lines(progress::json(result)),
            Event::Result { output: Some(output), .. } => out::json(output),
            Event::Result { text, .. }
                if !text.is_empty() && self.store.flags(self.session)?.result_schema.is_none() =>
            {
                out::say(text.trim_end())
            }
            _ => Ok(()),
        }
    }

    /// A store that has failed cannot say so itself.
    fn unstored_result(&self, ending: &Ending) -> Logged {
        let (cost_usd, usage) =
            self.store.session(self.session).map(|session| (session.cost, session.usage)).unwrap_or_default();
        let (status, reason, session) = (ending.exit, ending.why.clone(), self.session.into());
        let event = Event::Result {
            status,
            exit_code: ending.code(),
            reason,
            text: String::new(),
            session,
            cost_usd,
            usage,
            files: Vec::new(),
            output: None,
        };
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
