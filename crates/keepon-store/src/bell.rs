//! Nudges between processes. Each listener has a FIFO, and a commit writes a byte to those that care.
//! The byte carries no data, so only who can write the store can act.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::store::private_folder;
use crate::{Change, Error, Result, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    /// Rung when there may be something to do. It reads without blocking, from an event loop.
    Host,
    /// Rung whenever there is something new to show. It blocks in [`Bell::wait`].
    View,
}

pub struct Bell {
    fifo: File,
    path: PathBuf,
}

impl Store {
    /// A bell that commits of other connections ring.
    pub fn listen(&self, listener: Listener) -> Result<Bell> {
        let folder = self.folder().join("bells");
        private_folder(&folder)?;
        let (extension, flags) = match listener {
            Listener::Host => ("host", libc::O_NONBLOCK),
            Listener::View => ("view", 0),
        };
        // A bell with no reader is swept away, so it gets its name only once it is open.
        let unnamed = folder.join(format!("{}-{:x}", std::process::id(), fastrand::u32(..)));
        let path = unnamed.with_extension(extension);
        let open = || {
            make_fifo(&unnamed)?;
            let fifo = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&unnamed)?;
            fs::rename(&unnamed, &path).map(|()| fifo)
        };
        let fifo = open().map_err(Error::io(&path))?;
        self.own_bell.replace(Some(path.clone()));
        Ok(Bell { fifo, path })
    }

    /// A nudge that is lost only delays a host until it next looks at the clock, so errors are passed over.
    pub(crate) fn ring(&self, change: Change) {
        if change == Change::default() {
            return;
        }
        for path in fs::read_dir(self.folder().join("bells")).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let cares = path.extension().is_some_and(|kind| kind == "view" || (kind == "host" && change.wakes_hosts));
            if !cares || self.own_bell.borrow().as_ref() == Some(&path) {
                continue;
            }
            match OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(&path) {
                Ok(mut fifo) => drop(fifo.write(&[0])),
                Err(error) if error.raw_os_error() == Some(libc::ENXIO) => drop(fs::remove_file(&path)),
                Err(_) => {}
            }
        }
    }
}

fn make_fifo(path: &Path) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: `path` is a C string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Bell {
    /// Takes the nudges that have come, or waits for the next one.
    pub fn wait(&self) -> io::Result<()> {
        (&self.fifo).read(&mut [0; 4096]).map(drop)
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fifo.as_fd()
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
