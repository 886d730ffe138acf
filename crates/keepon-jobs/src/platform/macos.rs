//! On macOS, a child that leaves its process group is out of reach.

use std::path::PathBuf;
use std::time::Duration;
use std::{io, mem};

use rustix::process::Pid;

pub const ADOPTS_ORPHANS: bool = false;
pub const OWN_DESCRIPTORS: &str = "/dev/fd";

pub fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn become_supervisor() {}

/// The start time, which is a calendar time here and so needs no boot id.
pub fn birth(pid: Pid) -> Option<String> {
    let size = mem::size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: the structure is plain data, and the call writes at most its size.
    unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        let read =
            libc::proc_pidinfo(pid.as_raw_nonzero().get(), libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (read == size).then(|| format!("{}.{:06}", info.pbi_start_tvsec, info.pbi_start_tvusec))
    }
}

pub fn descendants() -> Vec<Pid> {
    Vec::new()
}

/// Raises SIGALRM after `delay`, rounded up to a second.
pub struct Alarm;

impl Alarm {
    pub fn after(delay: Duration) -> Alarm {
        // SAFETY: the call takes no pointer.
        unsafe { libc::alarm((delay.as_secs_f64().ceil() as u32).clamp(1, 100_000_000)) };
        Alarm
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::alarm(0) };
    }
}
