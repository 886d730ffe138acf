//! Turns the supervisor's signals into bytes on a pipe, so that one `poll` waits for everything.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::ioctl_fionbio;
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::low_level::pipe;

pub(crate) enum Demand {
    Stop,
    Timeout,
}

pub(crate) struct Signals {
    reader: PipeReader,
    stop: Arc<AtomicBool>,
    timeout: Arc<AtomicBool>,
}

impl Signals {
    /// Handlers, unlike ignored or blocked signals, do not pass to the command.
    pub fn catch() -> io::Result<Signals> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let signals = Signals { reader, stop: Arc::default(), timeout: Arc::default() };
        // A signal's actions run in this order, so its flag is set before its byte can be read.
        for (signal, is_set) in [(SIGTERM, &signals.stop), (SIGINT, &signals.stop), (SIGALRM, &signals.timeout)] {
            flag::register(signal, Arc::clone(is_set))?;
        }
        for signal in [SIGCHLD, SIGALRM, SIGTERM, SIGINT] {
            pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(signals)
    }

    /// What has asked for the end of the job since the last look. A stop outranks the alarm.
    pub fn take(&self) -> Option<Demand> {
        let _ = (&self.reader).read(&mut [0; 256]);
        match [&self.stop, &self.timeout].map(|is_set| is_set.swap(false, Ordering::SeqCst)) {
            [true, _] => Some(Demand::Stop),
            [_, true] => Some(Demand::Timeout),
            _ => None,
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
