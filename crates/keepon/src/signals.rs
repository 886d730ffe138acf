//! The signals that end a command.

use std::io;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use keepon_store::{Ending, Exit};
use tokio::signal::unix::{SignalKind, signal};

/// As under `nohup`. It is read before the first handler replaces it.
static IGNORES_HANG_UP: LazyLock<bool> = LazyLock::new(|| {
    let mut old = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes to `old`, for which all zeroes are a valid value too.
    unsafe {
        libc::sigaction(libc::SIGHUP, std::ptr::null(), old.as_mut_ptr()) == 0
            && old.assume_init().sa_sigaction == libc::SIG_IGN
    }
});

/// Listens from now on, and resolves to the ending that the first signal calls for.
pub fn stop_signal() -> io::Result<impl Future<Output = Ending>> {
    let mut hang_up = (!*IGNORES_HANG_UP).then(|| signal(SignalKind::hangup())).transpose()?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            Some(()) = async { hang_up.as_mut()?.recv().await } => Ending::hang_up(),
            _ = interrupt.recv() => Ending::new(Exit::Interrupted, "interrupted"),
            _ = terminate.recv() => Ending::new(Exit::Stopped, "stopped by a signal"),
        }
    })
}
