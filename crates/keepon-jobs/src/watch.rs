//! The supervisor's loop: keeps output, reaps children, and ends them when asked.

use std::io;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpgid, kill_process, kill_process_group, test_kill_process_group, wait,
};

use crate::capture::Capture;
use crate::signals::{Demand, Signals};
use crate::{End, Exit, platform};

/// From SIGTERM to SIGKILL, and from SIGKILL to giving up on what cannot be killed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Escalation {
    Running,
    Terminating { until: Instant },
    Killing { until: Instant },
    GivenUp,
}

pub(crate) struct Watch<'a> {
    /// Also the id of its process group.
    command: Pid,
    reaped: bool,
    anything_left: bool,
    /// The first cause wins: a command that dies of our signal was still stopped, or timed out.
    end: Option<End>,
    phase: Escalation,
    captures: Vec<Capture>,
    signals: &'a Signals,
}

impl<'a> Watch<'a> {
    pub fn new(command: Pid, captures: Vec<Capture>, signals: &'a Signals) -> Self {
        Watch { command, reaped: false, anything_left: true, end: None, phase: Escalation::Running, captures, signals }
    }

    /// Waits for the command to end and, if it was ended by force, for its children too.
    pub fn until_end(&mut self) -> io::Result<Exit> {
        loop {
            self.step()?;
            let settled = !self.anything_left || self.deadline().is_none();
            if settled && let Some(end) = self.end.clone() {
                self.captures.iter_mut().for_each(Capture::flush);
                return Ok(Exit { end, strays: self.anything_left });
            }
        }
    }

    pub fn until_strays_are_gone(&mut self) -> io::Result<()> {
        while self.anything_left {
            self.step()?;
        }
        self.captures.iter_mut().for_each(Capture::flush);
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Escalation::Terminating { until } | Escalation::Killing { until } => Some(until),
            Escalation::Running | Escalation::GivenUp => None,
        }
    }

    fn step(&mut self) -> io::Result<()> {
        self.sleep()?;
        for capture in &mut self.captures {
            capture.pump();
        }
        let demand = self.signals.take();
        self.reap();
        match demand {
            Some(Demand::Stop) => self.terminate(End::Killed),
            Some(Demand::Timeout) if !self.reaped => self.terminate(End::TimedOut),
            _ => {}
        }
        self.escalate();
        Ok(())
    }

    fn sleep(&self) -> io::Result<()> {
        let pipes = self.captures.iter().filter_map(Capture::pipe).map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut sources: Vec<PollFd> = pipes.chain([PollFd::new(self.signals, PollFlags::IN)]).collect();
        let left = self.deadline().map(|until| until.saturating_duration_since(Instant::now()));
        match poll(&mut sources, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn reap(&mut self) {
        let children_left = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command && !self.reaped => {
                    self.reaped = true;
                    let end = status.exit_status().map(End::Exited).or(status.terminating_signal().map(End::Signalled));
                    self.end = self.end.take().or(end);
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        self.anything_left = children_left || !platform::ADOPTS_ORPHANS && self.group_holds_a_pipe();
    }

    fn group_holds_a_pipe(&self) -> bool {
        self.captures.iter().any(|capture| capture.pipe().is_some()) && test_kill_process_group(self.command).is_ok()
    }

    fn terminate(&mut self, end: End) {
        if self.phase == Escalation::Running && self.anything_left {
            self.end.get_or_insert(end);
            self.phase = Escalation::Terminating { until: Instant::now() + GRACE };
            self.signal_all(Signal::TERM);
            // A suspended process acts on SIGTERM only once it runs.
            self.signal_all(Signal::CONT);
        }
    }

    fn escalate(&mut self) {
        let now = Instant::now();
        self.phase = match self.phase {
            Escalation::Terminating { until } if now >= until => Escalation::Killing { until: now + GRACE },
            Escalation::Killing { until } if now >= until => Escalation::GivenUp,
            phase => phase,
        };
        // At every waking, since a process may fork between being listed and being killed.
        if self.anything_left && matches!(self.phase, Escalation::Killing { .. }) {
            self.signal_all(Signal::KILL);
        }
    }

    /// Signals each process once. Failures mean that it has gone, or is not ours to signal.
    fn signal_all(&self, signal: Signal) {
        let (inside, outside): (Vec<Pid>, Vec<Pid>) =
            platform::descendants().into_iter().partition(|&pid| getpgid(Some(pid)) == Ok(self.command));
        // The id of a group that has emptied may belong to a stranger by now.
        if !self.reaped || !inside.is_empty() || !platform::ADOPTS_ORPHANS {
            let _ = kill_process_group(self.command, signal);
        }
        for pid in outside {
            let _ = kill_process(pid, signal);
        }
    }
}
