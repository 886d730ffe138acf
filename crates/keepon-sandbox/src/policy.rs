//! The limits on one command, as they are stored with its job.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Host;

/// Paths that are not there when the command starts are passed over.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandbox {
    pub means: Means,
    /// Folders and files. Relative ones start at the command's folder.
    pub writable: Vec<PathBuf>,
    /// Not written, renamed or replaced, even in a writable folder.
    pub read_only: Closed,
    /// Neither read nor written.
    pub hidden: Closed,
    /// These can be read though they lie in a hidden folder.
    pub readable: Vec<PathBuf>,
    /// These are not affected by a closed folder above them.
    pub spared: Vec<PathBuf>,
    /// No system can forbid a name that is not there yet, so one of these that the command makes is set aside.
    pub not_to_be_made: Vec<PathBuf>,
    /// Variables that the command does not inherit.
    pub unset: Vec<String>,
    /// Whether the machine's network is open. With `own_network` it is not looked at.
    pub network: bool,
    pub own_network: Option<Network>,
}

/// What enforces a sandbox.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Means {
    /// It cannot close part of a writable folder.
    #[default]
    Landlock,
    /// With Landlock.
    Namespaces,
    Seatbelt,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Closed {
    pub patterns: Vec<Pattern>,
    /// What a person has let this command use. A match that is one of these, or holds one, stays open.
    pub approved: Vec<PathBuf>,
    /// A match in one of these folders stays open.
    pub except: Vec<PathBuf>,
}

/// An absolute path, or those below it that match a glob in which `*` stops at a slash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pattern {
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
}

impl From<PathBuf> for Pattern {
    fn from(path: PathBuf) -> Self {
        Self { path, glob: None }
    }
}

impl FromIterator<PathBuf> for Closed {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(paths: I) -> Self {
        Self { patterns: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// A network that has only loopback, and a proxy to some hosts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    /// Commands that name the same folder share the network, and so must name the same hosts.
    pub folder: PathBuf,
    pub hosts: Vec<Host>,
}
