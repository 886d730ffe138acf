//! Lays covers over paths, in a mount namespace of the command's own. What is mounted on cannot be renamed or removed,
//! and no hard link leads from one mount to another.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rustix::fs::CWD;
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, mount_remount, move_mount,
    open_tree,
};
use rustix::path::Arg;
use rustix::thread::UnshareFlags;

use super::namespaces::{checked, unshare};
use crate::layout::{Cover, Layout};

pub fn apply(layout: &Layout, spare: &Path) -> io::Result<()> {
    if layout.covers.is_empty() && layout.pinned.is_empty() {
        return Ok(());
    }
    separate()?;
    // All are copied first, while nothing covers them.
    let mut sources = Vec::new();
    for (path, cover) in &layout.covers {
        sources.extend(unless_gone(path, source(path, *cover))?.map(|source| (path, source)));
    }
    pin(layout, spare)?;
    let mut blanks: Vec<&Path> = Vec::new();
    for (path, source) in sources {
        if path.parent().is_some_and(|parent| layout.cover_of(parent) == Cover::Hidden) {
            make_room(path, &source).map_err(|error| about(path, error))?;
        }
        match source {
            Source::Tree(tree) => drop(unless_gone(path, attach(&tree, path))?),
            Source::Blank => blanks.extend(unless_gone(path, blank(path))?.map(|()| path.as_path())),
        }
    }
    let seal = |path| {
        mount_remount(path, MountFlags::BIND | MountFlags::RDONLY, c"").map_err(|error| about(path, error.into()))
    };
    blanks.into_iter().try_for_each(seal)
}

/// Makes each kind of mount that [`apply`] does, with system calls only.
pub fn rehearse() -> Result<(), Errno> {
    separate()?;
    let null = copy(c"/dev/null")?;
    restrict(&null, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV)?;
    attach(&null, c"/dev/null")?;
    blank(c"/dev")
}

fn separate() -> Result<(), Errno> {
    unshare(UnshareFlags::NEWNS)?;
    mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
}

enum Source {
    Tree(OwnedFd),
    /// An empty folder.
    Blank,
}

fn source(path: &Path, cover: Cover) -> Result<Source, Errno> {
    let (from, limits) = match cover {
        Cover::Open => return copy(path).map(Source::Tree),
        Cover::ReadOnly => (path, libc::MOUNT_ATTR_RDONLY),
        Cover::Hidden if path.is_dir() => return Ok(Source::Blank),
        // Not even root can open this. An empty file would be taken for the real one, and be committed.
        Cover::Hidden => (Path::new("/dev/null"), libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV),
    };
    let tree = copy(from)?;
    restrict(&tree, limits).map(|()| Source::Tree(tree))
}

/// A folder cannot be moved while it is mounted on anywhere in the namespace. So copies are stacked on `spare`, each on
/// the last. To mount on the folder in its place would also refuse every rename and hard link into it.
fn pin(layout: &Layout, spare: &Path) -> io::Result<()> {
    let mut folders = Vec::new();
    for path in &layout.pinned {
        let Some(tree) = unless_gone(path, copy(path))? else { continue };
        if path.is_symlink() {
            unless_gone(path, attach(&tree, path))?;
        } else {
            folders.extend(path.is_dir().then_some(tree));
        }
    }
    if !folders.is_empty() {
        folders
            .iter()
            .try_for_each(|tree| attach(tree, spare))
            .and_then(|()| blank(spare))
            .map_err(|error| about(spare, error.into()))?;
    }
    Ok(())
}

/// In a blank folder, makes something to mount on.
fn make_room(path: &Path, source: &Source) -> io::Result<()> {
    let is_file = matches!(source, Source::Tree(tree) if !File::from(tree.try_clone()?).metadata()?.is_dir());
    let folder = path.parent().filter(|_| is_file).unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o111).create(folder)?;
    if is_file { fs::write(path, "") } else { Ok(()) }
}

fn copy(path: impl Arg) -> Result<OwnedFd, Errno> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    open_tree(CWD, path, how | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)
}

fn restrict(tree: &OwnedFd, limits: u64) -> Result<(), Errno> {
    let change = libc::mount_attr { attr_set: limits, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: the call reads the empty string, and `size` bytes of `change`.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &change, size) })
}

fn attach(tree: &OwnedFd, path: impl Arg) -> Result<(), Errno> {
    move_mount(tree, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
}

fn blank(path: impl Arg) -> Result<(), Errno> {
    mount(c"keepon", path, c"tmpfs", MountFlags::empty(), c"mode=111")
}

/// What has gone since it was found needs no cover.
fn unless_gone<T>(path: &Path, outcome: Result<T, Errno>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT) if path.symlink_metadata().is_err() => Ok(None),
        outcome => outcome.map(Some).map_err(|error| about(path, error.into())),
    }
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot protect {}: {error}", path.display()))
}
