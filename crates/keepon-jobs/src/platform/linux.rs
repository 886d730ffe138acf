//! What only Linux has: subreapers and `/proc`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, mem, ptr};

use rustix::process::{Pid, getpid, set_child_subreaper};

pub const ADOPTS_ORPHANS: bool = true;
pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";

/// Still works after the file has been replaced by an upgrade.
pub fn this_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn become_supervisor() {
    let _ = set_child_subreaper(Some(getpid()));
    // SAFETY: the name is a C string. Without one, `top` would show "exe".
    unsafe { libc::prctl(libc::PR_SET_NAME, c"keepon-job".as_ptr()) };
}

/// The start time and the boot id.
pub fn birth(pid: Pid) -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{} {}", stat_field(pid, 22)?, boot.trim()))
}

/// A field after the name, numbered as in proc(5). The name may hold anything, parentheses too.
fn stat_field(pid: Pid, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - 3)?.into())
}

/// Every process below this one.
pub fn descendants() -> Vec<Pid> {
    // Not every kernel lists children, and reading all of /proc is slow when many jobs stop together.
    let mut table = (!Path::new("/proc/thread-self/children").exists()).then(children_by_parent);
    let (mut found, mut unvisited) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = unvisited.pop() {
        let children = table.as_mut().map_or_else(|| children(parent), |all| all.remove(&parent).unwrap_or_default());
        unvisited.extend(&children);
        found.extend(children);
    }
    found
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero())).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split(' ').filter_map(parse_pid).collect()
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut table: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = entry.file_name().to_str().and_then(parse_pid)
            && let Some(parent) = stat_field(pid, 4).as_deref().and_then(parse_pid)
        {
            table.entry(parent).or_default().push(pid);
        }
    }
    table
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&pid| pid > 0)?)
}

/// Raises SIGALRM unless it is dropped first. It counts time that the machine spends asleep.
pub struct Alarm(Option<libc::timer_t>);

impl Alarm {
    pub fn after(delay: Duration) -> Alarm {
        // Zero would switch the timer off.
        let delay = delay.clamp(Duration::from_nanos(1), Duration::from_secs(i32::MAX as u64));
        // SAFETY: both types are plain data, and the pointers are to locals, or null where that is allowed.
        unsafe {
            let (mut timer, mut when): (libc::timer_t, libc::itimerspec) = mem::zeroed();
            when.it_value.tv_sec = delay.as_secs() as _;
            when.it_value.tv_nsec = delay.subsec_nanos() as _;
            let made = libc::timer_create(libc::CLOCK_BOOTTIME, ptr::null_mut(), &mut timer) == 0;
            if !made || libc::timer_settime(timer, 0, &when, ptr::null_mut()) != 0 {
                libc::alarm(delay.as_secs_f64().ceil() as u32);
            }
            Alarm(made.then_some(timer))
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer was made by `after`, and is deleted once.
        unsafe {
            libc::alarm(0);
            self.0.map(|timer| libc::timer_delete(timer));
        }
    }
}
