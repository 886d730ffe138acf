//! What is left to do for a sandbox once its command has been started.

use std::fs;
use std::io::{PipeReader, Read};
use std::path::PathBuf;

use crate::Sandbox;

pub struct Confined {
    /// It does not block.
    complaints: Option<PipeReader>,
    absent: Vec<PathBuf>,
}

impl Confined {
    pub(crate) fn new(sandbox: &Sandbox, complaints: Option<PipeReader>) -> Self {
        let absent = sandbox.not_to_be_made.iter().filter(|path| path.symlink_metadata().is_err());
        Self { complaints, absent: absent.cloned().collect() }
    }

    /// Why the command could not be started, if the sandbox is the cause.
    pub fn complaint(&self) -> Option<String> {
        let mut text = [0; 4096];
        let length = self.complaints.as_ref()?.read(&mut text).ok().filter(|length| *length > 0)?;
        Some(String::from_utf8_lossy(&text[..length]).into_owned())
    }

    /// Renames what the command was not to make. Returns a line about each.
    pub fn set_aside(&self) -> Vec<String> {
        let made = self.absent.iter().filter(|path| path.symlink_metadata().is_ok());
        made.map(|path| {
            let mut names = (1..).map(|number| path.with_added_extension(format!("refused-{number}")));
            let aside = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
            match fs::rename(path, &aside) {
                Ok(()) => {
                    format!("[The sandbox does not allow {}, and renamed it to {}]", path.display(), aside.display())
                }
                Err(error) => format!("[The sandbox does not allow {}, but cannot rename it: {error}]", path.display()),
            }
        })
        .collect()
    }
}
