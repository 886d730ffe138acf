//! Making and entering namespaces. Only a user namespace gives an ordinary user the right to make the others.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, kill_process, waitpid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

/// By number: chown, dac_override, fowner, fsetid, kill, setgid, setuid, net_bind_service and net_raw. With these,
/// root still works on the files of other users.
const ROOT_KEEPS: [libc::c_ulong; 9] = [0, 1, 3, 4, 5, 6, 7, 10, 13];

/// Does `work` in a copy of this process, which then waits while `look` is given its folder under `/proc`.
///
/// # Safety
///
/// If this process has other threads, `work` may only make system calls.
pub unsafe fn in_a_child<T>(
    work: impl FnOnce() -> Result<(), Errno>,
    look: impl FnOnce(&str) -> io::Result<T>,
) -> io::Result<T> {
    let (mut ours, mut theirs) = std::os::unix::net::UnixStream::pair()?;
    // SAFETY: the child makes only system calls besides `work`, and never returns.
    let child = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        pid => Pid::from_raw(pid),
    };
    let Some(child) = child else {
        drop(ours);
        let code = work().err().map_or(0, Errno::raw_os_error);
        let _ = theirs.write_all(&code.to_ne_bytes()).and_then(|()| theirs.read(&mut [0]));
        // SAFETY: it ends the copy without running the original's handlers.
        unsafe { libc::_exit(0) }
    };
    drop(theirs);
    let mut code = [0; 4];
    let outcome = ours.read_exact(&mut code).and_then(|()| match i32::from_ne_bytes(code) {
        0 => look(&format!("/proc/{}", child.as_raw_nonzero())),
        code => Err(io::Error::from_raw_os_error(code)),
    });
    let _ = kill_process(child, Signal::KILL);
    let _ = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
    outcome
}

/// A user namespace in which this user is who they are outside it.
pub fn new_user() -> io::Result<OwnedFd> {
    let map = |child: &str| {
        // Only root may map everyone.
        let everyone =
            |file| fs::write(format!("{child}/{file}"), identity(&fs::read_to_string(format!("/proc/self/{file}"))?));
        if !geteuid().is_root() || everyone("gid_map").is_err() {
            fs::write(format!("{child}/setgroups"), "deny")?;
            fs::write(format!("{child}/gid_map"), format!("{0} {0} 1", getegid().as_raw()))?;
        }
        if !geteuid().is_root() || everyone("uid_map").is_err() {
            fs::write(format!("{child}/uid_map"), format!("{0} {0} 1", geteuid().as_raw()))?;
        }
        Ok(File::open(format!("{child}/ns/user"))?.into())
    };
    // SAFETY: the work is one system call.
    unsafe { in_a_child(|| unshare(UnshareFlags::NEWUSER), map) }
}

/// Maps each id that `own` has to itself.
fn identity(own: &str) -> String {
    let line = |line: &str| {
        let mut fields = line.split_whitespace();
        Some(format!("{0} {0} {1}\n", fields.next()?, fields.nth(1)?))
    };
    own.lines().filter_map(line).collect()
}

pub fn unshare(namespace: UnshareFlags) -> Result<(), Errno> {
    // SAFETY: callers name namespaces only, and never the table of descriptors.
    unsafe { unshare_unsafe(namespace) }
}

pub fn enter(user: &OwnedFd, network: Option<&OwnedFd>) -> Result<(), Errno> {
    move_into_link_name_space(user.as_fd(), Some(LinkNameSpaceType::User))?;
    network.map_or(Ok(()), |network| move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)))
}

/// Moves this thread to a new network that has only loopback.
pub fn new_network() -> Result<(), Errno> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the request is plain data, and the call reads no more than it.
    checked(unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request).into()
    })
}

/// After this, no program that is run has the powers that could undo the mounts.
pub fn drop_powers() -> Result<(), Errno> {
    let kept: &[_] = if geteuid().is_root() { &ROOT_KEEPS } else { &[] };
    for capability in (0..64).filter(|capability| !kept.contains(capability)) {
        // SAFETY: the call takes no pointer.
        match checked(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }.into()) {
            // The kernel knows no more of them.
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    Ok(())
}

pub fn checked(result: libc::c_long) -> Result<(), Errno> {
    if result < 0 { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) } else { Ok(()) }
}
