//! Putting new content in a file's place, and keeping what else makes it that file.

use std::fs::{self, Metadata, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 40;

pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = follow_links(path)?;
    match fs::metadata(&target) {
        // A rename would part the file from its other names.
        Ok(old) if old.nlink() > 1 => overwrite(&target, content),
        Ok(old) => match swap(&target, content, Some(&old)) {
            // The folder is closed to us, the owner cannot be copied, or the file is a mount point.
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy) => {
                overwrite(&target, content)
            }
            other => other,
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => swap(&target, content, None),
        Err(error) => Err(error),
    }
}

/// Where a chain of symbolic links ends. Unlike `canonicalize`, the end need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Writes a temporary file beside the target and renames it. Dropping it on a failure removes it.
fn swap(target: &Path, content: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    // The system takes the umask off a new file's mode; a replacement stays private until it has the old one.
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let name = draft_name(target);
    let _ = fs::remove_file(folder.join(&name));
    let mut file = tempfile::Builder::new().prefix(&name).rand_bytes(0).permissions(mode).tempfile_in(folder)?;
    file.write_all(content)?;
    if let Some(old) = old {
        let new = file.as_file().metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

/// The same each time, so that the write which follows a kill takes away what the killed one left.
pub fn draft_name(target: &Path) -> String {
    format!(".keepon-{:.16}", crate::disk::hash(target.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// Writes in place, which is not atomic. The file grows first, so that a full disk leaves the old content whole.
fn overwrite(target: &Path, content: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(target)?;
    let length = file.metadata()?.len();
    let (over, growth) = content.split_at(length.min(content.len() as u64) as usize);
    if let Err(error) = file.write_all_at(growth, length) {
        file.set_len(length)?;
        return Err(error);
    }
    file.write_all_at(over, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
