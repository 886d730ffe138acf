//! The paths that Linux and macOS do not share.

use std::path::{Path, PathBuf};

const IS_MACOS: bool = cfg!(target_os = "macos");

/// Whether two names that differ only in case are, as a rule, one file.
pub const IGNORES_CASE: bool = IS_MACOS;

/// Where an organisation puts its files for Claude Code.
pub const MANAGED_FOLDER: &str = if IS_MACOS { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// Whether a resolved path shows a process's environment, and so its keys.
pub fn is_an_environment(real: &Path) -> bool {
    real.starts_with("/proc") && real.ends_with("environ")
}

/// Whether the kernel makes up what is in this folder.
pub(crate) fn is_the_kernels(folder: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|own| folder == Path::new(own))
}

/// Where the programs that follow the system's custom keep caches and data, and the name of Yarn's cache.
pub(crate) fn native_folders(home: &Path, xdg_cache: &Path, xdg_data: &Path) -> (PathBuf, PathBuf, &'static str) {
    match IS_MACOS {
        true => (home.join("Library/Caches"), home.join("Library"), "Yarn"),
        false => (xdg_cache.into(), xdg_data.into(), "yarn"),
    }
}
