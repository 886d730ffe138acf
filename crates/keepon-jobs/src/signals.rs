//! Turns the supervisor's signals into bytes on a pipe, so that one `poll` waits for everything.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::io::ioctl_fionbio;

static WRITER: AtomicI32 = AtomicI32::new(-1);
/// A signal that asked for the end of the job and has not been taken, or 0. A stop outranks the alarm.
static DEMAND: AtomicI32 = AtomicI32::new(0);

pub(crate) enum Demand {
    Stop,
    Timeout,
}

pub(crate) struct Signals(PipeReader);

impl Signals {
    /// Handlers, unlike ignored or blocked signals, do not pass to the command.
    pub fn catch() -> io::Result<Signals> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;
        WRITER.store(writer.into_raw_fd(), Ordering::SeqCst);
        for signal in [libc::SIGCHLD, libc::SIGALRM, libc::SIGTERM, libc::SIGINT] {
            // SAFETY: the handler only touches atomics and calls `write`.
            if unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) } == libc::SIG_ERR {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(Signals(reader))
    }

    pub fn take(&self) -> Option<Demand> {
        let _ = (&self.0).read(&mut [0; 256]);
        match DEMAND.swap(0, Ordering::SeqCst) {
            0 => None,
            libc::SIGALRM => Some(Demand::Timeout),
            _ => Some(Demand::Stop),
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

extern "C" fn handle(signal: libc::c_int) {
    match signal {
        libc::SIGCHLD => {}
        libc::SIGALRM => drop(DEMAND.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst)),
        _ => DEMAND.store(signal, Ordering::SeqCst),
    }
    // SAFETY: the descriptor is set before the handler is, and never closed.
    let writer = unsafe { BorrowedFd::borrow_raw(WRITER.load(Ordering::SeqCst)) };
    let _ = rustix::io::write(writer, &[0]);
}
