//! What this machine can enforce.

use std::fmt;

use crate::Means;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Support {
    /// `None` where there is no sandbox.
    pub means: Option<Means>,
    /// Whether TCP can be refused without a network of the command's own.
    pub tcp: bool,
    /// Why there is no sandbox, or only Landlock, and what would mend that.
    pub lack: String,
}

impl Support {
    /// Whether a path can be closed inside a writable folder, and a socket anywhere.
    pub fn closes_paths(&self) -> bool {
        matches!(self.means, Some(Means::Namespaces | Means::Seatbelt))
    }
}

impl fmt::Display for Support {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let full = "limits writes, protects git's hooks and the settings, and closes what rules deny";
        match self.means {
            Some(Means::Namespaces) => write!(out, "Landlock with namespaces {full}"),
            Some(Means::Seatbelt) => write!(out, "Seatbelt {full}"),
            Some(Means::Landlock) => write!(
                out,
                "Landlock alone limits writes, but inside the workspace a script can change git's hooks and the \
                 settings, and read what rules deny: {}",
                self.lack
            ),
            None => write!(out, "no sandbox: {}", self.lack),
        }
    }
}
