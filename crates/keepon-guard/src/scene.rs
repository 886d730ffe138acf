//! What is to be decided, and in which surroundings.

use std::path::{Path, PathBuf};

use keepon_sandbox::Host;
use keepon_settings::Mode;

use crate::pattern::Places;
use crate::{Disk, Rules};

/// A relative path is relative to the scene's `cwd`.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Read(&'a Path),
    Edit(&'a Path),
    Command {
        command: &'a str,
        unsandboxed: bool,
    },
    Fetch {
        url: &'a str,
    },
    Mcp {
        name: &'a str,
        /// As the server spells it, before it was made fit for a model.
        full_name: &'a str,
        read_only: bool,
    },
    Agent {
        name: &'a str,
    },
    /// The board, mail, schedules and the like.
    Other {
        tool: &'a str,
        changes: bool,
    },
}

/// All paths are absolute.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub mode: Mode,
    pub rules: &'a Rules,
    /// The project's root, or the agent's clone.
    pub workspace: &'a Path,
    /// The workspace is a clone, whose stash, branches and settings are the agent's own.
    pub own_repository: bool,
    pub cwd: &'a Path,
    pub project: &'a Path,
    pub home: &'a Path,
    /// keepon's own settings and state, and git's settings and hooks.
    pub protected: &'a [PathBuf],
    pub writable: &'a [PathBuf],
    /// What `permissions.strict` closes, and what is opened again in it. Their links are resolved.
    pub private: &'a [PathBuf],
    pub readable: &'a [PathBuf],
    /// The only hosts that may be reached.
    pub hosts: Option<&'a [Host]>,
    /// The files with uncommitted changes that the session did not make, if that is known.
    pub theirs: Option<&'a [PathBuf]>,
    pub sandbox_available: bool,
    pub disk: &'a dyn Disk,
}

impl Scene<'_> {
    pub(crate) fn places(&self) -> Places<'_> {
        Places { workspace: self.workspace, project: self.project, cwd: self.cwd, disk: self.disk }
    }
}
