//! Landlock's rules. They can only open a folder with all that is in it.

use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};

use crate::layout::{Cover, Layout};
use crate::{Means, Sandbox};

/// Version 1 refuses every rename across folders, which breaks compilers and package managers.
pub const FOR_FILES: u32 = 2;
pub const FOR_TCP: u32 = 4;

const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/shm";

/// 0 without Landlock.
pub fn version() -> u32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory and makes no descriptor.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0usize, ASK_VERSION) };
    version.try_into().unwrap_or(0)
}

pub fn new(sandbox: &Sandbox, layout: &Layout) -> io::Result<RulesetCreated> {
    let refuses_tcp = !sandbox.network && sandbox.own_network.is_none();
    match version() {
        ..FOR_FILES => Err(io::Error::other("it needs Linux 5.19 or later with Landlock enabled")),
        ..FOR_TCP if refuses_tcp => Err(io::Error::other("`permissions.network: false` needs Linux 6.7 or later")),
        _ => build(layout, refuses_tcp, sandbox.means == Means::Landlock).map_err(io::Error::other),
    }
}

fn build(layout: &Layout, refuses_tcp: bool, is_alone: bool) -> Result<RulesetCreated, RulesetError> {
    // Later versions count device controls and connections to Unix sockets as writes; those stay allowed.
    let write = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(write)?;
    if refuses_tcp {
        ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?;
    }
    // In a writable folder, a command could not read the files that it made beside a hidden one.
    let can_hide = |path: &&PathBuf| is_alone && !layout.writable.iter().any(|open| path.starts_with(open));
    let hidden = layout.covers.iter().filter(|(_, cover)| **cover == Cover::Hidden).map(|(path, _)| path);
    let hidden = Vec::from_iter(hidden.filter(can_hide));
    let mut readable = Vec::new();
    if !hidden.is_empty() {
        ruleset = ruleset.handle_access(AccessFs::ReadFile)?;
        let opened = layout.covers.iter().filter(|(_, cover)| **cover != Cover::Hidden).map(|(path, _)| path.as_path());
        opened.chain([Path::new("/")]).for_each(|top| all_but(&hidden, top, &mut readable));
    }
    let writable = layout.writable.iter().filter(|path| !is_alone || layout.cover_of(path) == Cover::Open);
    let writable = writable.map(PathBuf::as_path).chain(DEVICES.split(' ').map(Path::new));
    let ruleset = ruleset.create()?.add_rules(path_beneath_rules(writable, write))?;
    ruleset.add_rules(path_beneath_rules(readable, AccessFs::ReadFile))
}

/// Lists the largest parts of `top` that hold nothing hidden.
fn all_but(hidden: &[&PathBuf], top: &Path, parts: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|path| path.starts_with(top)) {
        parts.push(top.into());
    } else if !hidden.iter().any(|path| *path == top) {
        let entries = fs::read_dir(top).into_iter().flatten().flatten();
        // A rule on a link would open what it leads to.
        let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        entries.for_each(|entry| all_but(hidden, &entry.path(), parts));
    }
}
